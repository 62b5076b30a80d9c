"""Replacing the face in a photo with a virtual person's."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..geometry.similarity import transform_points
from ..model.multilinear.weights import FaceWeights
from ..pose.annotation_bias import offset_at
from ..sample.images import on_image
from .colours import blend_matched
from .editor import Editor
from .fitted_face import Edit, PhotoFace, Posed
from .retouch import Retouch

_LENT_DETAIL = 0.3
"""The virtual face gives the detail finer than this, in model units. The photo gives the rest."""


class Swap(Retouch):
    """Warps the photo's head to the virtual person's shape and pose, then blends their face over it.

    Since the old face lies exactly under the new one, no second outline shows.
    """

    virtual = True

    def __init__(self, person: FaceWeights, editor: Editor, face: PhotoFace, edit: Edit, *rest: Any) -> None:
        yaw, pitch = face.angles(edit)
        self._person = replace(person, yaw=yaw, pitch=pitch, mirrored=False)
        self._head = face.model.renderer.head(self._person, face.fitter.points.projected)
        super().__init__(editor, face, edit, *rest)

    def _target(self) -> Posed:
        vertices = self._head.vertices.copy()
        vertices[:, :2] += self.face.model.anatomy.jaw_shifts(self._person.yaw)
        return replace(self.face.posed(self.edit), vertices=vertices, yaw=self._person.yaw)

    @property
    def landmarks(self) -> np.ndarray:
        mixes = self.face.fitter.points
        labels = mixes.weights @ self._head.points
        if self.face.offset is not None:
            labels += offset_at(self.face.offset, self._person.yaw)
        points = transform_points(self.warp.placement, labels)
        drawn = mixes.known & self.face.labelled
        return points if drawn.all() else np.where(drawn[:, None], points, self.warp.landmarks)

    @property
    def visible(self) -> np.ndarray:
        mixes = self.face.fitter.points
        shown = np.where(mixes.known, mixes.shares @ self._head.visible >= 0.5, self.warp.visible)
        return shown & on_image(self.landmarks, self.warp.shape)

    def _retouched(self, window: np.ndarray) -> np.ndarray:
        out = super()._retouched(window)
        placement = self.warp.placement.copy()
        placement[:, 2] -= self.warp.corner
        renderer = self.face.model.renderer
        layer, _ = renderer.layer(self._person, self._head, placement, self.warp.size, face_only=True)
        blend_matched(out, layer, _LENT_DETAIL * self.face.unit)
        return out
