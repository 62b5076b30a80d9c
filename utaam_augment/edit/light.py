"""Adding one of the model's lights to a face in a photo."""

import cv2
import numpy as np
from numba import njit

from ..geometry.warp import pixel_map, planes
from ..model.utaam import UTAAM
from ..multilinear.regions import spread
from .warp import FaceWarp


def white_of(image: np.ndarray) -> float:
    """The brightest value of this image's dtype. Floats run to 1, or to 255 if they were never scaled."""
    if image.dtype.kind in "ui":
        return float(np.iinfo(image.dtype).max)
    brightest = float(image.max())
    return max(brightest, 1.0 if brightest <= 2 else 255.0)


def _head_share(model: UTAAM) -> np.ndarray:
    """(H / 2, W / 2): 1 on the face, fading to 0 around it."""
    if "head_share" not in model.derived:
        values = np.ones((len(model.mesh.reference), 2))
        # Above the face is hair and below it the neck, but right beside the jaw may be background.
        values[model.mesh.inner_ring] = 0.1 - 4 * model.mesh.normals[:, :1] ** 2
        values[model.mesh.outer_ring] = -4
        share = np.clip(spread(model.mesh, values)[..., 0], 0, 1)
        model.derived["head_share"] = cv2.resize(share, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return model.derived["head_share"]


def relight(out: np.ndarray, warp: FaceWarp, illumination: np.ndarray) -> None:
    """Multiply the warped (H, W, C) window ``out``, in place, by the light with these mixture weights."""
    model = warp.face.model
    change = (model.renderer.appearance.light_gain(illumination) - 1) * _head_share(model)
    texels = (model.mesh.reference[warp.layers.origin] - 0.5) / 2
    where = pixel_map(warp.index, planes(warp.after, texels, warp.layers.triangles), False)
    _scale(
        out, cv2.remap(change, where, None, cv2.INTER_LINEAR), white_of(out), 0.5 * (out.dtype.kind != "f")
    )


@njit(cache=True, fastmath=True)
def _scale(image: np.ndarray, change: np.ndarray, white: float, rounding: float) -> None:
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if change[y, x] != 0:
                for c in range(min(image.shape[2], 3)):
                    image[y, x, c] = min(image[y, x, c] * (1 + change[y, x]) + rounding, white)
