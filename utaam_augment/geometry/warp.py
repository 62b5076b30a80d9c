"""The piecewise-affine warp: `interpolate` gives each output pixel's source, and `resample` reads it."""

import cv2
import numpy as np
from scipy.spatial import Delaunay

from .kernels import blend_across_jumps, facing_depths, fill_own_coordinates, fill_triangles, signed_areas

OUTSIDE = -10.0
"""The value given to pixels outside the mesh. Read as a coordinate, it lies off any image."""


def triangulate(points: np.ndarray) -> np.ndarray:
    """Find the (T, 3) int32 Delaunay triangles of (N, 2) points, each wound to have a positive area."""
    triangles = Delaunay(points).simplices.astype(np.int32)
    flipped = areas(points, triangles) < 0
    triangles[flipped] = triangles[flipped, ::-1]
    return triangles


def areas(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Compute the signed area of each triangle, which is negative if it faces away from the viewer."""
    return signed_areas(np.ascontiguousarray(points, np.float64), triangles)


def drawing_order(vertices: np.ndarray, triangles: np.ndarray, n_top: int = 0) -> np.ndarray:
    """Return the indices of the triangles that face the viewer, from far to near, for (V, 3) ``vertices``.

    The first ``n_top`` triangles come last, so they lie over the rest whatever their depth.
    """
    facing, depths = facing_depths(np.ascontiguousarray(vertices, np.float64), triangles, n_top)
    return facing[depths.argsort()]


def rasterize(corners: np.ndarray, values: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Draw (T, 3, 2) triangles with (T, 3, 2) ``values``, in order, over the (H, W, 2) float32 ``out``."""
    pairs = np.ascontiguousarray(values, np.float64).view(np.complex128).reshape(-1, 3)
    canvas = out.view(np.complex64).reshape(out.shape[:2])
    fill_triangles(np.ascontiguousarray(corners, np.float64), pairs, canvas)
    return out


def interpolate(
    points: np.ndarray, values: np.ndarray, triangles: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Interpolate the (V, 2) ``values`` at ``points`` across ``triangles``, into an (H, W, 2) float32 map.

    Later triangles cover earlier ones. Pixels that no triangle covers are `OUTSIDE`.
    """
    out = np.full((*shape[:2], 2), OUTSIDE, np.float32)
    return rasterize(points.take(triangles, axis=0), values.take(triangles, axis=0), out)


def triangle_index(points: np.ndarray, triangles: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return an (H, W) map of the last triangle that covers each pixel's centre, or -1 if none does."""
    numbers = np.arange(len(triangles)).repeat(6)
    canvas = np.full((*shape[:2], 2), -1, np.float32)
    return rasterize(points[triangles], numbers, canvas)[..., 0].astype(int)


def identity_map(height: int, width: int) -> np.ndarray:
    """Return the (H, W, 2) float32 map that holds each pixel's own x and y."""
    out = np.empty((height, 2 * width), np.float32)
    fill_own_coordinates(out)
    return out.reshape(height, width, 2)


def resample(image: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Sample an image of any number of channels bilinearly at (H, W, 2) ``sources``, repeating its edge."""
    channels = image.shape[2:]
    if channels > (4,):
        return np.dstack([resample(image[..., c : c + 4], sources) for c in range(0, channels[0], 4)])
    if channels == (3,) and image.dtype == np.uint8:
        # OpenCV remaps four-channel bytes nearly three times as fast as three-channel ones.
        return cv2.cvtColor(resample(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), sources), cv2.COLOR_RGBA2RGB)
    out = cv2.remap(image, sources, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return out.reshape(sources.shape[:2] + channels)


def warp(
    image: np.ndarray, source: np.ndarray, target: np.ndarray, triangles: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Draw the mesh at ``source`` in ``image`` onto ``target`` in a new image of ``shape`` (height, width).

    Triangles that are flipped at ``target`` are left out. Pixels outside the mesh are zero.
    """
    sources = interpolate(target, source, triangles[areas(target, triangles) > 0], shape)
    out = resample(image, sources)
    out[(sources == OUTSIDE).all(axis=2)] = 0
    return out


def soften_seams(image: np.ndarray, sources: np.ndarray, jump: float) -> None:
    """Anti-alias an (H, W, C) warp in place, where one surface passes behind another or is seen edge-on.

    A seam lies between two neighbours whose ``sources`` are more than ``jump`` apart.
    """
    words = np.zeros(image.shape[1] // 4 + 1, np.uint64)
    blend_across_jumps(image, sources.reshape(len(image), -1), np.float32(jump), words.view(np.uint8), words)
