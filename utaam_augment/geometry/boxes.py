"""Boxes, as ``x_min, y_min, x_max, y_max`` in the last axis, and the sizes of faces."""

import numpy as np


def tight_box(points: np.ndarray) -> np.ndarray:
    """Find the (..., 4) float32 bounding boxes of (..., N, 2) points.

    A single shape may have NaN points, which are ignored. If all its points are NaN, its box is zeros.
    """
    if points.size and np.isfinite(points).all():
        # numpy reduces a contiguous axis several times as fast.
        rows = np.ascontiguousarray(points.swapaxes(-1, -2))
        return np.concatenate([rows.min(axis=-1), rows.max(axis=-1)], axis=-1, dtype=np.float32)
    labelled = points[np.isfinite(points).all(axis=-1)]
    return tight_box(labelled) if len(labelled) else np.zeros((*points.shape[:-2], 4), np.float32)


def box_centre(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def box_size(boxes: np.ndarray) -> np.ndarray:
    """Return the side of a square with the same diagonal as the box. A roll or a turn barely changes it."""
    return np.hypot(boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]) / np.sqrt(2)


def face_size(shapes: np.ndarray) -> np.ndarray:
    """Estimate the width of each face from its (..., N, 2) points."""
    return box_size(tight_box(shapes)) / spanned_share(shapes.shape[-2])


def spanned_share(n_points: int) -> float:
    """Estimate how much of a face its points span: about half of it for five points, and all for 68."""
    return min(1.0, 0.5 + n_points / (2 * 68))


def carry_box(box: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Move a box with its face: it keeps its offset and size relative to the points' tight box."""
    old, new = tight_box(before), tight_box(after)
    if not box_size(old) > 0:
        return new
    return (new + (np.ravel(box) - old) * (box_size(new) / box_size(old))).astype(np.float32)
