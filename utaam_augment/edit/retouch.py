"""One edit of one face of a photo, applied alike to images, masks, boxes and points."""

from collections.abc import Callable
from functools import cached_property

import cv2
import numpy as np

from ..geometry.boxes import tight_box
from ..geometry.warp import resample, soften_seams
from ..model.render.lids import Lid, lid_shifts
from ..model.render.mouth import STUDIO_SKIN, bare_lips, paint_mouth
from .change import FaceChange
from .colours import colour_match, is_monochrome, skin_colour
from .editor import Editor
from .fitted_face import Edit, PhotoFace, Posed
from .framing import Framing, on_the_image
from .warp import FaceWarp

_SEAM = 3.5
"""Neighbouring pixels are blended if their sources lie more than this many pixels apart."""
_CLEARANCE = 2.5
"""The margin around a face's points, in pixels, that still belongs to that face."""
_NEIGHBOUR_FADE = 0.3
"""The distance, in model units, over which an edit fades out toward another face."""
_ATTEMPTS = 3


class Retouch(FaceChange):
    """An `Edit` applied to ``face`` in an image of ``shape``.

    ``others`` are the (K, n, 2) points of the photo's other faces, which stay as they are. With a
    ``framing``, the new face is also moved to the place that the framing chooses.
    """

    def __init__(
        self,
        editor: Editor,
        face: PhotoFace,
        edit: Edit,
        shape: tuple[int, ...],
        others: np.ndarray | None = None,
        framing: Framing | None = None,
    ) -> None:
        self.editor = editor
        self.face = face
        self.edit = edit
        self.given = face.points
        self.description = face.describe(edit)
        self.warp = FaceWarp(editor.layers, face, self._target(), shape)
        if framing and (matrix := framing(face.points, self.landmarks, shape)) is not None:
            self.warp.reframe(matrix)
        self.window = self.warp.window
        self._others = [] if others is None else list(filter(self._is_near, others))

    def _target(self) -> Posed:
        return self.face.posed(self.edit)

    @property
    def landmarks(self) -> np.ndarray:
        closing = self.face.closing(self.edit)
        if not closing:
            return self.warp.landmarks
        return self.warp.landmarks + self.face.fitter.points.weights @ lid_shifts(self.warp.after, closing)

    @cached_property
    def _lids(self) -> list[Lid]:
        """The eyelids to paint. They are painted before the warp, so that the nose can then cover them."""
        closing = self.face.closing(self.edit)
        if not closing:
            return []
        eyes = [eye for eye in self.face.model.anatomy.eyes if self.face.rest.hidden[eye].mean() < 0.5]
        return [Lid(self.warp.before[eye], closing, self.warp.size) for eye in eyes]

    @property
    def visible(self) -> np.ndarray:
        return self.warp.visible

    def facing_given(self, before: np.ndarray) -> np.ndarray:
        """Update the flags. A point that an object covered stays hidden; one the head hid is judged again."""
        if self.warp.target is self.face.rest:
            return before
        return self.visible if before.all() else self.visible & (before | self.face.self_occluded)

    def _is_near(self, points: np.ndarray) -> bool:
        box = tight_box(points).reshape(2, 2) - self.warp.corner
        near = (box[1] > -_CLEARANCE).all() and (box[0] < np.add(self.warp.size[::-1], _CLEARANCE)).all()
        return bool(near and np.isfinite(points).all(axis=1).any())

    def _distance(self, faces: list[np.ndarray]) -> np.ndarray:
        """Measure the distance from each pixel of the window to the nearest of the faces' convex hulls."""
        pad = 4
        outside = np.ones(np.add(self.warp.size, 2 * pad), np.uint8)
        for points in faces:
            labelled = points[np.isfinite(points).all(axis=1)]
            corners = np.clip(labelled - self.warp.corner + pad, -30_000, 30_000)
            cv2.fillConvexPoly(outside, cv2.convexHull(np.rint(corners).astype(np.int32)), 0)
        return cv2.distanceTransform(outside, cv2.DIST_L2, 3)[pad:-pad, pad:-pad]

    @cached_property
    def _distances(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's distance to the other faces, and to the edited one."""
        return self._distance(self._others), self._distance([self.landmarks])

    @property
    def collides(self) -> bool:
        """Whether the edited face would touch another."""
        return bool(self._others) and bool((np.add(*self._distances) < 2 * _CLEARANCE).any())

    @cached_property
    def _kept(self) -> np.ndarray:
        """The (H, W) share of each pixel's old value that is kept, to protect the other faces."""
        theirs, ours = (np.maximum(distance - _CLEARANCE, 0) for distance in self._distances)
        fade_width = np.minimum(theirs + ours + 1e-6, _NEIGHBOUR_FADE * self.face.unit)
        return np.clip(1 - theirs / fade_width, 0, 1)

    def _retouched(self, window: np.ndarray) -> np.ndarray:
        warp = self.warp
        face = self.face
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
            if warp.borrowed_side:
                self.editor.add_side(out, window, warp, self.edit.look)
        if self.edit.expression is not None:
            lip_gap = face.model.anatomy.lip_gap
            opened = lip_gap(warp.target.vertices) - lip_gap(face.rest.vertices)
            if opened > 0:
                skin = skin_colour(window, warp.before[: face.model.n_points])
                match = colour_match(STUDIO_SKIN, skin, is_monochrome(window))
                bare = bare_lips(window, warp.before)
                paint_mouth(out, warp.drawn, warp.after, warp.unit, opened, self.edit.look, match, bare)
        if self.edit.illumination is not None:
            self.editor.relight(out, warp, self.edit.illumination)
        return out

    def painted(self, window: np.ndarray) -> np.ndarray:
        out = self._retouched(window)
        if not self._others:
            return out
        kept = self._kept[..., None]
        return np.where(kept == 1, window, out + kept * (window - out.astype(np.float32)))

    def mask(self, mask: np.ndarray) -> np.ndarray:
        def change(window: np.ndarray) -> np.ndarray:
            closed = window.copy() if self._lids else window
            for lid in self._lids:
                lid.relabel(closed)
            out = self.warp.labels(closed)
            if self._others:
                out[self._kept > 0.5] = window[self._kept > 0.5]
            return out

        return self.replaced(mask, change) if self.warp.target is not self.face.rest else mask

    def points(self, points: np.ndarray) -> np.ndarray:
        moved = self.warp.move(points)
        if self._others and all(self.warp.size):
            in_window = np.nan_to_num(points - self.warp.corner).round()
            x, y = in_window.clip(0, np.subtract(self.warp.size[::-1], 1)).astype(int).T
            moved = np.where(self._kept[y, x, None] > 0.5, points, moved)
        return moved

    def depths(self, given: np.ndarray) -> np.ndarray:
        depths = self.face.depths(given, self.warp.target)
        moved = self.face.labelled & np.isfinite(depths)
        if self.warp.unit == self.face.unit or not moved.any():
            return depths
        middle = depths[moved].mean()
        return np.where(moved, middle + (depths - middle) * (self.warp.unit / self.face.unit), depths)


def clear_of(
    others: np.ndarray | None,
    editor: Editor,
    face: PhotoFace,
    edit: Edit,
    shape: tuple[int, ...],
    kind: Callable[..., Retouch] = Retouch,
    framing: Framing = on_the_image,
) -> Retouch | None:
    """Make the retouch for ``edit``, halving the edit until the face keeps clear of the ``others``.

    Return None if it still touches one of them after a few attempts.
    """
    for _ in range(_ATTEMPTS):
        retouch = kind(editor, face, edit, shape, others, framing)
        if 0 in retouch.warp.size or not retouch.collides:
            return retouch
        edit = edit.halved()
    return None
