"""Making a drawn occluder look as if the photo's own camera had taken it, in the photo's own light."""

import cv2
import numpy as np

from ...support.compiled import kernel
from ..colours import colour_match, is_monochrome

_PROBES = 16
_SHADOW_DEPTH, _SHADOW_BLUR, _SHADOW_DROP = 0.4, 0.11, 0.1
"""The share of the light that a shadow takes, and its softness and offset in the model's unit."""
_GAIN_RANGE = (0.45, 1.3)
_SHARPNESS_PATCH = 48
_BLUR_RANGE = (0.45, 3.0)
_WHITE_OVER_SKIN = (1.15, 2.6)
"""White is at least and at most this much brighter than a face in the same light."""
_USUAL_SKIN = np.array([1.2, 0.93, 0.8], np.float32)


def daylight_match(photo: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """Find the (3, 3) matrix from RGB colours in plain daylight, with white at 255, to those of a photo.

    Skin alone cannot tell a dark person from a dim room, so the exposure comes from the photo's highlights.
    """
    step = 1 + min(photo.shape[:2]) // _PROBES
    levels = np.sort(photo[::step, ::step, :3].mean(axis=2), axis=None)
    brightness = float(skin.mean()) + 1e-6
    white = np.clip(levels[int(0.97 * len(levels))] / brightness, *_WHITE_OVER_SKIN)
    return colour_match(255 * _USUAL_SKIN / white, skin, is_monochrome(photo))


def blur_of(photo: np.ndarray, centre: np.ndarray) -> float:
    """Estimate the photo's blur around ``centre``, in pixels. A blurred edge bends only gently."""
    patch = photo[
        tuple(slice(max(int(c) - _SHARPNESS_PATCH, 0), int(c) + _SHARPNESS_PATCH) for c in centre[::-1])
    ]
    if min(patch.shape[:2]) < 3:
        return _BLUR_RANGE[0]
    grey = patch[..., patch.shape[2] // 2].astype(np.float32)
    slopes = grey[1:] - grey[:-1]
    ratio = cv2.norm(slopes) / (cv2.norm(slopes[1:] - slopes[:-1]) + 1e-6)
    return float(np.clip(0.9 * ratio - 0.35, *_BLUR_RANGE))


def light_slope(photo: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Fit ``gain = a x + b y + c`` to the brightness of a face with these (N, 2) points, 1 on average."""
    centre = points.mean(axis=0)
    places = (centre + 0.7 * (points - centre)).clip(0, np.subtract(photo.shape[1::-1], 1))
    x, y = places.astype(np.intp).T
    brightness = photo[y, x, :3].sum(axis=1, dtype=np.float64) + 1e-6
    # Brows and lips would tilt a fit from top to bottom, so only the light's side is measured.
    offsets = x - x.mean()
    slope = offsets @ brightness / (brightness.mean() * (offsets @ offsets + 1))
    return np.array([slope, 0, 1 - slope * x.mean()], np.float32)


def light_and_shadow(layer: np.ndarray, slope: np.ndarray, unit: float) -> None:
    """Shade an RGBA ``layer`` by a `light_slope`, and add the shadow that it casts, in place."""
    height, width = layer.shape[:2]
    shrink = max(_SHADOW_BLUR * unit / 1.2, 1.0)
    coarse = cv2.resize(layer, (max(round(width / shrink), 1), max(round(height / shrink), 1)))[..., 3]
    shadow = cv2.resize(cv2.GaussianBlur(coarse, (5, 5), 1.2), (width, height))
    _shade(layer, shadow, int(_SHADOW_DROP * unit), slope)


@kernel(fastmath=True)
def _shade(layer: np.ndarray, shadow: np.ndarray, drop: int, slope: np.ndarray) -> None:
    for y in range(layer.shape[0]):
        for x in range(layer.shape[1]):
            alpha = np.float32(layer[y, x, 3])
            darkness = np.float32(_SHADOW_DEPTH / 255) * np.float32(shadow[max(y - drop, 0), x])
            # The shadow is a black layer under the occluder.
            together = alpha + (np.float32(255) - alpha) * darkness
            if together >= 1:
                gain = min(max(slope[0] * x + slope[1] * y + slope[2], _GAIN_RANGE[0]), _GAIN_RANGE[1])
                for c in range(3):
                    layer[y, x, c] = min(layer[y, x, c] * gain * alpha / together, 255)
                layer[y, x, 3] = together
