"""Measuring a photo's colours, and matching painted or borrowed pixels to them."""

import cv2
import numpy as np

from ..sample.images import on_image
from ..support.compiled import kernel

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_HUE_SLACK = 0.01
"""A photo is monochrome if its pixels differ from a single hue by less than this share of their values."""
_HUE_PROBES = 24
"""About this many pixels along the photo's shorter side are sampled for that test."""
_SKIN_PROBES = np.array([0.3, 0.5, 0.7])[:, None, None]
"""Skin is read at these shares of the way from the face's centre to each of its points."""
_NATIVE_DTYPES = (np.uint8, np.uint16, np.float32, np.float64)


def white_of(image: np.ndarray) -> float:
    """Return the value of white in this image: the dtype's maximum, or for floats at least 1 or 255."""
    if image.dtype.kind in "ui":
        return float(np.iinfo(image.dtype).max)
    brightest = float(image.max())
    return max(brightest, 1.0 if brightest <= 2 else 255.0)


def paintable(image: np.ndarray) -> np.ndarray:
    """Convert an (H, W) or (H, W, C) image to a contiguous (H, W, C) array that OpenCV can resample."""
    dtype = None if image.dtype in _NATIVE_DTYPES else np.float32
    return np.ascontiguousarray(image.reshape(*image.shape[:2], -1), dtype)


def is_monochrome(photo: np.ndarray) -> bool:
    """Return whether an (H, W, C) photo is grey, or tinted in one hue."""
    if photo.shape[2] < 3:
        return True
    step = 1 + min(photo.shape[:2]) // _HUE_PROBES
    pixels = photo[::step, ::step, :3].reshape(-1, 3).astype(np.float32)
    brightness = pixels.sum(axis=1, keepdims=True)
    hue = (pixels.sum(axis=0) + 1e-6) / (brightness.sum() + 1e-6)
    return bool(np.abs(pixels - brightness * hue).sum() <= _HUE_SLACK * pixels.sum())


def skin_colour(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Measure the (3,) median colour of the face that has these (N, 2) points in an (H, W, C) image."""
    points = points[np.isfinite(points[:, 0] + points[:, 1])]
    centre = points.mean(axis=0)
    return colour_at(image, centre + _SKIN_PROBES * (points - centre))


def colour_at(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Measure the (3,) median colour at those (..., 2) places that lie on an image."""
    places = places.reshape(-1, 2)
    shown = on_image(places, image.shape)
    places = places[shown] if shown.any() else places.clip(0, np.subtract(image.shape[1::-1], 1))
    x, y = (places + 0.5).astype(np.intp).T
    pixels = np.sort(image[y, x], axis=0)
    channels = [0, 1, 2] if image.shape[2] >= 3 else [0, 0, 0]
    return pixels[len(pixels) // 2, channels].astype(np.float32)


def is_bgr(skin: np.ndarray) -> bool:
    """Return whether a skin colour is in OpenCV's BGR order. Skin of any tone is more red than blue."""
    return bool(skin[0] < skin[2])


def colour_match(borrowed_skin: np.ndarray, photo_skin: np.ndarray, monochrome: bool) -> np.ndarray:
    """Find the (3, 3) colour matrix that maps the skin of a borrowed picture to the skin of a photo.

    It transfers the photo's exposure, colour cast and channel order. A monochrome photo keeps its hue.
    """
    borrowed_skin = np.maximum(borrowed_skin, 1e-3 * borrowed_skin.max() + 1e-6)
    if monochrome:
        return np.outer(photo_skin, LUMA / (borrowed_skin @ LUMA)).astype(np.float32)
    order = np.eye(3) if is_bgr(borrowed_skin) == is_bgr(photo_skin) else np.eye(3)[::-1]
    return ((photo_skin / (order @ borrowed_skin))[:, None] * order).astype(np.float32)


@kernel(fastmath=True)
def lay_over(image: np.ndarray, layer: np.ndarray, match: np.ndarray, white: np.float32) -> None:
    """Recolour an (H, W, 4) uint8 RGBA ``layer`` by a `colour_match` and lay it over the image, in place."""
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            if layer[y, x, 3]:
                alpha = np.float32(layer[y, x, 3]) * np.float32(1 / 255)
                red = np.float32(layer[y, x, 0])
                green = np.float32(layer[y, x, 1])
                blue = np.float32(layer[y, x, 2])
                for c in range(3 if image.shape[2] >= 3 else 1):
                    value = min(match[c, 0] * red + match[c, 1] * green + match[c, 2] * blue, white)
                    image[y, x, c] = np.float32(image[y, x, c]) + alpha * (value - np.float32(image[y, x, c]))


def blend_matched(photo: np.ndarray, layer: np.ndarray, sigma: float) -> None:
    """Lay the (H, W, 4) uint8 RGBA ``layer`` over an (H, W, C) ``photo`` of any dtype, in place.

    The layer gives only detail finer than ``sigma`` pixels. The photo keeps its skin tone and broad lighting.
    """
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(layer[..., 3]))
    if not width:
        return
    box = np.s_[top : top + height, left : left + width]
    alpha = layer[box][..., 3:] / np.float32(255)
    under = photo[box][..., : 3 if photo.shape[2] >= 3 else 1]
    broad = _smooth(under * alpha, sigma)
    if is_monochrome(photo):
        conversion = cv2.COLOR_RGBA2GRAY
    else:
        conversion = cv2.COLOR_RGBA2BGR if is_bgr(np.array(cv2.mean(broad))) else cv2.COLOR_RGBA2RGB
    colour = np.atleast_3d(cv2.cvtColor(layer[box], conversion)).astype(np.float32)
    gain = broad / np.maximum(_smooth(colour * alpha, sigma), 1e-6)
    under[:] = under + alpha * (np.minimum(colour * gain, white_of(photo)) - under)


def _smooth(image: np.ndarray, sigma: float) -> np.ndarray:
    """Approximate a wide Gaussian blur cheaply, by blurring a shrunken copy."""
    shrink = min(1.0, 2 / sigma)
    size = max(round(image.shape[1] * shrink), 1), max(round(image.shape[0] * shrink), 1)
    small = cv2.resize(image.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(small, (0, 0), sigma * shrink)
    return cv2.resize(blurred, image.shape[1::-1]).reshape(image.shape)
