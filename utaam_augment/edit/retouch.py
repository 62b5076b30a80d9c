"""One edit of one face of a photo, applied alike to images, masks, boxes and points."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from ..geometry.boxes import carry_box, tight_box
from ..geometry.warp import resample, soften_seams
from ..render.lids import EYES, Lid, lid_shifts
from ..render.mouth import bare_lips, lip_gap, paint_mouth
from .blend import single_hue
from .editor import Editor
from .photo import Edit, PhotoFace, Posed
from .warp import FaceWarp

_SEAM = 3.5
"""Neighbouring pixels that come from farther apart than this are blended."""
_CLEARANCE = 2.5
"""Pixels around a face's points that belong to that face."""
_NEIGHBOUR_FADE = 0.3
"""Over how much of the model's unit an edit fades out toward another face."""
_FACE_IN_BOX, _BOX_ON_FACE = 0.6, 0.4
"""A box is the face's own if it holds this share of the face, and the face fills this share of it."""


class Retouch:
    """``edit`` of ``face`` in an image of ``shape``, leaving the (K, n, 2) ``others`` faces as they are."""

    def __init__(
        self,
        editor: Editor,
        face: PhotoFace,
        edit: Edit,
        shape: tuple[int, ...],
        others: np.ndarray | None = None,
    ) -> None:
        self.editor, self.face, self.edit = editor, face, edit
        self.warp = FaceWarp(editor.layers, face, self._target(), shape)
        self._others = [] if others is None else [o for o in others if self._is_near(o)]

    def _target(self) -> Posed:
        return self.face.posed(self.edit)

    @property
    def landmarks(self) -> np.ndarray:
        """The face's new (n, 2) points."""
        if not (closing := self.face.closing(self.edit)):
            return self.warp.landmarks
        return self.warp.landmarks + self.face.fitter.points.weights @ lid_shifts(self.warp.after, closing)

    @cached_property
    def _lids(self) -> list[Lid]:
        """They are painted before the warp, which then takes them behind the nose with the rest."""
        closing, hidden = self.face.closing(self.edit), self.face.rest.hidden
        eyes = [eye for eye in EYES if closing and hidden[eye].mean() < 0.5]
        return [Lid(self.warp.before[eye], closing, self.warp.size) for eye in eyes]

    @property
    def visible(self) -> np.ndarray:
        return self.warp.visible

    def visible_given(self, before: np.ndarray) -> np.ndarray:
        """`visible`, where what a hand hid stays hidden, and what only the old pose hid may now show."""
        if self.warp.target is self.face.rest:
            return before
        return self.visible if before.all() else self.visible & (before | self.face.self_occluded)

    def _is_near(self, points: np.ndarray) -> bool:
        box = tight_box(points).reshape(2, 2) - self.warp.corner
        near = (box[1] > -_CLEARANCE).all() and (box[0] < np.add(self.warp.size[::-1], _CLEARANCE)).all()
        return bool(near and np.isfinite(points).all(axis=1).any())

    def _distance(self, faces: list[np.ndarray]) -> np.ndarray:
        """From each pixel of the window to the nearest of the faces' convex hulls."""
        outside, pad = np.ones(np.add(self.warp.size, 8), np.uint8), 4
        for points in faces:
            labelled = points[np.isfinite(points).all(axis=1)]
            corners = np.clip(labelled - self.warp.corner + pad, -30_000, 30_000)
            cv2.fillConvexPoly(outside, cv2.convexHull(np.rint(corners).astype(np.int32)), 0)
        return cv2.distanceTransform(outside, cv2.DIST_L2, 3)[pad:-pad, pad:-pad]

    @cached_property
    def _distances(self) -> tuple[np.ndarray, np.ndarray]:
        return self._distance(self._others), self._distance([self.landmarks])

    @property
    def collides(self) -> bool:
        """Whether the edited face would touch another."""
        return bool(self._others) and bool((np.add(*self._distances) < 2 * _CLEARANCE).any())

    @cached_property
    def _kept(self) -> np.ndarray:
        """(H, W) from 0 to 1: how far each pixel of the window stays as it was, for a neighbour's sake."""
        theirs, ours = (np.maximum(distance - _CLEARANCE, 0) for distance in self._distances)
        return np.clip(1 - theirs / np.minimum(theirs + ours + 1e-6, _NEIGHBOUR_FADE * self.face.unit), 0, 1)

    def _painted(self, window: np.ndarray) -> np.ndarray:
        warp, face = self.warp, self.face
        if self._lids:
            window = window.copy()
            for lid in self._lids:
                lid.paint(window, self.edit.look)
        if warp.target is face.rest:
            out = window.copy()
        else:
            out = resample(window, warp.sources)
            self.editor.fill(out, window, warp)
            soften_seams(out, warp.sources, _SEAM)
            if warp.shows_new_side:
                self.editor.add_side(out, window, warp)
        if self.edit.expression is not None and face.model.ibug68:
            opened = lip_gap(warp.target.vertices) - lip_gap(face.rest.vertices)
            if opened > 0:
                photo = single_hue(window), bare_lips(window, warp.before)
                paint_mouth(out, warp.drawn, warp.after, face.unit, opened, self.edit.look, *photo)
        if self.edit.illumination is not None:
            self.editor.relight(out, warp, self.edit.illumination)
        return out

    def _replaced(self, array: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        out = array.copy()
        if min(self.warp.size):
            out[self.warp.window] = change(array[self.warp.window])
        return out

    def image(self, image: np.ndarray) -> np.ndarray:
        """The edited (H, W) or (H, W, C) image, of the same dtype."""

        def change(window: np.ndarray) -> np.ndarray:
            native = window.dtype in (np.uint8, np.uint16, np.float32, np.float64)
            pixels = np.ascontiguousarray(window.reshape(*self.warp.size, -1), None if native else np.float32)
            out = self._painted(pixels)
            if self._others:
                kept = self._kept[..., None]
                out = np.where(kept == 1, pixels, out + kept * (pixels - out.astype(np.float32)))
            return out.reshape(window.shape)

        return self._replaced(image, change)

    def mask(self, mask: np.ndarray) -> np.ndarray:
        """The warped mask, of any dtype, with no new values."""

        def change(window: np.ndarray) -> np.ndarray:
            closed = window.copy() if self._lids else window
            for lid in self._lids:
                lid.relabel(closed)
            out = self.warp.labels(closed)
            if self._others:
                out[self._kept > 0.5] = window[self._kept > 0.5]
            return out

        return self._replaced(mask, change) if self.warp.target is not self.face.rest else mask

    def points(self, points: np.ndarray) -> np.ndarray:
        """Where the pixels at any (M, 2) points go."""
        moved = self.warp.move(points)
        if self._others and all(self.warp.size):
            in_window = np.nan_to_num(points - self.warp.corner).round()
            x, y = in_window.clip(0, np.subtract(self.warp.size[::-1], 1)).astype(int).T
            moved = np.where(self._kept[y, x, None] > 0.5, points, moved)
        return moved

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """(M, 4) ``x_min, y_min, x_max, y_max``, moved with what they hold."""
        out, own = np.array(boxes, np.float64), tight_box(self.face.points)
        grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)
        for box in out:
            shared = np.prod(np.maximum(np.minimum(box[2:], own[2:]) - np.maximum(box[:2], own[:2]), 0))
            # The corners of a box around the whole face lie on the background, which does not move.
            if shared > _FACE_IN_BOX * np.prod(own[2:] - own[:2]) and shared > _BOX_ON_FACE * np.prod(
                box[2:] - box[:2]
            ):
                box[:] = carry_box(box, self.face.points, self.landmarks)
            else:
                box[:] = tight_box(self.points(box[:2] + grid * (box[2:] - box[:2])))
        return out


def clear_of(
    others: np.ndarray | None,
    editor: Editor,
    face: PhotoFace,
    edit: Edit,
    shape: tuple[int, ...],
    kind: Callable[..., Retouch] = Retouch,
) -> Retouch | None:
    """The retouch for ``edit``, or for as much of it as keeps clear of the other faces; None if none does."""
    for _ in range(3):
        retouch = kind(editor, face, edit, shape, others)
        if not (min(retouch.warp.size) and retouch.collides):
            return retouch
        edit = edit.halved()
    return None
