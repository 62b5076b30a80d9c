"""Uniform landmarking (paper, IV-B): a self-occluded point moves sideways onto the face's outline."""

import numpy as np

from .kernels import farthest_on_edges


def uniform_landmarks(points: np.ndarray, hidden: np.ndarray, outline: np.ndarray, yaw: float) -> np.ndarray:
    """Move each hidden point horizontally to where its line crosses the face's outline.

    Parameters
    ----------
    points : (N, 2) array_like
        The x, y of the landmarks of an upright face.
    hidden : array_like
        The self-occluded points, as N booleans or as indices.
    outline : (M, 2) array_like
        The corners of the face's outline, a closed polygon.
    yaw : float
        Only its sign matters. If it is positive, the face points to image-right and points move right.

    Returns
    -------
    (N, 2) ndarray of float64
        The moved points. A point whose line misses the outline stays where it is.

    Examples
    --------
    >>> ua.uniform_landmarks([[4, 5]], [True], [[0, 0], [9, 0], [9, 9], [0, 9]], yaw=30)
    array([[9., 5.]])
    """
    moved = np.array(points, np.float64)
    corners = np.ascontiguousarray(outline, np.float64)
    if moved.ndim != 2 or corners.ndim != 2 or moved.shape[1] != 2 or corners.shape[1] != 2:
        raise ValueError("points and outline must both be (N, 2)")
    flags = np.zeros(len(moved), bool)
    flags[np.asarray(hidden) if len(hidden) else []] = True
    loop = len(moved) + np.arange(len(corners), dtype=np.int32)
    edges = np.stack([loop, np.roll(loop, -1)], axis=1)
    return mesh_landmarks(np.concatenate([moved, corners]), edges, flags, yaw)


def outline_at(vertices: np.ndarray, edges: np.ndarray, heights: np.ndarray, side: float) -> np.ndarray:
    """Find the point on the edges that lies farthest to ``side`` (+1 right, -1 left) at each height.

    It is NaN at a height that no edge crosses. Further columns of ``vertices``, such as depth, are
    interpolated along the edge too.
    """
    out = np.full((len(heights), vertices.shape[1]), np.nan)
    farthest_on_edges(vertices, edges, np.ascontiguousarray(heights), float(side), out)
    return out


def mesh_landmarks(vertices: np.ndarray, edges: np.ndarray, hidden: np.ndarray, yaw: float) -> np.ndarray:
    """Find the (N, 2) uniform landmarks of a mesh whose first ``len(hidden)`` vertices are landmarks."""
    points = vertices[: len(hidden), :2].copy()
    if hidden.any():
        x, y = points[hidden].T
        on_outline = outline_at(vertices, edges, y, 1 if yaw >= 0 else -1)[:, 0]
        points[hidden, 0] = np.where(np.isnan(on_outline), x, on_outline)
    return points
