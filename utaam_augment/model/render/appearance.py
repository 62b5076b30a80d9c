"""The shape-free picture of a face, from its texture weights."""

from functools import cached_property

import cv2
import numpy as np

from ...support.compiled import kernel
from ..multilinear.model import MultilinearModel
from ..multilinear.modes import touched_cells
from ..multilinear.regions import inner_face
from ..multilinear.texture_vector import pack_mask, planes_of, unpack
from ..multilinear.weights import FaceWeights

_NO_CHROMA = 128
_VIEW_FADE = 0.2
"""A view's ears and hair start to fade in when its weight is this close to the largest: about 4 degrees."""


class Appearance:
    """Makes the shape-free pictures of one model's faces.

    People and views are aligned only inside the landmarks, so eq. 15 is used only there. Blended ears, hair
    and neck would come out double, so they are taken from the person and the view with the largest weights,
    and tinted to match the face.
    """

    def __init__(self, model: MultilinearModel) -> None:
        self.model = model
        self.face_mask = inner_face(model.mesh)
        self._mask = pack_mask(self.face_mask)

    def prepare(self) -> None:
        """Unpack the tensors now, so that workers forked later share them."""
        _ = self._skin, self.model.shape.slices

    @property
    def _slices(self) -> np.ndarray:
        return self.model.texture.slices.reshape(-1, len(self._mask))

    @cached_property
    def _skin(self) -> np.ndarray:
        """(slices, 3): the mean luma and chroma of each slice's face."""
        masks = self._colour_planes((self._mask > 0.5).astype(np.uint8))
        means = np.empty((len(self._slices), 3))
        for mean, vector in zip(means, self._slices, strict=True):
            pairs = zip(self._colour_planes(vector), masks, strict=True)
            mean[:] = [cv2.mean(plane, mask)[0] for plane, mask in pairs]
        return means

    def _colour_planes(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        luma, coarse = planes_of(vector, self.model.mesh.size)
        return luma, coarse[0], coarse[1]

    def picture(self, face: FaceWeights) -> np.ndarray:
        """Make the (H, W, 4) uint8 RGBA texture of a face, before any mirroring."""
        model = self.model
        pose = model.texture.views.weights(-face.yaw if face.mirrored else face.yaw, face.pitch)
        light, gain = model.lights.split(face.illumination)
        expression = np.bincount(model.expression_textures, face.expression, model.texture.states[3])
        # A shape can go past a photographed expression, but a texture would show the other one in negative.
        expression[expression < 1e-9] = 0
        weights = face.texture_identity, pose, light, expression / expression.sum()
        blend = model.texture.instance(*weights)
        cells, shares = touched_cells(*weights)
        skin = shares @ self._skin[cells]

        # Halfway between two views, their surroundings fade into each other.
        pose = np.maximum(pose - pose.max() + _VIEW_FADE, 0)
        person, light, expression = map(_only_largest, (face.texture_identity, light, expression))
        around, fades = touched_cells(person, pose / pose.sum(), light, expression)
        out = self._slices[around[0]].copy()
        if len(around) > 1:
            out[:] = fades @ self._slices[around] + 0.5
            mattes = [planes_of(self._slices[cell], model.mesh.size)[1][2] for cell in around]
            planes_of(out, model.mesh.size)[1][2] = _morphed(mattes, fades)
        own_skin = fades @ self._skin[around]

        luma, red, blue = zip(*map(self._colour_planes, (out, blend, self._mask)), strict=True)
        _finish_plane(*luma, skin[0] / max(own_skin[0], 1), 0.0, cv2.resize(gain, model.mesh.size[::-1]), 0)
        _finish_plane(*red, 1.0, skin[1] - own_skin[1], gain, _NO_CHROMA)
        _finish_plane(*blue, 1.0, skin[2] - own_skin[2], gain, _NO_CHROMA)
        return unpack(out, model.mesh.size)


def _only_largest(weights: np.ndarray) -> np.ndarray:
    return np.arange(len(weights)) == weights.argmax()


def _morphed(mattes: list[np.ndarray], shares: np.ndarray) -> np.ndarray:
    """Make a matte whose edge lies between those of ``mattes``. A plain blend would show both as ghosts."""
    depth = np.zeros(mattes[0].shape, np.float32)
    for matte, share in zip(mattes, shares, strict=True):
        inside = (matte > 127).view(np.uint8)
        inward = cv2.distanceTransform(inside, cv2.DIST_L2, 3)
        outward = cv2.distanceTransform(1 - inside, cv2.DIST_L2, 3)
        depth += share * (inward - outward)
    return np.clip(128 + 100 * depth, np.min(mattes, axis=0), np.max(mattes, axis=0))


@kernel(fastmath=True)
def _finish_plane(
    out: np.ndarray,
    face: np.ndarray,
    mask: np.ndarray,
    scale: float,
    shift: float,
    gain: np.ndarray,
    zero: int,
) -> None:
    """Tint ``out`` by ``scale`` and ``shift``, lay ``face`` over it, and light both by ``gain``."""
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            around = np.float32(scale) * np.float32(out[y, x]) + np.float32(shift)
            value = around + mask[y, x] * (face[y, x] - around)
            lit = (value - np.float32(zero)) * gain[y, x] + np.float32(zero + 0.5)
            out[y, x] = np.int32(min(max(lit, np.float32(0)), np.float32(255)))
