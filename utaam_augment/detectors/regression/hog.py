"""Histograms of oriented gradients around points, as a compiled kernel."""

import numpy as np

from ...support.compiled import kernel

BINS = 8
CELLS = 3
DESCRIPTOR_SIZE = CELLS * CELLS * BINS
CELL_SPACING = 6.0
"""Pixels between the centres of neighbouring cells."""
REACH = 12
"""A descriptor reads pixels up to this far from its point, along each axis."""
FLOOR = 8.0
"""Added to a descriptor's sum, in grey levels, so that the noise of a flat patch is not amplified."""
_TOP = 4
"""The rows of padding above the image in the working arrays."""
_POOL_GAIN = 64
"""The sum of the weights in `_pool`: 2 x 2 pixels, times (1, 2, 1) along each axis."""


@kernel()
def _split_gradients(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Split each pixel's gradient into its parts along the nearest axis and the nearest diagonal.

    The result is (4, height x width) int16: the axis's bin, the diagonal's bin, and the two parts. The image
    lies `_TOP` rows down and two columns in. Its outermost pixels have no gradient.
    """
    rows, columns = image.shape
    padded = np.zeros(height * width, np.uint8)
    for y in range(rows):
        row = padded[(y + _TOP) * width + 2 :]
        for x in range(columns):
            row[x] = image[y, x]
    out = np.zeros((4, height * width), np.int16)
    left, right = padded[width - 1 :], padded[width + 1 :]
    above, below = padded, padded[2 * width :]
    axes, diagonals = out[0, width:], out[1, width:]
    axis_parts, diagonal_parts = out[2, width:], out[3, width:]
    for i in range(len(below)):
        gx = np.int16(np.int16(right[i]) - np.int16(left[i]))
        gy = np.int16(np.int16(below[i]) - np.int16(above[i]))
        across, down = np.int16(max(gx, -gx)), np.int16(max(gy, -gy))
        axes[i] = (0 if gx > 0 else 4) if across > down else (2 if gy > 0 else 6)
        diagonals[i] = (1 if gx > 0 else 3) if gy > 0 else (7 if gx > 0 else 5)
        axis_parts[i] = max(across, down) - min(across, down)
        diagonal_parts[i] = min(across, down)
    parts = out[2:].reshape(2, height, width)
    for part in range(2):
        for y in range(height):
            for x in 1, 2, columns + 1, columns + 2:
                parts[part, y, x] = 0
        for y in _TOP - 1, _TOP, _TOP + rows - 1, _TOP + rows:
            for x in range(width):
                parts[part, y, x] = 0
    return out


@kernel()
def _pool(gradients: np.ndarray, columns: int) -> np.ndarray:
    """Sum each direction over 2 x 2 blocks and filter it by (1, 2, 1), giving (8, height x columns) int16.

    Block row r is stored in row 2 r. Every loop runs over the whole image, as short loops do not vectorise.
    """
    size = gradients.shape[1] // 2
    pairs = np.empty(size, np.int16)
    across = np.zeros(size, np.int16)
    out = np.empty((BINS, size), np.int16)
    for k in range(BINS):
        directions = gradients[k % 2]
        parts = gradients[2 + k % 2]
        direction = np.int16(k)
        for i in range(size):
            first = parts[2 * i] * np.int16(directions[2 * i] == direction)
            pairs[i] = first + parts[2 * i + 1] * np.int16(directions[2 * i + 1] == direction)
        for i in range(size - 2):
            across[i + 1] = pairs[i] + 2 * pairs[i + 1] + pairs[i + 2]
        second, third, fourth = across[columns:], across[2 * columns :], across[3 * columns :]
        fifth, sixth = across[4 * columns :], across[5 * columns :]
        plane = out[k]
        for i in range(len(sixth)):
            plane[i] = across[i] + second[i] + 2 * (third[i] + fourth[i]) + fifth[i] + sixth[i]
    return out


# No fastmath: the bounds test has to hold for NaN too.
@kernel()
def describe(image: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    """Write into (N, 72) ``out`` the descriptors at (N, 2) float32 points of an (H, W) uint8 image.

    A descriptor has 3 x 3 cells of 8 directions. Each gradient is written as a sum of the two nearest of
    eight unit vectors, 45 degrees apart and counted from +x toward +y. Their lengths are averaged over 2 x 2
    pixels, smoothed by (1, 2, 1) / 4 and read bilinearly at the cells' centres, so that a descriptor changes
    smoothly with its point. It is then divided by its sum and square-rooted. Cells off the image are zero.
    """
    # The number of 2 x 2 blocks, with a border of one block that reads as empty.
    rows, columns = (image.shape[0] + 1) // 2 + 2, (image.shape[1] + 1) // 2 + 2
    pooled = _pool(_split_gradients(image, 2 * rows + _TOP, 2 * columns), columns)
    right, down = np.uint64(1), np.uint64(2 * columns)
    for n in range(len(points)):
        descriptor = out[n]
        total = np.float32(FLOOR)
        for cell in range(CELLS * CELLS):
            # Block k, counting the border, is centred on pixel 2k - 1.5.
            x = (points[n, 0] + (cell % CELLS - (CELLS - 1) / 2) * CELL_SPACING + 1.5) / 2
            y = (points[n, 1] + (cell // CELLS - (CELLS - 1) / 2) * CELL_SPACING + 1.5) / 2
            if not (0 <= x < columns - 1 and 0 <= y < rows - 1):
                x = y = 0.0
            column, row = int(x), int(y)
            # These are the bilinear weights. A block of the border gets none.
            near = np.float32((column + 1 - x) * (column > 0))
            far = np.float32((x - column) * (column < columns - 2))
            upper = np.float32((row + 1 - y) * (row > 0) / _POOL_GAIN)
            lower = np.float32((y - row) * (row < rows - 2) / _POOL_GAIN)
            i = np.uint64(2 * row * columns + column)
            j = i + down
            for k in range(BINS):
                top = near * np.float32(pooled[k, i]) + far * np.float32(pooled[k, i + right])
                bottom = near * np.float32(pooled[k, j]) + far * np.float32(pooled[k, j + right])
                length = np.float32(2**0.5 if k % 2 else 1)  # The odd bins count diagonal steps.
                descriptor[cell * BINS + k] = (upper * top + lower * bottom) * length
            for k in range(BINS):
                total += descriptor[cell * BINS + k]
        scale = np.float32(1) / total
        for k in range(len(descriptor)):
            descriptor[k] = np.sqrt(descriptor[k] * scale)
