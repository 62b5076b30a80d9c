"""The compiled inner loops of `warp`, `mesh` and `outline`."""

import math

import numpy as np

from ..support.compiled import kernel

_CRACK = 1e-6
"""The overlap, in pixels, that closes the cracks which rounding would leave along shared edges."""
_SEAM_BLEND = 0.3125
"""How much a pixel takes from its neighbour across a seam."""


@kernel(fastmath=True)
def fill_triangles(corners: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Draw (T, 3, 2) triangles in order into ``out``, interpolating their (T, 3) complex ``values``."""
    height, width = out.shape
    for t in range(len(corners)):
        top, middle, bottom = 0, 1, 2
        if corners[t, top, 1] > corners[t, middle, 1]:
            top, middle = middle, top
        if corners[t, middle, 1] > corners[t, bottom, 1]:
            middle, bottom = bottom, middle
        if corners[t, top, 1] > corners[t, middle, 1]:
            top, middle = middle, top
        x0, y0 = corners[t, top, 0], corners[t, top, 1]
        ux, uy = corners[t, middle, 0] - x0, corners[t, middle, 1] - y0
        vx, vy = corners[t, bottom, 0] - x0, corners[t, bottom, 1] - y0
        determinant = ux * vy - vx * uy
        if abs(determinant) < 1e-9:
            continue
        du = (values[t, middle] - values[t, top]) * (1 / determinant)
        dv = (values[t, bottom] - values[t, top]) * (1 / determinant)
        per_x, per_y = du * vy - dv * uy, dv * ux - du * vx
        long_slope = vx / vy
        upper_slope = ux / uy if uy > 0 else 0.0
        lower_slope = (vx - ux) / (vy - uy) if vy > uy else 0.0
        for y in range(math.ceil(max(y0, 0.0)), math.floor(min(y0 + vy, height - 1.0)) + 1):
            down = y - y0
            one = x0 + down * long_slope
            other = x0 + (down * upper_slope if down < uy else ux + (down - uy) * lower_slope)
            first = math.ceil(max(min(one, other) - _CRACK, 0.0))
            last = math.floor(min(max(one, other) + _CRACK, width - 1.0))
            value = values[t, top] + per_x * (first - x0) + per_y * down
            for x in range(first, last + 1):
                out[np.uint64(y), np.uint64(x)] = value  # Unsigned indices skip the wraparound test.
                value += per_x


@kernel()
def signed_areas(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    out = np.empty(len(triangles))
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ux, uy = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
        vx, vy = points[c, 0] - points[a, 0], points[c, 1] - points[a, 1]
        out[t] = 0.5 * (ux * vy - uy * vx)
    return out


@kernel()
def facing_depths(vertices: np.ndarray, triangles: np.ndarray, n_top: int) -> tuple[np.ndarray, np.ndarray]:
    """List the triangles that face the viewer, and their depths. The first ``n_top`` count as the nearest."""
    areas = signed_areas(vertices, triangles)
    facing, depths = np.empty(len(triangles), np.int64), np.empty(len(triangles))
    count = 0
    for t in range(len(triangles)):
        if areas[t] > 1e-9:
            facing[count] = t
            depth = vertices[triangles[t, 0], 2] + vertices[triangles[t, 1], 2] + vertices[triangles[t, 2], 2]
            depths[count] = depth + 1e6 * (t < n_top)
            count += 1
    return facing[:count], depths[:count]


@kernel()
def last_triangle_at(corners: np.ndarray, xs: np.ndarray, ys: np.ndarray, out: np.ndarray) -> None:
    """Fill the (3, N) ``out`` with the last triangle that holds each point, and two barycentric weights."""
    for t in range(len(corners)):
        x0, y0 = corners[t, 0, 0], corners[t, 0, 1]
        ux, uy = corners[t, 1, 0] - x0, corners[t, 1, 1] - y0
        vx, vy = corners[t, 2, 0] - x0, corners[t, 2, 1] - y0
        inverse = 1.0 / (ux * vy - vx * uy)
        for i in range(len(xs)):
            u = ((xs[i] - x0) * vy - (ys[i] - y0) * vx) * inverse
            v = ((ys[i] - y0) * ux - (xs[i] - x0) * uy) * inverse
            if (u >= -1e-7) & (v >= -1e-7) & (u + v <= 1 + 1e-7):
                out[0, i], out[1, i], out[2, i] = t, u, v


@kernel()
def farthest_on_edges(
    vertices: np.ndarray, edges: np.ndarray, heights: np.ndarray, side: float, out: np.ndarray
) -> None:
    """Fill ``out``, which starts as NaN, with the result of `outline_at`."""
    for e in range(len(edges)):
        a, b = edges[e, 0], edges[e, 1]
        for i in range(len(heights)):
            along = (heights[i] - vertices[a, 1]) / (vertices[b, 1] - vertices[a, 1])
            x = vertices[a, 0] + along * (vertices[b, 0] - vertices[a, 0])
            # The negated comparison is also true while ``out`` is still NaN.
            if (along >= 0) & (along <= 1) and not side * x <= side * out[i, 0]:
                for k in range(vertices.shape[1]):
                    out[i, k] = vertices[a, k] + along * (vertices[b, k] - vertices[a, k])


@kernel()
def fill_own_coordinates(out: np.ndarray) -> None:
    """Fill each row of the (H, 2 W) ``out`` with the x, y pairs of its pixels."""
    for y in range(out.shape[0]):
        for i in range(out.shape[1]):
            out[y, i] = np.int32(y if i & 1 else i >> 1)


@kernel(fastmath=True)
def blend_across_jumps(
    image: np.ndarray, sources: np.ndarray, jump: np.float32, flags: np.ndarray, words: np.ndarray
) -> None:
    """Blend neighbouring pixels whose (H, 2 W) ``sources`` are more than ``jump`` apart.

    ``flags`` is zeroed scratch space, with a byte for each value of a row: bit 0 marks a jump to the pixel
    on the right, and bit 1 a jump to the pixel below. ``words`` is the same memory viewed as uint64.
    """
    height, width, channels = image.shape
    for y in range(height):
        here, below = sources[y], sources[min(y + 1, height - 1)]
        for i in range(2 * width - 2):
            flags[i] = (abs(here[i + 2] - here[i]) > jump) | (abs(below[i] - here[i]) > jump) << 1
        # Seams are rare, so testing a whole word usually skips four pixels at once.
        for word in range(len(words)):
            if words[word]:
                for x in range(4 * word, 4 * word + 4):
                    for down in range(2):
                        if (flags[2 * x] | flags[2 * x + 1]) >> down & 1:
                            for c in range(channels):
                                one = np.float32(image[y, x, c])
                                other = np.float32(image[y + down, x + 1 - down, c])
                                image[y, x, c] = one + _SEAM_BLEND * (other - one)
                                image[y + down, x + 1 - down, c] = other + _SEAM_BLEND * (one - other)
