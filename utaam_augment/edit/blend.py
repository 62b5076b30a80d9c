"""Blending a model's texture into a photo."""

import cv2
import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_HUE_SLACK = 0.01
"""A monochrome photo's values stray from its one hue by less than this share."""
_HUE_PROBES = 24


def white_of(image: np.ndarray) -> float:
    """The brightest value of this image's dtype. Floats run to 1, or to 255 if they were never scaled."""
    if image.dtype.kind in "ui":
        return float(np.iinfo(image.dtype).max)
    brightest = float(image.max())
    return max(brightest, 1.0 if brightest <= 2 else 255.0)


def single_hue(photo: np.ndarray) -> np.ndarray | None:
    """Each channel's share of the brightness in a grey or tinted (H, W, C) photo; None for one in colour."""
    if photo.shape[2] < 3:
        return np.ones(1, np.float32)
    step = 1 + min(photo.shape[:2]) // _HUE_PROBES
    pixels = photo[::step, ::step, :3].reshape(-1, 3).astype(np.float32)
    brightness = pixels @ LUMA
    hue = (pixels.sum(axis=0) + 1e-6) / (brightness.sum() + 1e-6)
    return hue if np.abs(pixels - brightness[:, None] * hue).sum() <= _HUE_SLACK * pixels.sum() else None


def blend_matched(photo: np.ndarray, layer: np.ndarray, sigma: float) -> None:
    """Lay the (H, W, 4) uint8 RGBA ``layer`` over an (H, W, C) ``photo`` of any dtype, in place.

    What is coarser than ``sigma`` pixels, the skin's tone and the broad lighting, stays the photo's.
    """
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(layer[..., 3]))
    if not width:
        return
    white, box = white_of(photo), np.s_[top : top + height, left : left + width]
    colour = cv2.cvtColor(
        layer[box], cv2.COLOR_RGBA2RGB if single_hue(photo) is None else cv2.COLOR_RGBA2GRAY
    )
    colour, alpha = np.atleast_3d(colour).astype(np.float32), layer[box][..., 3:] / np.float32(255)
    under = photo[box][..., : 3 if photo.shape[2] >= 3 else 1]
    gain = _smooth(under * alpha, sigma) / np.maximum(_smooth(colour * alpha, sigma), 1e-6)
    under[:] = under + alpha * (np.minimum(colour * gain, white) - under)


def _smooth(image: np.ndarray, sigma: float) -> np.ndarray:
    shrink = min(1.0, 2 / sigma)
    size = max(round(image.shape[1] * shrink), 1), max(round(image.shape[0] * shrink), 1)
    small = cv2.resize(image.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(small, (0, 0), sigma * shrink)
    return cv2.resize(blurred, image.shape[1::-1]).reshape(image.shape)
