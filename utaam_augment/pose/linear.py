"""The shape model, linearised about the mean face on a regular grid of poses, for fitting to landmarks."""

from typing import TYPE_CHECKING

import numpy as np
from numba import njit

if TYPE_CHECKING:
    from ..model.utaam import UTAAM

_POSE_STEP = 8.5
_IDENTITY_COMPONENTS = 14


class LinearShapes:
    """Vertices as ``mean + coefficients @ basis`` at each node of a yaw x pitch grid.

    The first `n_identity` coefficients are principal components of the identity weights, of unit
    variance. The others are the weights of the expressions after the first.
    """

    def __init__(self, model: "UTAAM") -> None:
        shape = model.shape
        self.yaws, self.pitches = (
            np.linspace(low, high, int(np.ceil((high - low) / _POSE_STEP - 1e-6)) + 1)
            for low, high in (model.yaw_range, model.pitch_range)
        )
        people = shape.factors[0].astype(np.float64)
        energies = np.linalg.norm(shape.core.reshape(len(shape.core), -1), axis=1)
        directions = np.linalg.svd((people - people.mean(axis=0)) * energies, full_matrices=False)[0]
        self.n_identity = min(_IDENTITY_COMPONENTS, len(people) - 1, people.shape[1])
        everyone = np.full(len(people), 1 / len(people))
        identities = np.vstack([everyone, directions[:, : self.n_identity].T / np.sqrt(len(people))])
        states = np.eye(len(model.expressions))
        pairs = [(row, states[0]) for row in identities] + [(everyone, row - states[0]) for row in states[1:]]
        cores = np.stack(
            [
                (e @ shape.factors[2]) @ np.tensordot((i @ people).astype(np.float32), shape.core, 1)
                for i, e in pairs
            ]
        )
        poses = np.array([[shape.views.weights(y, p, rigid=True) for p in self.pitches] for y in self.yaws])
        table = np.tensordot(poses @ shape.factors[1], cores, (2, 1)).astype(np.float32) @ shape.factors[3].T
        table[:, :, 0] += shape.mean.ravel()
        self.table = table
        """(yaws, pitches, 1 + coefficients, 3 V) float32"""
        self.hidden = poses @ shape.hidden
        """(yaws, pitches, N)"""

    def at(self, yaw: float, pitch: float, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (V, 3) vertices, and which of the N landmarks are hidden."""
        return _at(self.table, self.hidden, self.yaws, self.pitches, yaw, pitch, coefficients)


def linear_shapes(model: "UTAAM") -> LinearShapes:
    if "linear" not in model.derived:
        model.derived["linear"] = LinearShapes(model)
    return model.derived["linear"]


@njit(cache=True)
def cell(nodes: np.ndarray, angle: float) -> tuple[int, int, float]:
    """The two evenly spaced nodes around an angle, and its place between them."""
    if len(nodes) == 1:
        return 0, 0, 0.0
    place = min(max((angle - nodes[0]) / (nodes[1] - nodes[0]), 0.0), len(nodes) - 1.0)
    low = min(int(place), len(nodes) - 2)
    return low, low + 1, place - low


@njit(cache=True, fastmath=True)
def _at(
    table: np.ndarray,
    hidden: np.ndarray,
    yaws: np.ndarray,
    pitches: np.ndarray,
    yaw: float,
    pitch: float,
    coefficients: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    left, right, u = cell(yaws, yaw)
    low, high, v = cell(pitches, pitch)
    vertices, share = np.zeros(table.shape[3], np.float32), np.zeros(hidden.shape[2])
    for i, along in (left, 1 - u), (right, u):
        for j, up in (low, 1 - v), (high, v):
            share += along * up * hidden[i, j]
            for k in range(table.shape[2]):
                weight, row = np.float32(along * up * (coefficients[k - 1] if k else 1.0)), table[i, j, k]
                for n in range(len(vertices)):
                    vertices[n] += weight * row[n]
    return vertices.astype(np.float64).reshape(-1, 3), share > 0.5
