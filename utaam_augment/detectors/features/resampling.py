"""An affine warp of a grey image as a kernel, so that a whole stage of a cascade runs in compiled code."""

import numpy as np

from ...support.compiled import kernel

_INSET = 1e-3
"""A place is kept this far from the last row and column, so that the next ones exist."""


@kernel(fastmath=True)
def resampled(image: np.ndarray, matrix: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Resample a contiguous (H, W) uint8 image bilinearly, repeating its edge, into blocks for `describe`.

    ``matrix`` maps a new pixel to its place in the image, and must be finite. The work is split into three
    loops, so that the first and the last vectorise.
    """
    height, width = image.shape
    pixels = image.reshape(-1)
    below = pixels[width:]
    size = rows * columns
    out = np.empty((4, size), np.int16)
    across, down = np.empty(size, np.float32), np.empty(size, np.float32)
    corners = np.empty(size, np.uint32)
    right, bottom = np.float32(width - 1 - _INSET), np.float32(height - 1 - _INSET)
    x_by_column, x_by_row = np.float32(2 * matrix[0, 0]), np.float32(2 * matrix[0, 1])
    y_by_column, y_by_row = np.float32(2 * matrix[1, 0]), np.float32(2 * matrix[1, 1])
    zero, half = np.float32(0), np.float32(0.5)
    for plane in range(4):
        x_first = np.float32(matrix[0, 0] * (plane % 2) + matrix[0, 1] * (plane // 2) + matrix[0, 2])
        y_first = np.float32(matrix[1, 0] * (plane % 2) + matrix[1, 1] * (plane // 2) + matrix[1, 2])
        for i in range(size):
            number = np.float32(np.int32(i))
            row = np.floor((number + half) / np.float32(columns))
            column = number - row * np.float32(columns)
            x = min(max(x_first + x_by_column * column + x_by_row * row, zero), right)
            y = min(max(y_first + y_by_column * column + y_by_row * row, zero), bottom)
            corners[i] = np.int32(np.floor(y) * np.float32(width) + np.floor(x))
            across[i], down[i] = x - np.floor(x), y - np.floor(y)
        for i in range(size):  # Replace each index with the four pixels there, a byte each.
            left, next_to_it = corners[i], np.uint64(corners[i]) + np.uint64(1)
            upper = np.uint32(pixels[left]) | np.uint32(pixels[next_to_it]) << np.uint32(8)
            lower = np.uint32(below[left]) | np.uint32(below[next_to_it]) << np.uint32(8)
            corners[i] = upper | lower << np.uint32(16)
        values = out[plane]
        for i in range(size):
            top, base = _byte(corners[i], 0), _byte(corners[i], 2)
            top += across[i] * (_byte(corners[i], 1) - top)
            base += across[i] * (_byte(corners[i], 3) - base)
            values[i] = np.int32(top + down[i] * (base - top) + half)
    return out.reshape(2, 2, rows, columns)


@kernel()
def _byte(word: int, place: int) -> np.float32:
    return np.float32(np.int32(word >> 8 * place & 255))
