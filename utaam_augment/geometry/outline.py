"""Uniform landmarking (paper, IV-B): a self-occluded point moves sideways onto the face's outline."""

import numpy as np
from numba import njit


def uniform_landmarks(points: np.ndarray, hidden: np.ndarray, outline: np.ndarray, yaw: float) -> np.ndarray:
    """Move each hidden point along its horizontal line to where that line leaves the face.

    Parameters
    ----------
    points : (N, 2) x, y of an upright face.
    hidden : (N,) bool, or the indices of the self-occluded points.
    outline : (M, 2) corners of the face's outline, a closed polygon.
    yaw : only its sign matters. Positive, the face points to image-right and points move right.

    Returns
    -------
    (N, 2) float64. A point whose line misses the outline stays where it is.
    """
    moved = np.array(points, np.float64)
    corners = np.ascontiguousarray(outline, np.float64)
    if moved.ndim != 2 or corners.ndim != 2 or moved.shape[1] != 2 or corners.shape[1] != 2:
        raise ValueError("points and outline must both be (N, 2)")
    chosen = np.arange(len(moved))[np.asarray(hidden)] if len(hidden) else np.empty(0, int)
    ring = np.arange(len(corners), dtype=np.int32)
    edges = np.stack([ring, np.roll(ring, -1)], axis=1)
    x = outline_at(corners, edges, moved[chosen, 1], 1.0 if yaw >= 0 else -1.0)[:, 0]
    moved[chosen, 0] = np.where(np.isnan(x), moved[chosen, 0], x)
    return moved


@njit(cache=True)
def outline_at(vertices: np.ndarray, edges: np.ndarray, heights: np.ndarray, side: float) -> np.ndarray:
    """The point of the edges that lies farthest to ``side`` (+1 right, -1 left) at each height, or NaN.

    Columns of ``vertices`` past x and y, such as depth, are interpolated along.
    """
    out = np.full((len(heights), vertices.shape[1]), np.nan)
    for e in range(len(edges)):
        a, b = edges[e, 0], edges[e, 1]
        low, high = min(vertices[a, 1], vertices[b, 1]), max(vertices[a, 1], vertices[b, 1])
        if low == high:
            continue
        for i in range(len(heights)):
            if low <= heights[i] <= high:
                along = (heights[i] - vertices[a, 1]) / (vertices[b, 1] - vertices[a, 1])
                x = vertices[a, 0] + along * (vertices[b, 0] - vertices[a, 0])
                if not side * x <= side * out[i, 0]:
                    for k in range(vertices.shape[1]):
                        out[i, k] = vertices[a, k] + along * (vertices[b, k] - vertices[a, k])
    return out


@njit(cache=True)
def mesh_landmarks(vertices: np.ndarray, edges: np.ndarray, hidden: np.ndarray, yaw: float) -> np.ndarray:
    """(N, 2) uniform landmarks of a mesh whose first N = ``len(hidden)`` vertices are the landmarks."""
    points = vertices[: len(hidden), :2].copy()
    chosen = np.nonzero(hidden)[0]
    if len(chosen):
        reach = outline_at(vertices, edges, points[chosen, 1], 1.0 if yaw >= 0 else -1.0)
        for i, point in enumerate(chosen):
            if not np.isnan(reach[i, 0]):
                points[point, 0] = reach[i, 0]
    return points
