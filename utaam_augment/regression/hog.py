"""Histograms of oriented gradients around points, as a compiled kernel."""

import numpy as np

from ..compiled import kernel

BINS = 8
CELLS = 3
DESCRIPTOR_SIZE = CELLS * CELLS * BINS
CELL_SPACING = 6.0
"""Pixels between the centres of neighbouring cells."""
REACH = 12
"""A descriptor reads pixels up to this far from its point, along each axis."""
FLOOR = 8.0
"""Added to a descriptor's sum, in grey levels, so that the noise of a flat patch is not amplified."""


def hog(image: np.ndarray, points: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """(N, 72) float32 descriptors at (N, 2) points of an (H, W) uint8 image: 3 x 3 cells of 8 directions.

    Each gradient is written as a sum of the two nearest of eight unit vectors, 45 degrees apart and
    counted from +x toward +y. Their lengths are averaged over 2 x 2 pixels, smoothed by (1, 2, 1) / 4 and
    read bilinearly at the cells' centres, so that a descriptor changes smoothly with its point. It is then
    divided by its sum and square-rooted. Cells off the image are zero.
    """
    if image.ndim != 2 or image.dtype != np.uint8:
        raise ValueError(f"HOG needs an (H, W) uint8 image, not {image.dtype} {image.shape}")
    if out is None:
        out = np.empty((len(points), DESCRIPTOR_SIZE), np.float32)
    elif out.shape != (len(points), DESCRIPTOR_SIZE):
        raise ValueError(f"out must be ({len(points)}, {DESCRIPTOR_SIZE}), not {out.shape}")
    _describe(np.ascontiguousarray(image), np.ascontiguousarray(points, np.float32), out)
    return out


@kernel(fastmath=True)
def _pool(image: np.ndarray) -> np.ndarray:
    """Gradient lengths summed over 2 x 2 blocks, inside a border of one empty block: (rows, columns * 8)."""
    height, width = image.shape
    pooled = np.zeros(((height + 1) // 2 + 2, ((width + 1) // 2 + 2) * BINS), np.float32)
    inner = max(width - 2, 0)
    axis_slot, diagonal_slot = np.empty(inner, np.uint32), np.empty(inner, np.uint32)
    axis_part, diagonal_part = np.empty(inner, np.float32), np.empty(inner, np.float32)
    for y in range(1, height - 1):
        left, right, above, below = image[y], image[y, 2:], image[y - 1, 1:], image[y + 1, 1:]
        # The arithmetic and the scatter are separate loops, because only the first can be vectorised.
        for x in range(inner):
            gx = np.float32(right[x]) - np.float32(left[x])
            gy = np.float32(below[x]) - np.float32(above[x])
            across, down = abs(gx), abs(gy)
            block = np.int32(np.int32(np.int32(x + 3) >> 1) * BINS)
            axis = (0 if gx > 0 else 4) if across > down else (2 if gy > 0 else 6)
            diagonal = (1 if gx > 0 else 3) if gy > 0 else (7 if gx > 0 else 5)
            axis_slot[x], diagonal_slot[x] = block + axis, block + diagonal
            axis_part[x], diagonal_part[x] = abs(across - down), np.float32(2**0.5) * min(across, down)
        row = pooled[y // 2 + 1]
        for x in range(inner):
            row[axis_slot[x]] += axis_part[x]
            row[diagonal_slot[x]] += diagonal_part[x]
    return pooled


@kernel(fastmath=True)
def _smooth(pooled: np.ndarray) -> None:
    """Filter in place by (1, 2, 1) along both axes, and turn the sums into means. The border stays empty."""
    length = pooled.shape[1]
    previous, column = np.zeros(length, np.float32), np.empty(length, np.float32)
    middle, right = column[BINS:], column[2 * BINS :]
    for y in range(1, len(pooled) - 1):
        row, below, inner = pooled[y], pooled[y + 1], pooled[y, BINS:]
        for i in range(length):
            column[i] = previous[i] + row[i] + row[i] + below[i]
            previous[i] = row[i]
        for i in range(length - 2 * BINS):
            inner[i] = (column[i] + middle[i] + middle[i] + right[i]) * np.float32(1 / 64)


# No fastmath: the bounds test has to hold for NaN too.
@kernel()
def _describe(image: np.ndarray, points: np.ndarray, out: np.ndarray) -> None:
    pooled = _pool(image)
    _smooth(pooled)
    rows, columns = pooled.shape[0], pooled.shape[1] // BINS
    flat, right, down = pooled.ravel(), np.uint64(BINS), np.uint64(pooled.shape[1])
    for n in range(len(points)):
        descriptor, total = out[n], np.float32(FLOOR)
        for cell in range(CELLS * CELLS):
            # Block k, counting the border, is centred on pixel 2k - 1.5.
            x = (points[n, 0] + (cell % CELLS - (CELLS - 1) / 2) * CELL_SPACING + 1.5) / 2
            y = (points[n, 1] + (cell // CELLS - (CELLS - 1) / 2) * CELL_SPACING + 1.5) / 2
            if not (0 <= x < columns - 1 and 0 <= y < rows - 1):
                descriptor[cell * BINS : (cell + 1) * BINS] = 0
                continue
            fx, fy = np.float32(x - int(x)), np.float32(y - int(y))
            corner = np.uint64((int(y) * columns + int(x)) * BINS)
            cell_total = np.float32(0)
            for k in range(BINS):
                i = corner + np.uint64(k)
                top = flat[i] + fx * (flat[i + right] - flat[i])
                bottom = flat[i + down] + fx * (flat[i + down + right] - flat[i + down])
                value = abs(top + fy * (bottom - top))
                descriptor[cell * BINS + k] = value
                cell_total += value
            total += cell_total
        scale = np.float32(1) / total
        for k in range(len(descriptor)):
            descriptor[k] = np.sqrt(descriptor[k] * scale)
