"""How a shape-free picture becomes a texture vector.

The eye sees detail in brightness alone, so a texture holds luma at full resolution, followed by two
chroma planes and the head's matte at half: 1.75 values for each texel instead of 4.
"""

import cv2
import numpy as np

from ...support.compiled import kernel

SIZE_STEP = 32
"""A texture's height must be a multiple of this, and its width a multiple of 8."""


def vector_length(size: tuple[int, int]) -> int:
    return size[0] * size[1] * 7 // 4


def _halve(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def pack(rgba: np.ndarray) -> np.ndarray:
    """Pack an (H, W, 4) uint8 RGBA picture into a uint8 texture vector."""
    colour = cv2.cvtColor(np.ascontiguousarray(rgba[..., :3]), cv2.COLOR_RGB2YCrCb)
    coarse = _halve(np.dstack([colour[..., 1:], rgba[..., 3]]))
    return np.concatenate([colour[..., 0].ravel(), coarse.transpose(2, 0, 1).ravel()])


def pack_mask(mask: np.ndarray) -> np.ndarray:
    """Turn an (H, W) weight for each texel into a float32 weight for each value of a texture vector."""
    mask = mask.astype(np.float32)
    return np.concatenate([mask.ravel(), np.tile(_halve(mask).ravel(), 3)])


def planes_of(vector: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return views of a vector's (H, W) luma and its (3, H / 2, W / 2) red chroma, blue chroma and matte."""
    height, width = size
    luma, coarse = vector[: height * width], vector[height * width :]
    return luma.reshape(size), coarse.reshape(3, height // 2, width // 2)


def unpack(vector: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Unpack a texture vector of values from 0 to 255 into an (H, W, 4) uint8 RGBA picture."""
    if vector.dtype != np.uint8:
        vector = np.clip(np.rint(vector), 0, 255).astype(np.uint8)
    rgba = np.empty(size, np.uint32)
    _to_rgba(*planes_of(vector, size), np.empty((4, size[1]), np.float32), rgba)
    return rgba.view(np.uint8).reshape(*size, 4)


@kernel(fastmath=True)
def _to_rgba(luma: np.ndarray, coarse: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Upsample the coarse planes bilinearly and convert from YCrCb, three times as fast as OpenCV does.

    ``rows`` is scratch space: an upsampled row of each coarse plane, and one row that is not yet widened.
    """
    _, height, width = coarse.shape
    quarter, half = np.float32(0.25), np.float32(0.5)
    grey = np.float32(128)
    for y in range(2 * height):
        near = y // 2
        far = min(near + 1, height - 1) if y % 2 else max(near - 1, 0)
        for c in range(3):
            row, wide = rows[3], rows[c]
            for x in range(width):
                row[x] = quarter * np.float32(3 * coarse[c, near, x] + coarse[c, far, x])
            wide[0], wide[2 * width - 1] = row[0], row[width - 1]
            for x in range(width - 1):
                step = quarter * (row[x + 1] - row[x])
                wide[2 * x + 1], wide[2 * x + 2] = row[x] + step, row[x + 1] - step
        for x in range(2 * width):
            level = np.float32(luma[y, x]) + half
            cr, cb = rows[0, x] - grey, rows[1, x] - grey
            red = _byte(level + np.float32(1.403) * cr)
            green = _byte(level - np.float32(0.714) * cr - np.float32(0.344) * cb)
            blue = _byte(level + np.float32(1.773) * cb)
            out[y, x] = red | green << 8 | blue << 16 | _byte(rows[2, x] + half) << 24


@kernel(fastmath=True)
def _byte(value: np.float32) -> np.int32:
    return np.int32(min(max(value, np.float32(0)), np.float32(255)))
