"""Convert the images that users give: arrays, PIL images and tensors of any bit depth."""

from typing import Any

import numpy as np

_OVERSHOOT = 0.1
"""How far below zero resampling can take a pixel, as a fraction of the brightest. Normalising goes lower."""
_MAX_UNIT = 2
"""The largest value, with overshoot, in a float image that runs from 0 to 1."""
_MAX_DEVIATIONS = 4
"""A bound on the values in an image that was divided by its standard deviation."""


def on_image(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return which of the (N, 2) points lie on an image of this shape. NaN points do not."""
    x, y = points[:, 0], points[:, 1]
    return (np.minimum(x, y) >= -0.5) & (x < shape[1] - 0.5) & (y < shape[0] - 0.5)


def as_array(image: Any) -> np.ndarray:
    """Convert an array, a PIL image or a torch tensor to (H, W) or (H, W, C), without rescaling values."""
    if isinstance(image, np.ndarray):
        return image
    if hasattr(image, "detach"):
        image = image.detach().cpu().numpy()
        channels_first = image.ndim == 3 and image.shape[0] in (1, 3, 4) and image.shape[2] > 4
        return np.ascontiguousarray(image.transpose(1, 2, 0)) if channels_first else image
    if hasattr(image, "convert") and image.mode not in ("L", "RGB", "I;16"):
        image = image.convert("RGB")
    return np.array(image)


def check_not_normalised(image: np.ndarray) -> None:
    """Refuse an image whose mean was subtracted, since its colours cannot be recovered."""
    if image.dtype.kind in "fi" and image.size:
        low, high = float(image.min()), float(image.max())
        fractional = _MAX_UNIT < high < _MAX_DEVIATIONS and image.dtype.kind == "f" and (image % 1).any()
        if low < -_OVERSHOOT * max(high, 1) or fractional:
            raise ValueError(
                f"the image runs from {low:.3g} to {high:.3g}, so it has been normalised: give pixels from "
                "0 to 255 or from 0 to 1, and normalise after augmenting"
            )


def depth_of(image: np.ndarray) -> int:
    """Return how many bits a uint16 image uses: 8, 10, 12, 14 or 16. Infrared cameras use 10 to 14."""
    bits = int(image.max(initial=0)).bit_length()
    return max(bits + bits % 2, 8)


def eight_bit(image: np.ndarray, bits: int | None = None) -> np.ndarray:
    """Scale a uint16 image to uint8, taking it to use ``bits`` bits, or more if its values need them."""
    depth = max(bits or 0, depth_of(image))
    return (image >> (depth - 8)).astype(np.uint8)


def as_rgb(image: Any) -> np.ndarray:
    """Convert a grey, RGB or RGBA image to (H, W, 3) uint8. Floats run from 0 to 1, as in albumentations."""
    image = as_array(image)
    if image.ndim == 2:
        image = image[..., None]
    if image.ndim != 3 or image.shape[2] > 4 or not image.size:
        raise ValueError(f"an image must be (H, W) or (H, W, 1 to 4 channels), not {image.shape}")
    if image.dtype == np.uint16:
        image = eight_bit(image)
    elif image.dtype != np.uint8:
        check_not_normalised(image)
        # A float image that goes well past 1 was converted from bytes without being scaled.
        scale = 255 if image.dtype.kind == "f" and image.max() <= _MAX_UNIT else 1
        image = np.clip(np.rint(image * scale), 0, 255).astype(np.uint8)
    return np.ascontiguousarray(image[..., :3] if image.shape[2] >= 3 else image[..., [0, 0, 0]])
