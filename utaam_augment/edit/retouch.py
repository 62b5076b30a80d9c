"""One edit of one face of a photo, applied alike to images, masks, boxes and points."""

import copy
from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from ..geometry.warp import soften_seams
from ..render.mouth import lip_gap, paint_mouth
from ..sample import carry_box, tight_box
from .fill import fill_revealed
from .light import relight
from .photo import Edit, PhotoFace, Posed
from .warp import FaceWarp

_SEAM = 3.5
"""Neighbouring pixels that come from farther apart than this are blended."""
_SQUARE = np.array([[[0, 1, 0, 1]], [[0, 0, 1, 1]]])
_CLEARANCE = 2.5
"""Pixels around a face's points that belong to that face."""


class Retouch:
    """``edit`` of ``face`` in an image of ``shape``, leaving the (K, n, 2) ``others`` faces as they are."""

    def __init__(
        self, face: PhotoFace, edit: Edit, shape: tuple[int, ...], others: np.ndarray | None = None
    ) -> None:
        self.face, self.edit, self._points_before = face, edit, face.points
        self.warp = FaceWarp(face, face.rest, self._target(), shape)
        self._others = [] if others is None else [o for o in others if self._is_near(o)]

    def _target(self) -> Posed:
        return self.face.posed(self.edit)

    @cached_property
    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        """The face's new (n, 2) points, and whether each shows."""
        points, visible = self.warp.landmarks
        return points if self.warp.target is not self.face.rest else self.face.points, visible

    def since(self, earlier: "Retouch") -> "Retouch":
        """The step to here from an ``earlier`` retouch, for masks, boxes and points that have had that."""
        step = copy.copy(self)
        step.warp = FaceWarp(self.face, earlier.warp.target, self.warp.target, self.warp.shape)
        step._points_before, step.landmarks = earlier.landmarks[0], self.landmarks
        return step

    def _is_near(self, points: np.ndarray) -> bool:
        box = tight_box(points).reshape(2, 2) - self.warp.corner
        near = (box[1] > -_CLEARANCE).all() and (box[0] < np.add(self.warp.size[::-1], _CLEARANCE)).all()
        return bool(near and np.isfinite(points).all(axis=1).any())

    def _distance(self, faces: list[np.ndarray]) -> np.ndarray:
        """From each pixel of the window to the nearest of the faces' convex hulls."""
        outside, pad = np.ones(np.add(self.warp.size, 8), np.uint8), 4
        for points in faces:
            corners = np.clip(
                points[np.isfinite(points).all(axis=1)] - self.warp.corner + pad, -30_000, 30_000
            )
            cv2.fillConvexPoly(outside, cv2.convexHull(np.rint(corners).astype(np.int32)), 0)
        return cv2.distanceTransform(outside, cv2.DIST_L2, 3)[pad:-pad, pad:-pad]

    @cached_property
    def _distances(self) -> tuple[np.ndarray, np.ndarray]:
        return self._distance(self._others), self._distance([self.landmarks[0]])

    @property
    def collides(self) -> bool:
        """Whether the edited face would touch another."""
        return bool(self._others) and bool((np.add(*self._distances) < 2 * _CLEARANCE).any())

    @cached_property
    def _kept(self) -> np.ndarray:
        """(H, W) from 0 to 1: how far each pixel of the window stays as it was, for a neighbour's sake."""
        theirs, ours = (np.maximum(distance - _CLEARANCE, 0) for distance in self._distances)
        return np.clip(1 - theirs / np.minimum(theirs + ours + 1e-6, 0.3 * self.face.unit), 0, 1)

    def _painted(self, window: np.ndarray) -> np.ndarray:
        warp, face = self.warp, self.face
        if warp.target is face.rest:
            out = window.copy()
        else:
            out = warp.pixels(window)
            x, y = np.minimum(
                np.abs(warp.pinned[1].T[..., None] + _SQUARE).astype(int),
                np.reshape(warp.size[::-1], (2, 1, 1)) - 1,
            )
            under_labels = out[y, x]
            fill_revealed(out, window, warp)
            soften_seams(out, warp.coordinates, _SEAM)
            out[y, x] = under_labels
        if self.edit.expression is not None and face.model.standard:
            opened = lip_gap(warp.target.vertices) - lip_gap(face.rest.vertices)
            paint_mouth(out, warp.index, warp.layers.triangles, warp.after, face.unit, opened, 0.85)
        if self.edit.illumination is not None:
            relight(out, warp, self.edit.illumination)
        return out

    def _replaced(
        self, array: np.ndarray, change: Callable[[np.ndarray], np.ndarray], in_place: bool = False
    ) -> np.ndarray:
        if not min(self.warp.size):
            return array if in_place else array.copy()
        out = array if in_place else array.copy()
        out[self.warp.window] = change(out[self.warp.window])
        return out

    def image(self, image: np.ndarray, in_place: bool = False) -> np.ndarray:
        """The edited (H, W) or (H, W, C) image, of the same dtype."""

        def change(window: np.ndarray) -> np.ndarray:
            native = window.dtype in (np.uint8, np.uint16, np.float32, np.float64)
            pixels = np.ascontiguousarray(window.reshape(*self.warp.size, -1), None if native else np.float32)
            out = self._painted(pixels)
            if self._others:
                kept = self._kept[..., None]
                out = np.where(kept == 1, pixels, out + kept * (pixels - out.astype(np.float32)))
            return out.reshape(window.shape)

        return self._replaced(image, change, in_place)

    def mask(self, mask: np.ndarray) -> np.ndarray:
        """The warped mask, of any dtype, with no new values."""

        def change(window: np.ndarray) -> np.ndarray:
            out = self.warp.labels(window)
            if self._others:
                out[self._kept > 0.5] = window[self._kept > 0.5]
            return out

        return self._replaced(mask, change) if self.warp.target is not self.warp.source else mask

    def points(self, points: np.ndarray) -> np.ndarray:
        """Where the pixels at any (M, 2) points go."""
        moved = self.warp.move(points)
        if self._others and all(self.warp.size):
            x, y = (
                np.nan_to_num(points - self.warp.corner)
                .round()
                .clip(0, np.subtract(self.warp.size[::-1], 1))
                .T
            )
            moved = np.where(self._kept[y.astype(int), x.astype(int), None] > 0.5, points, moved)
        return moved

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """(M, 4) ``x_min, y_min, x_max, y_max``, moved with what they hold."""
        out, own = np.array(boxes, np.float64), tight_box(self._points_before)
        grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)
        for box in out:
            shared = np.prod(np.maximum(np.minimum(box[2:], own[2:]) - np.maximum(box[:2], own[:2]), 0))
            # The corners of a box around the whole face lie on the background, which does not move.
            if shared > 0.6 * np.prod(own[2:] - own[:2]) and shared > 0.4 * np.prod(box[2:] - box[:2]):
                box[:] = carry_box(box, self._points_before, self.landmarks[0])
            else:
                box[:] = tight_box(self.points(box[:2] + grid * (box[2:] - box[:2])))
        return out


def clear_of(
    others: np.ndarray | None,
    face: PhotoFace,
    edit: Edit,
    shape: tuple[int, ...],
    kind: Callable[..., Retouch] = Retouch,
) -> Retouch | None:
    """The retouch for ``edit``, or for as much of it as keeps clear of the other faces; None if none does."""
    for _ in range(3):
        retouch = kind(face, edit, shape, others)
        if not (min(retouch.warp.size) and retouch.collides):
            return retouch
        edit = edit.halved()
    return None
