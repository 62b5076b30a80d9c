"""Convert the keypoints that users give: flat lists, flag columns, and placeholders for missing points."""

from typing import Any

import numpy as np

STAND_IN = -12345.0
"""The mark, in an extra column, of an unlabelled point that was given coordinates to pass a transform."""
_MAX_FLAG = 2
"""COCO's flags are 0, 1 and 2, and a confidence runs from 0 to 1."""
MAX_FRACTION = 1.5
"""If no coordinate is larger than this, they are fractions of the image and not pixels."""
_DENSE = 20
"""With this many points or more, each point has a neighbour in the list that is also near it on the face."""
# No landmark lies this far outside the box around half of a face's points, in units of its longer side.
_FAR_IF_DENSE = 0.75
_FAR_IF_SPARSE = 2.0
_NEIGHBOUR_SLACK = 1.2


def are_triples(values: np.ndarray) -> bool:
    """Return whether a flat list holds ``x, y, flag`` for each point."""
    if values.size % 3 or values.size < 9:
        return False
    flags = values[2::3]
    return bool(((flags >= 0) & (flags <= _MAX_FLAG)).all() and (values > _MAX_FLAG).any())


def as_rows(keypoints: Any) -> np.ndarray:
    """Convert rows of points, or a flat ``x, y, ...`` or ``x, y, flag, ...``, to (N, 2 or more) float32."""
    rows = np.asarray(keypoints, np.float32)
    if rows.ndim == 2 and len(rows) == 1 and rows.size >= 9:
        rows = rows[0]
    if rows.ndim == 1 and are_triples(rows):
        return rows.reshape(-1, 3)
    if rows.ndim == 1 and rows.size % 2 == 0:
        return rows.reshape(-1, 2)
    if rows.ndim != 2 or rows.shape[1] < 2 or (rows.shape[1] >= _DENSE and 0 < len(rows) <= 3):
        raise ValueError(f"keypoints must be (N, 2), one x, y row per point, not {rows.shape}")
    return rows


def flags_of(rows: np.ndarray) -> np.ndarray | None:
    """Return (N,) bool visibility from rows of ``x, y, flag`` with flags of 0, 1 or 2; else None."""
    is_flag = rows.shape[1] == 3 and np.isin(rows[:, 2], range(_MAX_FLAG + 1)).all() and rows[:, 2].any()
    return shown_by(rows[:, 2]) if is_flag else None


def are_cocos(flags: np.ndarray) -> bool:
    """Return whether flags follow COCO, where 1 is hidden and 2 is visible. Otherwise 0 is hidden."""
    return bool(flags.max(initial=0) >= _MAX_FLAG)


def shown_by(flags: np.ndarray, cocos: bool = False) -> np.ndarray:
    """Return which points are visible, by their (N,) flags. ``cocos`` forces COCO's convention."""
    return flags >= _MAX_FLAG if cocos or are_cocos(flags) else flags > 0


def updated_flags(flags: np.ndarray, visible: np.ndarray, cocos: bool = False) -> np.ndarray:
    """Express ``visible`` in the convention and dtype of ``flags``. A visible point keeps its confidence."""
    if cocos or are_cocos(flags):
        is_labelled = flags > 0
        return np.where(is_labelled, np.where(visible, _MAX_FLAG, 1), 0).astype(flags.dtype)
    return (visible * np.where(flags > 0, flags, 1)).astype(flags.dtype)


def placeholders(points: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
    """Return which of the (N, 2) points are placeholders for "not labelled".

    Those are ``0 0``, ``-1 -1`` and the like, unless the face really is there. A crop or a flip may have
    moved them, so a point far from the face also counts if it is not ``shown`` or coincides with another.
    """
    pairs = np.ascontiguousarray(points, np.float64).view(complex)[:, 0]
    has_repeats = len(set(pairs.tolist())) < len(pairs)
    if not len(points) or (points.min() > 0 and not has_repeats and (shown is None or shown.all())):
        return np.zeros(len(points), bool)
    x, y = points[:, 0], points[:, 1]
    found = (x == y) & (x <= 0)
    if found.any():
        found &= x == np.floor(x)
        if np.count_nonzero(found) == 1 and _is_beside_its_neighbour(points, int(found.argmax())):
            found[:] = False
    suspects = found | ~shown if shown is not None and shown.mean() > 0.5 else found
    if has_repeats:
        _, places, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        suspects = suspects | (counts[places] > 1)
    if not (suspects & ~found).any():
        return found
    trusted = points[~suspects & np.isfinite(x + y)]
    if len(trusted) >= 2:
        low, high = trusted.min(axis=0), trusted.max(axis=0)
        outside = np.maximum(low - points, points - high).max(axis=1)
        far = _FAR_IF_DENSE if len(points) >= _DENSE else _FAR_IF_SPARSE
        found |= suspects & (outside > far * (high - low).max())
    return found


def _is_beside_its_neighbour(points: np.ndarray, index: int) -> bool:
    """Return whether a point is about as near to a neighbour in the list as the other points are."""
    if len(points) < _DENSE:
        return False
    steps = np.r_[np.nan, np.linalg.norm(np.diff(points, axis=0), axis=1), np.nan]
    gaps = np.fmin(steps[:-1], steps[1:])
    others = np.delete(gaps, range(max(index - 1, 0), min(index + 2, len(gaps))))
    return bool(gaps[index] <= _NEIGHBOUR_SLACK * np.fmax.reduce(others))


def as_points(keypoints: Any, shown: np.ndarray | None = None) -> np.ndarray:
    """Convert anything that `as_rows` takes to (N, 2) float32, with NaN for its `placeholders`."""
    rows = as_rows(keypoints)
    points = rows[:, :2]
    missing = placeholders(points, flags_of(rows) if shown is None else shown)
    return np.where(missing[:, None], np.float32("nan"), points) if missing.any() else points


def check_in_pixels(points: np.ndarray) -> None:
    """Refuse points that were divided by their image's size."""
    if 0 < np.fmax.reduce(np.abs(points), axis=None, initial=0) <= MAX_FRACTION:
        raise ValueError("the coordinates look like fractions of the image; give them in pixels")


def keypoint_format(params: Any) -> str:
    """Return the column letters, such as ``"xy"``, of albumentations' or AlbumentationsX's parameters."""
    return str(getattr(params, "coord_format", None) or params.format)
