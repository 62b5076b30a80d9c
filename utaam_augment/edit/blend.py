"""Blending a model's texture into a photo."""

import cv2
import numpy as np


def white_of(image: np.ndarray) -> float:
    """The brightest value of this image's dtype. Floats run to 1, or to 255 if they were never scaled."""
    if image.dtype.kind in "ui":
        return float(np.iinfo(image.dtype).max)
    brightest = float(image.max())
    return max(brightest, 1.0 if brightest <= 2 else 255.0)


def blend_matched(photo: np.ndarray, layer: np.ndarray, sigma: float) -> None:
    """Lay the (H, W, 4) uint8 RGBA ``layer`` over an (H, W, C) ``photo`` of any dtype, in place.

    What is coarser than ``sigma`` pixels, the skin's tone and the broad lighting, stays the photo's.
    """
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(layer[..., 3]))
    if not width:
        return
    white, box = white_of(photo), np.s_[top : top + height, left : left + width]
    colour = cv2.cvtColor(layer[box], cv2.COLOR_RGBA2RGB if photo.shape[2] >= 3 else cv2.COLOR_RGBA2GRAY)
    colour, alpha = np.atleast_3d(colour).astype(np.float32), layer[box][..., 3:] / np.float32(255)
    under = photo[box][..., : colour.shape[2]]
    gain = _smooth(under * alpha, sigma) / np.maximum(_smooth(colour * alpha, sigma), 1e-6)
    under[:] = under + alpha * (np.minimum(colour * gain, white) - under)


def _smooth(image: np.ndarray, sigma: float) -> np.ndarray:
    shrink = min(1.0, 2 / sigma)
    size = max(round(image.shape[1] * shrink), 1), max(round(image.shape[0] * shrink), 1)
    small = cv2.resize(image.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(small, (0, 0), sigma * shrink)
    return cv2.resize(blurred, image.shape[1::-1]).reshape(image.shape)
