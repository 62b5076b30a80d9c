"""The piecewise-affine warp, as compiled kernels.

A warp has three steps: `rasterize` says which triangle covers each output pixel, `pixel_map` turns
that into source coordinates, and ``cv2.remap`` samples them. The kernels start no threads, so they
are safe under fork.
"""

import cv2
import numpy as np
from numba import njit
from scipy.spatial import Delaunay


def triangulate(points: np.ndarray) -> np.ndarray:
    """The Delaunay mesh of (N, 2) points as (T, 3) int32, each triangle of positive area."""
    triangles = Delaunay(points).simplices.astype(np.int32)
    flipped = areas(np.ascontiguousarray(points, np.float64), triangles) < 0
    triangles[flipped] = triangles[flipped, ::-1]
    return triangles


@njit(cache=True)
def areas(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Signed areas; negative where a triangle shows its back."""
    out = np.empty(len(triangles))
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        out[t] = 0.5 * (
            (points[b, 0] - points[a, 0]) * (points[c, 1] - points[a, 1])
            - (points[c, 0] - points[a, 0]) * (points[b, 1] - points[a, 1])
        )
    return out


@njit(cache=True)
def drawing_order(points: np.ndarray, depth: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """The triangles that face the viewer, far ones (small ``depth``) first."""
    front = np.nonzero(areas(points, triangles) > 1e-9)[0]
    key = np.empty(len(front))
    for i, t in enumerate(front):
        key[i] = depth[triangles[t, 0]] + depth[triangles[t, 1]] + depth[triangles[t, 2]]
    return front[np.argsort(key)]


@njit(cache=True)
def rasterize(
    points: np.ndarray, triangles: np.ndarray, order: np.ndarray, height: int, width: int
) -> np.ndarray:
    """(height, width) int16: the last triangle of ``order`` to cover each pixel centre, or -1."""
    index = np.full((height, width), -1, np.int16)
    for t in order:
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        if points[a, 1] > points[b, 1]:
            a, b = b, a
        if points[b, 1] > points[c, 1]:
            b, c = c, b
        if points[a, 1] > points[b, 1]:
            a, b = b, a
        xa, ya, xb, yb = points[a, 0], points[a, 1], points[b, 0], points[b, 1]
        xc, yc = points[c, 0], points[c, 1]
        if not yc > ya:
            continue
        long = (xc - xa) / (yc - ya)
        upper = (xb - xa) / (yb - ya) if yb > ya else 0.0
        lower = (xc - xb) / (yc - yb) if yc > yb else 0.0
        for y in range(int(np.ceil(max(ya, 0.0))), int(np.floor(min(yc, height - 1.0))) + 1):
            one = xa + (y - ya) * long
            other = xa + (y - ya) * upper if y < yb else xb + (y - yb) * lower
            # The slack closes the cracks that rounding would leave along shared edges.
            start = int(np.ceil(max(min(one, other) - 1e-6, 0.0)))
            stop = int(np.floor(min(max(one, other) + 1e-6, width - 1.0))) + 1
            if stop > start:
                index[y, start:stop] = t
    return index


@njit(cache=True)
def planes(points: np.ndarray, values: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """(T, K, 3) float32 ``a, b, c`` such that ``a x + b y + c`` interpolates the (V, K) vertex values."""
    out = np.zeros((len(triangles), values.shape[1], 3), np.float32)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ux, uy = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
        vx, vy = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1]
        determinant = ux * vy - vx * uy
        inverse = 1.0 / determinant if abs(determinant) > 1e-3 else 0.0
        for k in range(values.shape[1]):
            du, dv = values[b, k] - values[a, k], values[c, k] - values[a, k]
            along_x, along_y = (du * vy - dv * uy) * inverse, (dv * ux - du * vx) * inverse
            out[t, k, 0], out[t, k, 1] = along_x, along_y
            out[t, k, 2] = values[a, k] - along_x * points[a, 0] - along_y * points[a, 1]
    return out


@njit(cache=True, fastmath=True)
def pixel_map(index: np.ndarray, affine: np.ndarray, keep: bool) -> np.ndarray:
    """(H, W, 2) float32 source coordinates from `rasterize` and the (T, 2, 3) result of `planes`.

    Pixels outside the mesh map to themselves if ``keep``, else to (-10, -10), off any image.
    """
    height, width = index.shape
    out = np.empty((height, width, 2), np.float32)
    rest = np.array([[1, 0, 0], [0, 1, 0]] if keep else [[0, 0, -10], [0, 0, -10]], np.float32)
    ax = ay = cx = cy = np.float32(0)
    for y in range(height):
        row, current = np.float32(y), -2
        for x in range(width):
            t = index[y, x]
            if t != current:
                current = t
                if t < 0:
                    ax, cx, ay, cy = rest[0, 0], rest[0, 2], rest[1, 0], rest[1, 1] * row + rest[1, 2]
                else:
                    ax, cx = affine[t, 0, 0], affine[t, 0, 1] * row + affine[t, 0, 2]
                    ay, cy = affine[t, 1, 0], affine[t, 1, 1] * row + affine[t, 1, 2]
            out[y, x, 0] = ax * np.float32(x) + cx
            out[y, x, 1] = ay * np.float32(x) + cy
    return out


def warp(
    image: np.ndarray, source: np.ndarray, target: np.ndarray, triangles: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Draw the mesh at ``source`` in ``image`` onto ``target`` in a new image of ``shape`` (height, width).

    Triangles that are flipped at ``target`` are left out. Pixels outside the mesh are zero.
    """
    source, target = np.ascontiguousarray(source, np.float64), np.ascontiguousarray(target, np.float64)
    index = rasterize(target, triangles, np.nonzero(areas(target, triangles) > 0)[0], *shape)
    coordinates = pixel_map(index, planes(target, source, triangles), False)
    out = cv2.remap(image, coordinates, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    out[index < 0] = 0
    return out


@njit(cache=True, fastmath=True)
def soften_seams(image: np.ndarray, coordinates: np.ndarray, jump: float) -> None:
    """Anti-alias an (H, W, C) warp in place, where one surface passes behind another or is seen edge-on.

    A seam lies between two neighbours whose source ``coordinates`` are more than ``jump`` apart.
    """
    height, width, channels = image.shape
    rows, limit = coordinates.reshape(height, 2 * width), np.float32(jump)
    marks = np.zeros((2 * width + 7) // 8 * 8, np.uint8)
    words = marks.view(np.uint64)
    for y in range(height):
        for down in range(2 if y + 1 < height else 1):
            here, there = rows[y], rows[y + 1] if down else rows[y, 2:]
            marks[len(there) :] = 0
            for i in range(len(there)):
                marks[i] = abs(there[i] - here[i]) > limit
            # Seams are rare: pass over four pixels at a time.
            for word in range(len(words)):
                if words[word] == 0:
                    continue
                for x in range(4 * word, 4 * word + 4):
                    if marks[2 * x] or marks[2 * x + 1]:
                        for c in range(channels):
                            one, other = (
                                np.float32(image[y, x, c]),
                                np.float32(image[y + down, x + 1 - down, c]),
                            )
                            image[y, x, c] = one + 0.3125 * (other - one)
                            image[y + down, x + 1 - down, c] = other + 0.3125 * (one - other)
