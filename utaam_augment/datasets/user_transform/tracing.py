"""Keypoints that stay on their pixels through any spatial transform of albumentations or torchvision.

Some of their transforms round a point, drop it, or place it by another convention than the image's. So a
picture of coordinates goes through the same warp, and each point is looked up in the result.

The kernels write a position as the complex number x + iy. A warped pixel's *source* is the position that it
came from, and it is *valid* if it has one, which padding does not.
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
"""The warp's slope at a pixel is measured over this many pixels on each side."""
_SEARCH_STRIDE = 2
_NEWTON_STEPS = 6
_ON_PIXEL = 0.5
"""A point counts as found if the source of its new position is within this many pixels of its old one."""
_EXACT = 0.02
"""The library's own answer is kept if it misses by no more than this many pixels."""
_PROBES = np.stack(np.meshgrid(*[np.linspace(0.05, 0.95, 9)] * 2), axis=-1).reshape(-1, 2)
"""A grid of positions, as shares of the image, at which a warp is tested for being affine."""
_AFFINE = 0.1
"""A warp counts as affine if an affine map matches it at every probe to within this many pixels."""


def coordinate_picture(size: tuple[int, ...]) -> np.ndarray:
    """Make an (H, W, 3) float32 picture of each pixel's x and y, over the longer side, and `_MARK`."""
    picture = np.full((*size[:2], 3), _MARK, np.float32)
    picture[..., :2] = identity_map(*size[:2]) / np.float32(max(size[:2]))
    return picture


def traced(
    before: np.ndarray, guesses: np.ndarray, picture: np.ndarray, size: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Find where a warp has moved some points.

    Parameters
    ----------
    before, guesses : ndarray
        The (N, 2) points before the warp, and where the library says that they went.
    picture : ndarray
        The `coordinate_picture` after the warp.
    size : tuple of int
        The image's height and width before the warp.

    Returns
    -------
    places : ndarray
        The (N, 2) new points. Where a point's pixel is gone, the warp is extrapolated from the nearest one.
    found : ndarray
        (N,) bool, true for the points that still lie on their pixel.
    """
    sources = np.ascontiguousarray(picture[..., :2], np.float64) * max(size[:2])
    valid = np.abs(picture[..., 2] - _MARK) < _MARK_SLACK
    matrix = _affine_warp(sources, valid)
    places = np.array(guesses, np.float64) if matrix is None else transform_points(matrix, before)
    found = np.zeros(len(before), bool)
    wanted = before @ np.array([1, 1j])
    may_move = matrix is None
    _trace(sources.view(np.complex128)[..., 0], valid, wanted, places, found, may_move)
    return places, found


def uncovered(points: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return which (N, 2) points have the same four pixels around them in both images."""
    shown = on_image(points, after.shape)
    if before.shape == after.shape:
        places = points[shown].clip(0, np.subtract(after.shape[1::-1], 1))
        x, y = np.array([np.floor(places), np.ceil(places)], int).T
        around = y[:, :, None], x[:, None, :]
        is_same = before[around] == after[around]
        shown[shown] = is_same.all(axis=tuple(range(1, is_same.ndim)))
    return shown


def _affine_warp(sources: np.ndarray, valid: np.ndarray) -> np.ndarray | None:
    """Return the warp's 2 x 3 matrix, which also holds beyond the image, or None if it is not affine."""
    x, y = (_PROBES * np.subtract(sources.shape[1::-1], 1)).astype(int).T
    chosen = valid[y, x]
    if chosen.sum() < len(_PROBES) / 2:
        return None
    places = np.column_stack([x, y])[chosen]
    origins = sources[y, x][chosen]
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
    """Set ``found`` where a place's source is the ``wanted`` one. If ``may_move``, improve places first."""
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
    """Measure how far the bilinear source of ``place`` is from ``wanted``, or give infinity if invalid."""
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
    """Find, on a coarse grid, the valid pixel whose source is nearest to ``wanted``."""
    best = 0j
    least = np.inf
    for row in range(0, sources.shape[0], _SEARCH_STRIDE):
        for column in range(0, sources.shape[1], _SEARCH_STRIDE):
            gap = sources[row, column] - wanted
            square = gap.real * gap.real + gap.imag * gap.imag
            if square < least and valid[row, column]:
                best = complex(column, row)
                least = square
    return best


@kernel()
def _refined(sources: np.ndarray, valid: np.ndarray, start: complex, wanted: complex) -> complex:
    """Find the place whose source is ``wanted`` by Newton's method. Stop early at an invalid pixel."""
    height, width = sources.shape
    place = start
    for _ in range(_NEWTON_STEPS):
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
    """Estimate the change of the source per pixel along a row or a column, at the index ``middle``."""
    first, last = middle, middle
    while first > max(middle - _REACH, 0) and valid[first - 1]:
        first -= 1
    while last < min(middle + _REACH, len(line) - 1) and valid[last + 1]:
        last += 1
    return (line[last] - line[first]) / max(last - first, 1)
