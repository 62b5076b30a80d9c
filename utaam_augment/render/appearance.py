"""The shape-free picture of a face, from its texture weights."""

from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numba import njit

from ..multilinear.regions import inner_face
from ..multilinear.texture_vector import pack_mask, planes_of, unpack
from ..multilinear.weights import FaceWeights

if TYPE_CHECKING:
    from ..model.utaam import UTAAM


class Appearance:
    """Blends a model's texture slices.

    Only the landmarks line people and views up, so eq. 15 holds inside them. Ears, hair and neck would
    come out double: they are those of the heaviest slice alone, tinted to match.
    """

    def __init__(self, model: "UTAAM") -> None:
        self.model = model
        self.face_mask = inner_face(model.mesh)
        self._mask = pack_mask(self.face_mask)
        self._runs = np.flatnonzero(np.diff(self._mask > 0, prepend=False, append=False)).reshape(-1, 2)

    def prepare(self) -> None:
        """Unpack the textures now, so that workers forked later share them."""
        _ = self._skin

    @cached_property
    def slices(self) -> np.ndarray:
        return self.model.texture.slices.reshape(-1, len(self._mask))

    @cached_property
    def _skin(self) -> np.ndarray:
        """(slices, 3): the mean luma and chroma of each slice's face."""
        size = self.model.mesh.size
        fine, coarse = planes_of(self._mask, size)
        inside = (fine > 0.5).astype(np.uint8), *[(coarse[0] > 0.5).astype(np.uint8)] * 2
        means = []
        for vector in self.slices:
            luma, (red, blue, _) = planes_of(vector, size)
            means.append(
                [cv2.mean(plane, mask)[0] for plane, mask in zip((luma, red, blue), inside, strict=True)]
            )
        return np.array(means)

    @cached_property
    def light_gains(self) -> np.ndarray:
        """(L, H / 2, W / 2): what each light does to a face that is lit by the first, or by their mean."""
        model = self.model
        if model.shading is not None:
            return model.shading
        front = int(np.argmin(np.abs(model.texture.views.angles).sum(axis=1)))
        means = model.texture.slices[:, front, :, 0].mean(axis=0, dtype=np.float32)
        lumas = np.stack([cv2.pyrDown(planes_of(mean, model.mesh.size)[0]) for mean in means]) + 4
        return lumas / lumas.mean(axis=0)

    def light_gain(self, illumination: np.ndarray) -> np.ndarray:
        """(H / 2, W / 2) float32 for mixture weights over the lights."""
        used = np.flatnonzero(illumination)
        gains = self.light_gains[used]
        return (illumination[used].astype(np.float32) @ gains.reshape(len(used), -1)).reshape(gains.shape[1:])

    def picture(self, face: FaceWeights) -> np.ndarray:
        """(H, W, 4) uint8 RGBA, before any mirroring."""
        model, size = self.model, self.model.mesh.size
        shaded = model.shading is not None
        # A shape can go past a photographed expression, but a texture would show the other one in negative.
        expression = (
            np.bincount(model.expression_textures, face.expression, model.texture.states[3]).round(9).clip(0)
        )
        rows, shares = model.texture.terms(
            face.texture_identity,
            model.texture.views.weights(-face.yaw if face.mirrored else face.yaw, face.pitch),
            np.ones(1) if shaded else face.illumination,
            expression / expression.sum(),
        )
        heaviest = rows[np.argmax(shares)]
        skin, own = shares @ self._skin[rows], self._skin[heaviest]
        tint = np.array([skin[0] / max(own[0], 1), *(skin[1:] - own[1:])], np.float32)
        gain = (
            self.light_gain(face.illumination)
            if shaded
            else np.ones((size[0] // 2, size[1] // 2), np.float32)
        )
        gains = cv2.resize(gain, size[::-1]).ravel(), gain.ravel()
        return unpack(_blend(self.slices, rows, shares, heaviest, tint, self._mask, self._runs, *gains), size)


@njit(cache=True, fastmath=True)
def _blend(
    slices: np.ndarray,
    rows: np.ndarray,
    shares: np.ndarray,
    heaviest: int,
    tint: np.ndarray,
    mask: np.ndarray,
    runs: np.ndarray,
    fine_gain: np.ndarray,
    coarse_gain: np.ndarray,
) -> np.ndarray:
    n_luma, n_chroma = len(fine_gain), len(coarse_gain)
    zero, half, one, grey, white = (
        np.float32(0),
        np.float32(0.5),
        np.float32(1),
        np.float32(128),
        np.float32(255),
    )
    values = np.empty(n_luma + 2 * n_chroma, np.float32)
    out = slices[heaviest].copy()
    for i in range(n_luma):
        values[i] = tint[0] * np.float32(out[i])
    for plane in range(2):
        part, base = values[n_luma + plane * n_chroma :], out[n_luma + plane * n_chroma :]
        for i in range(n_chroma):
            part[i] = tint[plane + 1] + np.float32(base[i])
    for r in range(len(runs)):
        start, stop = runs[r, 0], min(runs[r, 1], len(values))
        part, inside = values[start:stop], mask[start:stop]
        for i in range(len(part)):
            part[i] *= one - inside[i]
        for k in range(len(rows)):
            source, share = slices[rows[k], start:stop], shares[k]
            for i in range(len(part)):
                part[i] += share * inside[i] * np.float32(source[i])
    for i in range(n_luma):
        out[i] = np.int32(min(max(values[i] * fine_gain[i] + half, zero), white))
    for plane in range(2):
        part, base = values[n_luma + plane * n_chroma :], out[n_luma + plane * n_chroma :]
        for i in range(n_chroma):
            base[i] = np.int32(min(max((part[i] - grey) * coarse_gain[i] + grey + half, zero), white))
    return out
