"""Estimate a face's pose, light and expression for T-AAM from its rigidly aligned pixels (paper, III-B.3).

A mode is pose, illumination or expression, and a state is one of a mode's values. A mixture has a weight
for each state of a mode, and sums to 1.
"""

import numpy as np
from scipy.optimize import nnls

from .frame import normalise
from .patches import Patch

_WIDTH = 16
_RIDGE = 0.05
_ROUNDS = 3
_SUM_WEIGHT = 1e3


def thumbnail(patch: Patch) -> np.ndarray:
    """Shrink the box and a small margin around it to a vector of pixels with mean 0 and variance 1."""
    margin = 3 * _WIDTH // 8
    return normalise(patch.level(_WIDTH)[margin:-margin, margin:-margin].ravel())[0]


class StateEstimator:
    """An estimator of a face's states, which projects its thumbnail on the training thumbnails.

    ``tensor`` holds those as (identity, pose, illumination, expression, pixel), without gaps. The paper
    aligns a face by its detected eyes. A profile shows only one eye, so faces are aligned by their boxes.
    """

    def __init__(self, tensor: np.ndarray) -> None:
        self._means = tensor.mean(axis=0)
        self._people = np.ascontiguousarray(np.moveaxis(tensor - self._means, 0, -2))
        self._ridge = _RIDGE * tensor.shape[-1] * np.eye(len(tensor), dtype=np.float32)
        self._inverses = np.linalg.inv(self._people @ self._people.swapaxes(-1, -2) + self._ridge)

    def discrete(self, face: np.ndarray, given: list[np.ndarray | None]) -> list[np.ndarray]:
        """Fill each None in ``given`` with the one-hot mixture whose training faces explain ``face`` best."""
        error = (face - self._means)[..., None]
        along = self._people @ error
        explained = (along * (self._inverses @ along)).sum(axis=(-2, -1))
        costs = np.square(error).sum(axis=(-2, -1)) - explained
        for states, state in zip(np.indices(costs.shape), given, strict=True):
            if state is not None:
                costs[states != state.argmax()] = np.inf
        best = np.unravel_index(costs.argmin(), costs.shape)
        picks = [np.eye(size, dtype=np.float32)[state] for size, state in zip(costs.shape, best, strict=True)]
        return [pick if state is None else state for pick, state in zip(picks, given, strict=True)]

    def continuous(self, face: np.ndarray, given: list[np.ndarray | None]) -> list[np.ndarray]:
        """Refine `discrete` to convex mixtures, by alternating least squares over identity and each mode."""
        mixtures = self.discrete(face, given)
        free_modes = [mode for mode, state in enumerate(given) if state is None]
        for _ in range(_ROUNDS):
            people = mix(self._people, mixtures)
            error = face - mix(self._means, mixtures)
            identity = np.linalg.solve(people @ people.T + self._ridge, people @ error)
            conditions = self._means + identity @ self._people
            for mode in free_modes:
                others = mixtures[:mode] + mixtures[mode + 1 :]
                states = mix(np.moveaxis(conditions, mode, -2), others)
                # One more equation, heavily weighted, makes the weights sum to 1.
                system = np.vstack([states.T, np.full(len(states), _SUM_WEIGHT)])
                weights, _ = nnls(system, np.append(face, _SUM_WEIGHT))
                mixtures[mode] = (weights / weights.sum()).astype(np.float32)
        return mixtures


def mix(tensor: np.ndarray, mixtures: list[np.ndarray]) -> np.ndarray:
    """Contract the leading modes of ``tensor``, one with each vector."""
    for mixture in mixtures:
        tensor = np.tensordot(mixture, tensor, 1)
    return tensor
