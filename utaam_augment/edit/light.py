"""Adding one of the model's lights to a face in a photo."""

from functools import cached_property

import cv2
import numpy as np

from ..model.multilinear.regions import spread
from ..model.utaam import UTAAM
from ..support.compiled import kernel
from .colours import white_of
from .warp import FaceWarp


class Relighter:
    def __init__(self, model: UTAAM) -> None:
        self.model = model

    @cached_property
    def _head_share(self) -> np.ndarray:
        """The light's strength over the texture, (H / 2, W / 2): 1 on the face, fading to 0 around it."""
        mesh = self.model.mesh
        values = np.ones((len(mesh.reference), 2))
        # Above the face is hair and below it the neck, but right beside the jaw may be background.
        values[mesh.inner_ring] = 0.1 - 4 * mesh.normals[:, :1] ** 2
        values[mesh.outer_ring] = -4
        share = np.clip(spread(mesh, values)[..., 0], 0, 1)
        return cv2.resize(share, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    def __call__(self, out: np.ndarray, warp: FaceWarp, illumination: np.ndarray) -> None:
        """Relight the warped (H, W, C) window ``out`` in place. ``illumination`` mixes the model's lights."""
        change = (self.model.lights.gain(illumination) - 1) * self._head_share
        texels = (self.model.mesh.reference - 0.5) / 2
        places = warp.spread(texels[warp.layers.origin])
        rounding = 0.0 if out.dtype.kind == "f" else 0.5
        _scale(out, cv2.remap(change, places, None, cv2.INTER_LINEAR), white_of(out), rounding)


@kernel(fastmath=True)
def _scale(image: np.ndarray, change: np.ndarray, white: float, rounding: float) -> None:
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if change[y, x] != 0:
                for c in range(min(image.shape[2], 3)):
                    image[y, x, c] = min(image[y, x, c] * (1 + change[y, x]) + rounding, white)
