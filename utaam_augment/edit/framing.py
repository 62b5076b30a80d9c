"""Placing an edited face in its photo: at the old face's place and size, or at least on the image."""

from collections.abc import Callable

import numpy as np

from ..geometry.boxes import box_centre, tight_box
from ..geometry.mesh import band, locate
from ..geometry.similarity import transform_points
from ..sample.images import on_image

Framing = Callable[[np.ndarray, np.ndarray, tuple[int, ...]], np.ndarray | None]
"""A function of a face's old and new (N, 2) points and the image's shape.

It returns the 2 x 3 matrix that scales and shifts the new face, or None if the face may stay where it is.
"""

_OVERHANG = 0.05
"""A new face may reach past each side of the old one's box by this share of that box's longer side."""
_SCALES = (0.8, 1.2)
"""The box of a few points says little of a head's size, so a head is resized within these factors."""
_INSET = 0.01
"""Pixels by which a point is kept inside the image, so that rounding does not take it off."""
_NEGLIGIBLE = 0.25
"""A face that is within this many pixels of its place is not moved."""
_PAN_ROOM = 3.0
"""A pan fades out over this many times the distance that it moves the picture."""


def on_the_image(old: np.ndarray, new: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """Find the smallest move that keeps on the image the points that were on it. This is a `Framing`."""
    shown = on_image(old, shape)
    if not shown.any():
        return None
    last = np.subtract(shape[1::-1], 1)
    low, high = new[shown].min(axis=0), new[shown].max(axis=0)
    lowest, highest = np.minimum(old[shown].min(axis=0), 0), np.maximum(old[shown].max(axis=0), last)
    if (low >= lowest).all() and (high <= highest).all():
        return None
    room = np.maximum(last - 2 * _INSET, 1)
    scale = min(1.0, float((room / np.maximum(high - low, 1e-6)).min()))
    centre = (low + high) / 2
    half = scale * (high - low) / 2
    return _scaled_onto(centre, np.clip(centre, _INSET + half, _INSET + room - half), scale)


def in_place(old: np.ndarray, new: np.ndarray, shape: tuple[int, ...]) -> np.ndarray | None:
    """Find the move that gives the new points' box the old one's centre and longer side. This is a `Framing`.

    A centre, scale or box that was computed from the old points then still holds.
    """
    old_box, new_box = tight_box(old).astype(np.float64), tight_box(new).astype(np.float64)
    if np.abs(old_box - new_box).max() < _NEGLIGIBLE:
        return on_the_image(old, new, shape)
    old_sides, new_sides = old_box[2:] - old_box[:2], np.maximum(new_box[2:] - new_box[:2], 1e-6)
    room = old_sides + 2 * _OVERHANG * old_sides.max()
    scale = min(old_sides.max() / new_sides.max(), (room / new_sides).min())
    matrix = _scaled_onto(box_centre(new_box), box_centre(old_box), float(np.clip(scale, *_SCALES)))
    further = on_the_image(old, transform_points(matrix, new), shape)
    return matrix if further is None else chained(matrix, further)


def chained(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Compose two 2 x 3 matrices into one that applies ``first`` and then ``second``."""
    both = second[:, :2] @ first
    both[:, 2] += second[:, 2]
    return both


def _scaled_onto(source: np.ndarray, target: np.ndarray, scale: float) -> np.ndarray:
    return np.column_stack([scale * np.eye(2), target - scale * source])


class Pan:
    """A warp that moves the part of a photo around a head by ``matrix``, and fades out beyond that part.

    ``head`` holds the (..., 2) points that must move as one, before the move.

    Attributes
    ----------
    before, after : (8, 2) ndarray
        The corners of the part that moves as one, then those of the whole part that changes.
    triangles : (10, 3) ndarray
        The mesh over those corners.
    """

    triangles = np.vstack([band(np.arange(4), np.arange(4, 8)), [[0, 1, 2], [0, 2, 3]]]).astype(np.int32)

    def __init__(self, matrix: np.ndarray, head: np.ndarray) -> None:
        self.matrix = matrix
        inner = _corners(tight_box(head.reshape(-1, 2)))
        moved = transform_points(matrix, inner)
        room = _PAN_ROOM * np.abs(moved - inner).max() + 1
        outer = _corners(tight_box(np.vstack([inner, moved])) + room * np.array([-1, -1, 1, 1]))
        self.before, self.after = np.vstack([inner, outer]), np.vstack([moved, outer])

    def move(self, points: np.ndarray) -> np.ndarray:
        """Move any (M, 2) points with the pixels under them."""
        found, weights = locate(self.before, self.triangles, points)
        moved = np.einsum("nk,nkd->nd", weights, self.after[self.triangles[found]])
        return np.where(found[:, None] < 0, points, moved)


def _corners(box: np.ndarray) -> np.ndarray:
    """Return a box's (4, 2) corners, clockwise on screen."""
    return box[[[0, 1], [2, 1], [2, 3], [0, 3]]].astype(np.float64)
