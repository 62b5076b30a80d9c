"""The shape model, linearised about the mean face on a regular grid of poses, for fitting to landmarks."""

import numpy as np

from ..model.multilinear.model import MultilinearModel
from ..model.multilinear.rigid import turned_rigidly
from ..support.compiled import kernel

_POSE_STEP = 8.5
_IDENTITY_COMPONENTS = 14


class LinearShapes:
    """Vertices as ``mean + coefficients @ basis`` at each node of a yaw x pitch grid.

    The first `n_identity` coefficients are principal components of the identity weights, of unit
    variance. The others are the weights of the expressions after the first.

    Attributes
    ----------
    angles : (nodes, 2) ndarray
        The yaw and pitch of each node, in degrees.
    table : (nodes, 1 + coefficients, 3 V) float32 ndarray
        The mean and then the basis at each node.
    hidden : (nodes, N) ndarray
        How far each landmark is hidden at each node. Above 0.5, it counts as hidden.
    """

    def __init__(self, model: MultilinearModel) -> None:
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
        # Each row of the table is the model at one pair of identity and expression weights.
        pairs = [(row, states[0]) for row in identities] + [(everyone, row - states[0]) for row in states[1:]]
        cores = []
        for identity, expression in pairs:
            core = np.tensordot((identity @ people).astype(np.float32), shape.core, 1)
            cores.append((expression @ shape.factors[2]) @ core)
        self.angles = np.array([(yaw, pitch) for yaw in self.yaws for pitch in self.pitches])
        poses = np.array([shape.views.weights(yaw, pitch, rigid=True) for yaw, pitch in self.angles])
        by_node = np.tensordot(poses @ shape.factors[1], cores, (1, 1))
        self.table = by_node.astype(np.float32) @ shape.factors[3].T
        self.table[:, 0] += shape.mean.ravel()
        self.table[:, 0] += [
            np.pad(model.anatomy.jaw_shifts(yaw), ((0, 0), (0, 1))).ravel() for yaw, _ in self.angles
        ]
        self.hidden = poses @ shape.hidden
        self._grid = np.array([(nodes[0], np.ptp(nodes), len(nodes)) for nodes in (self.yaws, self.pitches)])
        self._hidden_table = self.hidden[:, None].astype(np.float32)

    def linearise(self, table: np.ndarray, parameters: np.ndarray, n_derivatives: int) -> np.ndarray:
        """Evaluate a table laid out like `table` at ``parameters``: the yaw, the pitch and the coefficients.

        The first row of the result is the value. The others are its derivatives with respect to the first
        ``n_derivatives`` parameters.
        """
        out = np.zeros((1 + n_derivatives, table.shape[2]), np.float32)
        _read_grid(table, self._grid, parameters, out)
        return out

    def at(self, yaw: float, pitch: float, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a face's (V, 3) vertices, and which of its N landmarks are hidden."""
        parameters = np.concatenate([(yaw, pitch), coefficients])
        vertices = self.linearise(self.table, parameters, 0).astype(np.float64).reshape(-1, 3)
        return vertices, self.linearise(self._hidden_table, parameters, 0)[0] > 0.5

    def rigid(self, yaw: float, pitch: float, coefficients: np.ndarray) -> np.ndarray:
        """Return the (N, 3) landmarks of the frontal face turned as a rigid body to this pose."""
        front, _ = self.at(0, 0, coefficients)
        posed, hidden = self.at(yaw, pitch, coefficients)
        return turned_rigidly(front[: len(hidden)], posed[: len(hidden)], hidden, yaw, pitch)


@kernel(fastmath=True)
def _read_grid(table: np.ndarray, grid: np.ndarray, parameters: np.ndarray, out: np.ndarray) -> None:
    """Interpolate the table bilinearly in yaw and pitch, and add the value and derivatives to ``out``.

    For each angle, ``grid`` holds its first node, its span and its number of nodes.
    """
    for corner in range(4):
        i, along, per_yaw = _node_beside(grid[0], parameters[0], corner // 2)
        j, up, per_pitch = _node_beside(grid[1], parameters[1], corner % 2)
        node = i * int(grid[1, 2]) + j
        for k in range(table.shape[1]):
            row = table[node, k]
            coefficient = parameters[k + 1] if k else 1.0
            _add(out[0], row, coefficient * along * up)
            if len(out) > 1:
                _add(out[1], row, coefficient * per_yaw * up)
                _add(out[2], row, coefficient * along * per_pitch)
                if k:
                    _add(out[2 + k], row, along * up)


@kernel()
def _node_beside(axis: np.ndarray, angle: float, above: int) -> tuple[int, float, float]:
    """Return the node below or above an angle, its interpolation weight, and that weight's slope."""
    first, span, count = axis[0], axis[1], axis[2]
    if count == 1:
        return 0, 0.5, 0.0
    slope = (count - 1) / span
    place = min((angle - first) * slope, count - 1.000001) if angle > first else 0.0
    return (int(place) + 1, place % 1, slope) if above else (int(place), 1 - place % 1, -slope)


@kernel(fastmath=True)
def _add(out: np.ndarray, row: np.ndarray, weight: float) -> None:
    for n in range(len(out)):
        out[n] += np.float32(weight) * row[n]
