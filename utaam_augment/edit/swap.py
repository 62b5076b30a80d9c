"""Replacing the face in a photo with a virtual person's."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..geometry.similarity import transform_points
from ..multilinear.weights import FaceWeights
from ..pose.labelling import offset_at
from ..sample import on_image
from .blend import blend_matched
from .photo import Edit, PhotoFace, Posed
from .retouch import Retouch


class Swap(Retouch):
    """Warps the photo's head to the virtual person's shape and pose, then blends their face over it.

    Since the old face lies exactly under the new one, no second outline shows.
    """

    def __init__(
        self,
        face: PhotoFace,
        edit: Edit,
        shape: tuple[int, ...],
        others: np.ndarray | None = None,
        *,
        person: FaceWeights,
    ) -> None:
        yaw, pitch = face.angles(edit)
        self._person = replace(person, yaw=yaw, pitch=pitch, mirrored=False)
        self._head = face.model.renderer.head(self._person)
        super().__init__(face, edit, shape, others)

    def _target(self) -> Posed:
        return Posed(self._head.vertices, self.face.posed(self.edit).hidden, self._person.yaw)

    @cached_property
    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        face, head, mixes = self.face, self._head, self.face.fitter.points
        labels = mixes.weights @ head.points
        if face.offset is not None:
            labels += offset_at(face.offset, self._person.yaw)
        points, visible = transform_points(face.fit.placement, labels), mixes.shares @ head.visible >= 0.5
        if not mixes.known.all():
            points[~mixes.known], visible[~mixes.known] = (part[~mixes.known] for part in self.warp.landmarks)
        points[~face.labelled] = face.points[~face.labelled]
        return points, visible & on_image(points, self.warp.shape)

    def _painted(self, window: np.ndarray) -> np.ndarray:
        out, placement = super()._painted(window), self.face.fit.placement.copy()
        placement[:, 2] -= self.warp.corner
        layer, _ = self.face.model.renderer.layer(
            self._person, self._head, placement, self.warp.size, face_only=True
        )
        blend_matched(out, layer, 0.3 * self.face.unit)
        return out
