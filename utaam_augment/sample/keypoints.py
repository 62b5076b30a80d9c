"""Keypoints as users give them: flat lists, flag columns, and placeholders for points that are missing."""

from typing import Any

import numpy as np

STAND_IN = -12345.0
"""In a further column, this marks an unlabelled point that was given coordinates for a transform's sake."""
_MAX_FLAG = 2
"""COCO's flags are 0, 1 and 2, and a confidence runs from 0 to 1."""
MAX_FRACTION = 1.5
_FAR, _FAR_FROM_FEW = 0.75, 2.0
"""No point of a face lies this far outside the box of half its points, in that box's longer side."""
_DENSE = 20
"""From this many points on, each has a neighbour in the list that is also one on the face."""
_NEIGHBOUR_SLACK = 1.2


def are_triples(values: np.ndarray) -> bool:
    """Whether a flat list is ``x, y, flag`` for each point."""
    if values.size % 3 or values.size < 9:
        return False
    flags = values[2::3]
    return bool(((flags >= 0) & (flags <= _MAX_FLAG)).all() and (values > _MAX_FLAG).any())


def as_rows(keypoints: Any) -> np.ndarray:
    """(N, 2 or more) float32 from such rows, or from a flat ``x, y, ...`` or ``x, y, flag, ...``."""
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
    """(N,) bool from a third and last column of 0, 1 and 2; None if there is no such column."""
    is_flag = rows.shape[1] == 3 and np.isin(rows[:, 2], range(_MAX_FLAG + 1)).all() and rows[:, 2].any()
    return shown_by(rows[:, 2]) if is_flag else None


def are_cocos(flags: np.ndarray) -> bool:
    """Whether flags are COCO's, in which 1 is hidden and 2 visible. Others have 0 for hidden."""
    return bool(flags.max(initial=0) >= _MAX_FLAG)


def shown_by(flags: np.ndarray, cocos: bool = False) -> np.ndarray:
    """Which points show, by their (N,) flags. With ``cocos``, those are known to be COCO's."""
    return flags >= _MAX_FLAG if cocos or are_cocos(flags) else flags > 0


def updated_flags(flags: np.ndarray, visible: np.ndarray, cocos: bool = False) -> np.ndarray:
    """``visible`` in the terms and the dtype of ``flags``. A confidence is kept where its point shows."""
    if cocos or are_cocos(flags):
        return (np.where(visible, _MAX_FLAG, 1) * (flags > 0)).astype(flags.dtype)
    return (visible * np.where(flags > 0, flags, 1)).astype(flags.dtype)


def placeholders(points: np.ndarray, shown: np.ndarray | None = None) -> np.ndarray:
    """Which of the (N, 2) points only stand for "not labelled".

    Those are ``0 0``, ``-1 -1`` and the like, unless the face is really there. A crop or a flip may have
    moved them, so a point far from the face also counts if it is not ``shown`` or lies on another.
    """
    if not len(points):
        return np.zeros(0, bool)
    x, y = points[:, 0], points[:, 1]
    found = (x == y) & (x <= 0)
    if found.any():
        found &= x == np.floor(x)
        if np.count_nonzero(found) == 1 and _is_beside_its_neighbour(points, int(found.argmax())):
            found[:] = False
    suspects = found | ~shown if shown is not None and shown.mean() > 0.5 else found
    if len(set((pairs := x + 1j * y).tolist())) < len(x):
        _, places, counts = np.unique(pairs, return_inverse=True, return_counts=True)
        suspects = suspects | (counts[places] > 1)
    if (suspects > found).any() and len(sure := points[~suspects & np.isfinite(x + y)]) >= 2:
        low, high = sure.min(axis=0), sure.max(axis=0)
        outside = np.maximum(low - points, points - high).max(axis=1)
        found |= suspects & (
            outside > (_FAR if len(points) >= _DENSE else _FAR_FROM_FEW) * (high - low).max()
        )
    return found


def _is_beside_its_neighbour(points: np.ndarray, index: int) -> bool:
    if len(points) < _DENSE:
        return False
    steps = np.r_[np.nan, np.linalg.norm(np.diff(points, axis=0), axis=1), np.nan]
    gaps = np.fmin(steps[:-1], steps[1:])
    others = np.delete(gaps, range(max(index - 1, 0), min(index + 2, len(gaps))))
    return bool(gaps[index] <= _NEIGHBOUR_SLACK * np.fmax.reduce(others))


def as_points(keypoints: Any, shown: np.ndarray | None = None) -> np.ndarray:
    """(N, 2) float32 from what `as_rows` takes, with NaN for each of its `placeholders`."""
    rows = as_rows(keypoints)
    points = rows[:, :2]
    missing = placeholders(points, flags_of(rows) if shown is None else shown)
    return np.where(missing[:, None], np.float32("nan"), points) if missing.any() else points


def check_in_pixels(points: np.ndarray) -> None:
    """Refuse points that were divided by their image's size."""
    if 0 < np.fmax.reduce(np.abs(points), axis=None, initial=0) <= MAX_FRACTION:
        raise ValueError("the coordinates look like fractions of the image; give them in pixels")


def keypoint_format(params: Any) -> str:
    """A letter for each column, such as ``"xy"``, from either albumentations' ``KeypointParams``."""
    return str(getattr(params, "coord_format", None) or params.format)
