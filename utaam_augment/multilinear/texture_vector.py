"""How a shape-free picture becomes a texture vector.

The eye sees detail in brightness alone, so a texture holds luma at full resolution, followed by two
chroma planes and the head's matte at half: 1.75 values for each texel instead of 4.
"""

import cv2
import numpy as np

SIZE_STEP = 32
"""A texture's height is a multiple of this, and its width of a quarter of it."""


def vector_length(size: tuple[int, int]) -> int:
    return size[0] * size[1] * 7 // 4


def _halve(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def pack(rgba: np.ndarray) -> np.ndarray:
    """The uint8 vector of an (H, W, 4) uint8 picture."""
    colour = cv2.cvtColor(np.ascontiguousarray(rgba[..., :3]), cv2.COLOR_RGB2YCrCb)
    coarse = _halve(np.dstack([colour[..., 1:], rgba[..., 3]]))
    return np.concatenate([colour[..., 0].ravel(), coarse.transpose(2, 0, 1).ravel()])


def pack_mask(mask: np.ndarray) -> np.ndarray:
    """An (H, W) weight for each texel, as a float32 weight for each value of a vector."""
    mask = mask.astype(np.float32)
    return np.concatenate([mask.ravel(), np.tile(_halve(mask).ravel(), 3)])


def planes_of(vector: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Views of the (H, W) luma, and of the (3, H / 2, W / 2) red chroma, blue chroma and matte."""
    height, width = size
    return vector[: height * width].reshape(size), vector[height * width :].reshape(
        3, height // 2, width // 2
    )


def unpack(vector: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The (H, W, 4) uint8 RGBA picture of a vector of values from 0 to 255."""
    if vector.dtype != np.uint8:
        vector = np.clip(np.rint(vector), 0, 255).astype(np.uint8)
    luma, coarse = planes_of(vector, size)
    red, blue, matte = (cv2.resize(plane, size[::-1]) for plane in coarse)
    rgba = cv2.cvtColor(cv2.cvtColor(cv2.merge([luma, red, blue]), cv2.COLOR_YCrCb2RGB), cv2.COLOR_RGB2RGBA)
    return cv2.insertChannel(matte, rgba, 3)
