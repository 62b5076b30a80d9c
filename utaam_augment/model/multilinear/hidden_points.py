"""Labelling the landmarks that the head itself hides."""

import numpy as np

from ...geometry.mesh import Mesh
from ...geometry.outline import mesh_landmarks
from .rigid import turned_rigidly


def place_landmarks(
    mesh: Mesh,
    vertices: np.ndarray,
    hidden: np.ndarray,
    yaw: float,
    pitch: float,
    frontal: np.ndarray | None = None,
) -> np.ndarray:
    """Find the (N, 2) labels of a posed mesh. Hidden points move to the outline, or stay behind the face.

    Parameters
    ----------
    vertices : (V, 3) ndarray
        The mesh at this ``yaw`` and ``pitch``. With ``frontal``, both may have leading axes.
    hidden : (N,) ndarray of bool
        The landmarks that this pose hides.
    frontal : (V, 3) ndarray, optional
        The same face seen from the front. Give it to keep hidden points behind the face, as 300W-LP does.

    Returns
    -------
    (N, 2) ndarray
    """
    if frontal is None:
        return mesh_landmarks(vertices, mesh.edges, hidden, yaw)
    landmarks = vertices[..., : mesh.n_points, :]
    in_space = turned_rigidly(frontal[..., : mesh.n_points, :], landmarks, hidden, yaw, pitch)
    return np.where(hidden[:, None], in_space, landmarks)[..., :2]
