"""Histograms of oriented gradients around points, as compiled kernels.

The kernels take an image in *blocks* of 2 x 2 pixels: a (2, 2, rows, columns) int16 array, in which
``blocks[j, i, r, c]`` is the pixel in row ``2 r + j`` and column ``2 c + i``. Every loop can then run over a
whole plane, and so vectorises. What such a loop writes at the planes' edges is wrong, and is never read.
"""

import numpy as np

from ...support.compiled import kernel

BINS = 8
CELLS = 3
DESCRIPTOR_SIZE = CELLS * CELLS * BINS
CELL_SPACING = 6
"""Pixels between the centres of neighbouring cells. It is even, so all cells lie alike on the blocks."""
REACH = 12
"""A descriptor reads pixels up to this far from its point, along each axis."""
FLOOR = 8.0
"""Added to a descriptor's sum, in grey levels, so that the noise of a flat patch is not amplified."""
_POOL_GAIN = 64
"""The sum of the weights in `_pooled`: 2 x 2 pixels, times (1, 2, 1) along each axis."""
_LENGTHS = np.tile(np.array([1, 2**0.5], np.float32), DESCRIPTOR_SIZE // 2) / _POOL_GAIN
"""A factor for each value of a descriptor. The odd bins count diagonal steps, which are longer."""


@kernel()
def _subtract(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = first[i] - second[i]


@kernel()
def _gradients(blocks: np.ndarray) -> np.ndarray:
    """Compute the central differences along x and y, as (2, 4, blocks) int16."""
    _, _, rows, columns = blocks.shape
    size = rows * columns
    planes = blocks.reshape(2, 2, size)
    out = np.zeros((2, 2, 2, size), np.int16)
    for k in range(2):
        _subtract(planes[k, 1, 1:], planes[k, 1], out[0, k, 0, 1:])
        _subtract(planes[k, 0, 1:], planes[k, 0], out[0, k, 1, : size - 1])
        _subtract(planes[1, k, columns:], planes[1, k], out[1, 0, k, columns:])
        _subtract(planes[0, k, columns:], planes[0, k], out[1, 1, k, : size - columns])
    return out.reshape(2, 4, size)


@kernel()
def _add_quadrant(gradients: np.ndarray, pixel: int, quadrant: int, sums: np.ndarray) -> None:
    """Add one pixel of each block to two bins: an axis, and the diagonal that follows it."""
    along, across = gradients[quadrant % 2, pixel], gradients[1 - quadrant % 2, pixel]
    along_sign = np.int16(1 if quadrant < 2 else -1)
    across_sign = np.int16(1 if quadrant in (0, 3) else -1)
    on_axis, on_diagonal = sums[2 * quadrant], sums[2 * quadrant + 1]
    for i in range(len(along)):
        a, b = np.int16(along_sign * along[i]), np.int16(across_sign * across[i])
        on_axis[i] += max(np.int16(a - max(b, np.int16(-b))), np.int16(0))
        on_diagonal[i] += max(min(a, b), np.int16(0))


@kernel()
def _smooth(values: np.ndarray, stride: int, out: np.ndarray) -> None:
    middle, last, centred = values[stride:], values[2 * stride :], out[stride:]
    for i in range(len(last)):
        centred[i] = values[i] + 2 * middle[i] + last[i]


@kernel()
def _pooled(blocks: np.ndarray) -> np.ndarray:
    """Sum each direction over the blocks and filter it by (1, 2, 1), giving flat (rows, columns, 8) int16."""
    gradients = _gradients(blocks)
    size = gradients.shape[2]
    sums = np.zeros((BINS, size), np.int16)
    for quadrant in range(4):
        for pixel in range(4):
            _add_quadrant(gradients, pixel, quadrant, sums)
    out = np.empty(size * BINS, np.int16)
    for i in range(size):
        for k in range(BINS):
            out[BINS * i + k] = sums[k, i]
    across = sums.reshape(-1)
    _smooth(out, BINS, across)
    _smooth(across, BINS * blocks.shape[3], out)
    return out


@kernel(fastmath=True)
def describe(blocks: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    """Write into (N, 72) ``out`` the descriptors at (N, 2) points, which must lie `REACH` inside the image.

    A descriptor has 3 x 3 cells of 8 directions. Each gradient is written as a sum of the two nearest of
    eight unit vectors, 45 degrees apart and counted from +x toward +y. Their lengths are averaged over 2 x 2
    pixels, smoothed by (1, 2, 1) / 4 and read bilinearly at the cells' centres, so that a descriptor changes
    smoothly with its point. It is then divided by its sum and square-rooted.
    """
    pooled = _pooled(blocks)
    spacing = CELL_SPACING // 2
    right, down = np.uint64(BINS), np.uint64(BINS * blocks.shape[3])
    line = np.empty(BINS * (spacing * (CELLS - 1) + 1), np.float32)
    for n in range(len(points)):
        # This is the first cell's centre in blocks. Block k is centred on pixel 2k + 0.5.
        x, y = (points[n, 0] - CELL_SPACING - 0.5) / 2, (points[n, 1] - CELL_SPACING - 0.5) / 2
        far, lower = np.float32(x - int(x)), np.float32(y - int(y))
        descriptor = out[n]
        for row in range(CELLS):
            # The blocks between a row's cells are interpolated too, since one long loop is quicker.
            first = np.uint64(int(y) + spacing * row) * down + np.uint64(int(x)) * right
            for j in range(np.uint64(len(line))):
                i = first + j
                top, bottom = np.float32(pooled[i]), np.float32(pooled[i + down])
                top += far * (np.float32(pooled[i + right]) - top)
                bottom += far * (np.float32(pooled[i + down + right]) - bottom)
                line[j] = top + lower * (bottom - top)
            for cell in range(CELLS):
                for k in range(BINS):
                    descriptor[np.uint64((row * CELLS + cell) * BINS + k)] = line[cell * spacing * BINS + k]
        total = np.float32(FLOOR)
        for k in range(len(descriptor)):
            descriptor[k] = max(descriptor[k] * _LENGTHS[k], np.float32(0))
            total += descriptor[k]
        for k in range(len(descriptor)):
            descriptor[k] = np.sqrt(descriptor[k] / total)
