"""Replacing the face in a photo with a virtual person's."""

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from ..geometry.similarity import transform_points
from ..model.weights import FaceWeights
from ..sample import on_image
from .labelling import offset_at
from .light import white_of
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
        offset: np.ndarray | None = None,
    ) -> None:
        yaw, pitch = face.angles(edit)
        self._person, self._offset = replace(person, yaw=yaw, pitch=pitch, mirrored=False), offset
        self._head = face.model.renderer.head(self._person)
        super().__init__(face, edit, shape, others)

    def _target(self) -> Posed:
        return Posed(self._head.vertices, self.face.posed(self.edit).hidden, self._person.yaw)

    @cached_property
    def landmarks(self) -> tuple[np.ndarray, np.ndarray]:
        face, head, mixes = self.face, self._head, self.face.fitter.points
        labels = mixes.weights @ head.points
        if self._offset is not None:
            labels += offset_at(self._offset, self._person.yaw)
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
        inside = (layer[..., 3] > 128).view(np.uint8)
        if not inside.any():
            return out
        left, top, width, height = cv2.boundingRect(np.ascontiguousarray(layer[..., 3]))
        box = np.s_[top : top + height, left : left + width]
        virtual = cv2.cvtColor(layer[box], cv2.COLOR_RGBA2RGB if out.shape[2] >= 3 else cv2.COLOR_RGBA2GRAY)
        virtual, alpha = np.atleast_3d(virtual).astype(np.float32), layer[box][..., 3:] / np.float32(255)
        photo = out[box][..., : virtual.shape[2]]
        # The ratio of the two faces' smooth parts carries over the photo's skin tone and broad lighting.
        sigma = 0.3 * self.face.unit
        gain = _smooth(photo * alpha, sigma) / np.maximum(_smooth(virtual * alpha, sigma), 1e-6)
        photo[:] = photo + alpha * (np.minimum(virtual * gain, white_of(window)) - photo)
        return out


def _smooth(image: np.ndarray, sigma: float) -> np.ndarray:
    shrink = min(1.0, 2 / sigma)
    size = max(round(image.shape[1] * shrink), 1), max(round(image.shape[0] * shrink), 1)
    small = cv2.resize(image.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma * shrink), image.shape[1::-1]).reshape(
        image.shape
    )
