"""Guess which columns of numbers are a face's points, from the way that such points lie.

The corners of a box enclose the points, and attributes are small or far from them. Neither moves with the
face as its points do.
"""

import warnings
from typing import NamedTuple

import numpy as np

from ..geometry.scheme_recognition import recognise_scheme, upright_mean
from ..geometry.similarity import as_complex
from ..sample.keypoints import MAX_FRACTION, are_triples
from .columns import CORNERS, SKIP

MOST_RECORDS = 200
"""The number of a file's records that is enough for a guess."""
_LEAST_NUMBERS = 6
_LARGEST_ATTRIBUTE = 9
_MOST_ANGLES = 3  # The attributes may end in this many numbers of any size.
_FAR = 1.5  # No coordinate lies this far outside the middle 60% of a face's numbers, in that range's length.
_BOX_ORDERS = [
    CORNERS,
    ("left", "right", "top", "bottom"),
    ("top", "right", "bottom", "left"),
    ("top", "bottom", "left", "right"),
    ("top", "left", "bottom", "right"),
    ("left", "top", "width", "height"),
]
# These four are fractions of a box's size.
_BOX_CUT = 0.2  # How far the box may cut into the points.
_BOX_OFF_CENTRE = (0.2, 0.35)  # How much its opposite margins may differ, in x and in y.
_LEAST_FILL = 0.15  # How much of it the points must span.
_BOX_ROOM = 0.02  # The margin at which it clearly encloses the points.
_CLEARLY_TIGHTER = 0.8
_THIN = 0.15  # A shape whose width is under this fraction of its length is a line, not a face.
_LEAST_MOVING = 8  # The fewest records that show whether shapes move rigidly.
_CLEARLY_STEADIER = 0.75  # One reading wins if its residual is under this fraction of the other's.
_SCHEME_TOLERANCE = 0.35


class Guess(NamedTuple):
    """The likeliest field of each column, and phrases for whatever was found besides ``x, y`` pairs."""

    fields: list[str]
    findings: list[str]
    in_fractions: bool
    is_built_in: bool
    """Whether all the numbers are the points of a built-in scheme."""


def guess_fields(numbers: np.ndarray) -> Guess:
    """Guess the fields of (M, K) numbers that have a row per record, and NaN where a cell is no number."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # Columns of only NaN are expected.
        return _guess(np.asarray(numbers, np.float64))


def _guess(numbers: np.ndarray) -> Guess:
    count = numbers.shape[1]
    start, stop = 0, count
    fields = [SKIP] * count
    findings = []
    is_built_in = _is_built_in(_points(numbers))
    if not is_built_in:
        if not _has_flags(numbers):
            stop -= _count_attributes(numbers)
            start += _count_attributes(numbers[:, :stop][:, ::-1])
        if stop - start < count:
            findings.append("attributes")
        if box := _find_box(numbers[:, start:stop]):
            order, is_first = box
            place = start if is_first else stop - len(order)
            fields[place : place + len(order)] = order
            start, stop = (start + len(order), stop) if is_first else (start, place)
            findings.append("a box")
        if _begins_with_five(numbers[:, start:stop], bool(box)):
            start += 10
            findings.append("five further points")
    block = numbers[:, start:stop]
    if _has_flags(block):
        fields[start:stop] = ["x", "y", "v"] * (block.shape[1] // 3)
    elif block.shape[1] % 3 == 0 and _is_built_in(block.reshape(len(block), -1, 3)[..., :2]):
        fields[start:stop] = ["x", "y", "z"] * (block.shape[1] // 3)
        findings.append("depths")
    else:
        pairs = block.shape[1] // 2
        is_split = _is_split(block[:, : 2 * pairs])
        fields[start : start + 2 * pairs] = ["x"] * pairs + ["y"] * pairs if is_split else ["x", "y"] * pairs
        if is_split:
            findings.append("all x before all y")
        if block.shape[1] % 2:
            findings.append("a number that is left over")
    coordinates = numbers[:, np.isin(fields, ("x", "y"))]
    in_fractions = bool(0 < np.nanmax(np.abs(coordinates), initial=0) <= MAX_FRACTION)
    return Guess(fields, findings, in_fractions, is_built_in)


def _has_flags(numbers: np.ndarray) -> bool:
    if numbers.shape[1] % 3:
        return False
    are_whole = np.isin(numbers[:, 2::3], (0, 1, 2)).all() and numbers.shape[1] > _LEAST_NUMBERS
    return bool(are_whole or all(map(are_triples, numbers)))


def _points(numbers: np.ndarray, is_split: bool = False) -> np.ndarray:
    """Arrange pairs, triples, or all x then all y, as (M, N, 2) points with NaN for placeholders."""
    if _has_flags(numbers):
        points = numbers.reshape(len(numbers), -1, 3)[..., :2]
    elif numbers.shape[1] % 2:
        return np.zeros((len(numbers), 0, 2))
    elif is_split:
        points = numbers.reshape(len(numbers), 2, -1).swapaxes(1, 2)
    else:
        points = numbers.reshape(len(numbers), -1, 2)
    x, y = points[..., :1], points[..., 1:]
    return np.where((x == y) & (x <= 0), np.nan, points)


def _is_built_in(shapes: np.ndarray) -> bool:
    """Return whether (M, N, 2) shapes match a built-in landmark scheme."""
    whole = shapes[np.isfinite(shapes).all(axis=(1, 2))]
    whole = whole[np.ptp(whole, axis=1).all(axis=1)] if whole.size else whole
    return bool(whole.size) and recognise_scheme(upright_mean(whole), _SCHEME_TOLERANCE) is not None


def _count_attributes(numbers: np.ndarray) -> int:
    """Count the trailing columns that are small whole numbers, or lie far from the face in most records."""
    count = numbers.shape[1]
    if count <= _LEAST_NUMBERS:
        return 0
    is_small = np.asarray(np.isin(numbers, range(_LARGEST_ATTRIBUTE + 1)).all(axis=0))
    face = numbers[:, ~is_small] if count - is_small.sum() >= _LEAST_NUMBERS else numbers
    low, high = np.nanquantile(face, [0.2, 0.8], axis=1)[..., None]
    outside = np.maximum(low - numbers, numbers - high) / (high - low)
    is_placeholder = ((numbers < 0) & (numbers % 1 == 0)).all(axis=0)
    is_far = (np.nanmedian(outside, axis=0) > _FAR) & ~is_placeholder
    is_attribute = is_small | is_far

    stop = count
    # The last numbers are taken for angles if three small whole numbers come just before them.
    for angles in range(1, _MOST_ANGLES + 1):
        if count - angles - 3 >= _LEAST_NUMBERS and is_small[-angles - 3 : -angles].all():
            stop = count - angles
    while stop > _LEAST_NUMBERS and is_attribute[stop - 1]:
        stop -= 1
    return count - stop


def _find_box(numbers: np.ndarray) -> tuple[tuple[str, ...], bool] | None:
    """Look for a box in the first or last four columns. Return its field order and whether it is first."""
    if numbers.shape[1] < _LEAST_NUMBERS + 4 or _is_built_in(_points(numbers)):
        return None
    found = []
    for is_first, four, rest in (
        (False, numbers[:, -4:], numbers[:, :-4]),
        (True, numbers[:, :4], numbers[:, 4:]),
    ):
        points = _points(rest, _is_split(rest))
        if points.size:
            found += [(_misfit(order, four, points), order, is_first) for order in _BOX_ORDERS]
    misfit, order, is_first = min(found, key=lambda one: one[0], default=(np.inf, CORNERS, False))
    return (order, is_first) if misfit < np.inf else None


def _misfit(order: tuple[str, ...], four: np.ndarray, points: np.ndarray) -> float:
    """Measure how far off centre (M, N, 2) points lie in (M, 4) boxes; infinity if those are no boxes."""
    value = dict(zip(order, four.T, strict=True))
    near = np.column_stack([value["left"], value["top"]])
    has_size = "width" in value
    if has_size:
        far = near + np.column_stack([value["width"], value["height"]])
    else:
        far = np.column_stack([value["right"], value["bottom"]])
    size = np.where(far > near, far - near, np.nan)
    if np.isfinite(size).mean() < 0.9:
        return np.inf
    before = np.nanmedian((np.nanmin(points, axis=1) - near) / size, axis=0)
    after = np.nanmedian((far - np.nanmax(points, axis=1)) / size, axis=0)
    least_margin = np.minimum(before, after)
    # Two landmarks read as a corner and a size often enclose a face by chance. So such a box may cut into
    # the points only if it is in whole numbers and they are not.
    are_whole = not (four % 1).any() and (np.nan_to_num(points) % 1).any()
    cut = 0 if has_size and not are_whole else _BOX_CUT
    fits = (least_margin >= -cut - 1e-3).all() and (1 - before - after >= _LEAST_FILL).all()
    off_centre = np.abs(before - after)
    read_as_box = np.hstack([np.stack([near, far], axis=1), points])
    read_as_points = np.hstack([four.reshape(-1, 2, 2), points])
    is_box = _steadier(read_as_box, read_as_points)
    if is_box is None:
        # No face has landmarks beyond all the others at two opposite corners.
        encloses = not has_size and (least_margin > _BOX_ROOM).all()
        is_box = encloses or (off_centre <= _BOX_OFF_CENTRE).all()
    return float(off_centre.sum()) if fits and is_box else np.inf


def _steadier(one: np.ndarray, other: np.ndarray) -> bool | None:
    """Return whether ``one`` reading of the numbers as (M, N, 2) shapes is more rigid than the ``other``.

    The result is None if there are too few records, or no clear difference.
    """
    whole = np.isfinite(one).all(axis=(1, 2)) & np.isfinite(other).all(axis=(1, 2))
    if whole.sum() < _LEAST_MOVING:
        return None
    first, second = _residual(one[whole]), _residual(other[whole])
    is_clear = min(first, second) < _CLEARLY_STEADIER * max(first, second) - 1e-6
    return first < second if is_clear else None


def _residual(shapes: np.ndarray) -> float:
    """Return the median distance of (M, N, 2) shapes from one common shape, after Procrustes alignment."""
    centred = as_complex(shapes - shapes.mean(axis=1, keepdims=True))
    common = np.linalg.svd(centred, full_matrices=False)[2][:1]
    return float(np.median(np.linalg.norm(centred - centred @ common.conj().T @ common, axis=1)))


def _begins_with_five(numbers: np.ndarray, follows_a_box: bool) -> bool:
    """Return whether a face detector's five points come before the landmarks, as in Menpo's lists."""
    if numbers.shape[1] <= 20 or not _is_built_in(_points(numbers[:, :10])):
        return False
    return follows_a_box or _is_built_in(_points(numbers[:, 10:]))


def _is_split(numbers: np.ndarray) -> bool:
    """Return whether all x come before all y. Read as pairs, such numbers scatter or form a line."""
    pairs, split = _points(numbers), _points(numbers, is_split=True)
    if _has_flags(numbers) or pairs.shape[1] < 4 or _is_built_in(pairs):
        return False
    if _is_built_in(split):
        return True
    is_steadier = _steadier(split, pairs)
    if is_steadier is not None:
        return is_steadier
    pairs_width, pairs_length = _extents(pairs)
    split_width, split_length = _extents(split)
    is_tighter = split_length < _CLEARLY_TIGHTER * pairs_length
    return bool(split_width > _THIN * split_length and (is_tighter or pairs_width < _THIN * pairs_length))


def _extents(shapes: np.ndarray) -> np.ndarray:
    """Return the median spread of (M, N, 2) shapes across and along their principal axis."""
    centred = np.nan_to_num(shapes - np.nanmean(shapes, axis=1, keepdims=True))
    return np.median(np.linalg.svd(centred, compute_uv=False), axis=0)[::-1]
