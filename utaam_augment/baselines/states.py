"""T-AAM's estimate of a face's pose, light and expression, from its rigidly aligned pixels (III-B.3)."""

import numpy as np
from scipy.optimize import nnls

from .frame import normalise
from .patches import Patch

_WIDTH = 16
_RIDGE = 0.05
_ROUNDS = 3


def thumbnail(patch: Patch) -> np.ndarray:
    """The box and a little around it as a short vector, at mean 0 and variance 1."""
    margin = 3 * _WIDTH // 8
    return normalise(patch.level(_WIDTH)[margin:-margin, margin:-margin].ravel())[0]


class StateEstimator:
    """Projects a thumbnail on a complete (identity, pose, illumination, expression, pixel) tensor of them.

    The paper aligns the face by its detected eyes. A profile shows only one, so the box does it here.
    """

    def __init__(self, tensor: np.ndarray) -> None:
        self._means = tensor.mean(axis=0)
        self._people = np.ascontiguousarray(np.moveaxis(tensor - self._means, 0, -2))
        self._ridge = _RIDGE * tensor.shape[-1] * np.eye(len(tensor), dtype=np.float32)
        self._inverses = np.linalg.inv(self._people @ self._people.swapaxes(-1, -2) + self._ridge)

    def discrete(self, face: np.ndarray, given: list[np.ndarray | None]) -> list[np.ndarray]:
        """A mixture per mode: the ``given`` one, or the one state whose people explain the face best."""
        error = (face - self._means)[..., None]
        along = self._people @ error
        costs = np.square(error).sum(axis=(-2, -1)) - (along * (self._inverses @ along)).sum(axis=(-2, -1))
        for states, state in zip(np.indices(costs.shape), given, strict=True):
            if state is not None:
                costs[states != state.argmax()] = np.inf
        best = np.unravel_index(costs.argmin(), costs.shape)
        picks = [np.eye(size, dtype=np.float32)[state] for size, state in zip(costs.shape, best, strict=True)]
        return [pick if state is None else state for pick, state in zip(picks, given, strict=True)]

    def continuous(self, face: np.ndarray, given: list[np.ndarray | None]) -> list[np.ndarray]:
        """Convex mixtures, by alternating least squares over identity and each mode, from `discrete`."""
        mixtures = self.discrete(face, given)
        for _ in range(_ROUNDS):
            people = mix(self._people, mixtures)
            error = face - mix(self._means, mixtures)
            identity = np.linalg.solve(people @ people.T + self._ridge, people @ error)
            conditions = self._means + identity @ self._people
            for mode in (mode for mode, state in enumerate(given) if state is None):
                others = mixtures[:mode] + mixtures[mode + 1 :]
                states = mix(np.moveaxis(conditions, mode, -2), others)
                # A heavy extra equation holds the sum at 1.
                weights = nnls(np.vstack([states.T, np.full(len(states), 1e3)]), np.append(face, 1e3))[0]
                mixtures[mode] = (weights / weights.sum()).astype(np.float32)
        return mixtures


def mix(tensor: np.ndarray, mixtures: list[np.ndarray]) -> np.ndarray:
    """Contract the leading modes of ``tensor``, one with each vector."""
    for mixture in mixtures:
        tensor = np.tensordot(mixture, tensor, 1)
    return tensor
