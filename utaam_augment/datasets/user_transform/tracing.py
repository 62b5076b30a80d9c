"""Keypoints that stay on their pixels through any spatial transform of albumentations or torchvision.

Some of their transforms round a point, drop it, or place it by another convention than the image's. So a
picture of coordinates goes through the same warp, and each point is looked up in the result.
"""

import numpy as np

from ...geometry.similarity import fit_affine, transform_points
from ...geometry.warp import identity_map
from ...sample.images import on_image
from ...support.compiled import kernel

_MARK = 0.625
"""The third channel of the picture of coordinates. Padding, and a blend with it, has another value there."""
_MARK_SLACK = 1e-3
_REACH = 2
"""The warp is taken as affine within this many pixels of a place."""
_SEARCH_STRIDE, _STEPS = 2, 6
_ON_PIXEL = 0.5
"""A point is found if its new place shows what lay within this many pixels of its old one."""
_EXACT = 0.02
"""The library's own answer stands if it is this near."""
_PROBES = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 9)] * 2), axis=-1).reshape(-1, 2)
_AFFINE = 0.1
"""A warp is affine if it is within this many pixels of that at these shares of the image."""


def coordinate_picture(size: tuple[int, ...]) -> np.ndarray:
    """(H, W, 3) float32 from 0 to 1: each pixel's x and y, in the longer side, and `_MARK`."""
    picture = np.full((*size[:2], 3), _MARK, np.float32)
    picture[..., :2] = identity_map(*size[:2]) / np.float32(max(size[:2]))
    return picture


def traced(
    before: np.ndarray, guesses: np.ndarray, picture: np.ndarray, size: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Where (N, 2) points went, given what became of the `coordinate_picture` of this ``size``.

    Returns
    -------
    The (N, 2) new points, and which of them lie on their pixel. For the others the warp is continued from
    the nearest pixel that is left.
    """
    sources = np.ascontiguousarray(picture[..., :2], np.float64) * max(size[:2])
    valid = np.abs(picture[..., 2] - _MARK) < _MARK_SLACK
    matrix = _affine_warp(sources, valid)
    places = np.array(guesses, np.float64) if matrix is None else transform_points(matrix, before)
    found, wanted = np.zeros(len(before), bool), before @ np.array([1, 1j])
    _trace(sources.view(np.complex128)[..., 0], valid, wanted, places, found, matrix is None)
    return places, found


def uncovered(points: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Which of (N, 2) points have the same four pixels around them in an image before and after a step."""
    shown = on_image(points, after.shape)
    if before.shape == after.shape:
        places = points[shown].clip(0, np.subtract(after.shape[1::-1], 1))
        x, y = np.array([np.floor(places), np.ceil(places)], int).T
        around = y[:, :, None], x[:, None, :]
        is_same = before[around] == after[around]
        shown[shown] = is_same.all(axis=tuple(range(1, is_same.ndim)))
    return shown


def _affine_warp(sources: np.ndarray, valid: np.ndarray) -> np.ndarray | None:
    """The 2 x 3 matrix of the warp if it is affine, as a resize is. It holds beyond the image too."""
    x, y = (_PROBES * np.subtract(sources.shape[1::-1], 1)).astype(int).T
    chosen = valid[y, x]
    if chosen.sum() < len(_PROBES) / 2:
        return None
    places, origins = np.column_stack([x, y])[chosen], sources[y, x][chosen]
    matrix, _ = fit_affine(origins, places)
    return matrix if np.abs(transform_points(matrix, origins) - places).max() < _AFFINE else None


@kernel()
def _trace(
    sources: np.ndarray,
    valid: np.ndarray,
    wanted: np.ndarray,
    places: np.ndarray,
    found: np.ndarray,
    may_move: bool,
) -> None:
    """Mark the ``places`` that show what is ``wanted``. If they ``may_move``, first look for better ones."""
    has_sources = valid.any()
    for n in range(len(wanted)):
        if not np.isfinite(wanted[n].real + wanted[n].imag):
            continue
        place = complex(places[n, 0], places[n, 1])
        miss = _miss(sources, valid, place, wanted[n])
        if may_move and _EXACT < miss < np.inf:
            refined = _refined(sources, valid, place, wanted[n])
            refined_miss = _miss(sources, valid, refined, wanted[n])
            if refined_miss < miss:
                place = refined
                miss = refined_miss
        if may_move and miss > _ON_PIXEL and has_sources:
            place = _refined(sources, valid, _nearest(sources, valid, wanted[n]), wanted[n])
            miss = _miss(sources, valid, place, wanted[n])
        places[n, 0] = place.real
        places[n, 1] = place.imag
        found[n] = miss <= _ON_PIXEL


@kernel()
def _miss(sources: np.ndarray, valid: np.ndarray, place: complex, wanted: complex) -> float:
    """How far the source of ``place``, read bilinearly, is from ``wanted``. Infinite if it has none."""
    height, width = sources.shape
    if not (-0.5 <= place.real < width - 0.5 and -0.5 <= place.imag < height - 0.5):
        return np.inf
    x, y = min(max(place.real, 0.0), width - 1.0), min(max(place.imag, 0.0), height - 1.0)
    source = 0j
    for row in range(int(y), min(int(y) + 2, height)):
        for column in range(int(x), min(int(x) + 2, width)):
            weight = (1 - abs(row - y)) * (1 - abs(column - x))
            if weight > 0 and not valid[row, column]:
                return np.inf
            source += weight * sources[row, column]
    return abs(source - wanted)


@kernel()
def _nearest(sources: np.ndarray, valid: np.ndarray, wanted: complex) -> complex:
    """The pixel whose source is about the nearest to ``wanted``."""
    best, least = 0j, np.inf
    for row in range(0, sources.shape[0], _SEARCH_STRIDE):
        for column in range(0, sources.shape[1], _SEARCH_STRIDE):
            gap = sources[row, column] - wanted
            square = gap.real * gap.real + gap.imag * gap.imag
            if square < least and valid[row, column]:
                best, least = complex(column, row), square
    return best


@kernel()
def _refined(sources: np.ndarray, valid: np.ndarray, start: complex, wanted: complex) -> complex:
    """Newton's method from a pixel that has a source. It ends early at a place that has none."""
    height, width = sources.shape
    place = start
    for _ in range(_STEPS):
        x, y = int(np.floor(place.real + 0.5)), int(np.floor(place.imag + 0.5))
        if not (0 <= x < width and 0 <= y < height and valid[y, x]):
            break
        across, down = _slope(sources[y], valid[y], x), _slope(sources[:, x], valid[:, x], y)
        determinant = (across.conjugate() * down).imag
        if abs(determinant) < 1e-6:
            break
        gap = wanted - sources[y, x]
        step = complex((gap.conjugate() * down).imag, (across.conjugate() * gap).imag) / determinant
        place = complex(x, y) + step
    return place


@kernel()
def _slope(line: np.ndarray, valid: np.ndarray, middle: int) -> complex:
    """The change of the source for each pixel along a row or a column."""
    first, last = middle, middle
    while first > max(middle - _REACH, 0) and valid[first - 1]:
        first -= 1
    while last < min(middle + _REACH, len(line) - 1) and valid[last + 1]:
        last += 1
    return (line[last] - line[first]) / max(last - first, 1)
