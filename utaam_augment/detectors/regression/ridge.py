"""Weighted ridge regression from sums, so that memory does not grow with the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack


@dataclass(frozen=True)
class Regressor:
    """The paper's weak regressor, ``features @ matrix + bias``. ``matrix`` is (D, T) float32."""

    matrix: np.ndarray
    bias: np.ndarray

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return features @ self.matrix + self.bias

    def reduced(self, rank: int, mean_features: np.ndarray) -> "Regressor":
        """Keep only the ``rank`` strongest output directions, and the same output at ``mean_features``."""
        directions = output_directions(self.matrix)[:rank]
        matrix = self.matrix @ directions.T @ directions
        return Regressor(matrix, self.bias + mean_features @ (self.matrix - matrix))


def output_directions(matrix: np.ndarray) -> np.ndarray:
    """Return (rank, T) orthonormal rows that span the rows of ``matrix``, the strongest first."""
    energies, vectors = np.linalg.eigh(matrix.T.astype(np.float64) @ matrix)
    return np.ascontiguousarray(vectors.T[energies >= 1e-11 * energies[-1]][::-1], np.float32)


class Moments:
    """The sums over rows that ridge regression needs, in float32.

    They are taken about ``origin``, a (D,) point near the features' mean, which keeps them well conditioned.
    """

    def __init__(self, origin: np.ndarray, n_targets: int) -> None:
        self.origin = origin.astype(np.float32)
        self.count = 0
        self.feature_sum = np.zeros(len(origin))
        self.target_sum = np.zeros(n_targets)
        self.gram = np.zeros((len(origin), len(origin)), np.float32, order="F")  # Lower triangle only.
        self.cross = np.zeros((len(origin), n_targets), np.float32)

    def add(self, features: np.ndarray, targets: np.ndarray) -> None:
        """Add a block of (B, D) features and their (B, T) targets."""
        centred = np.subtract(features, self.origin, dtype=np.float32)
        self.count += len(centred)
        self.feature_sum += centred.sum(axis=0)
        self.target_sum += targets.sum(axis=0)
        self.gram = blas.ssyrk(1.0, centred.T, 1.0, self.gram, lower=1, overwrite_c=1)
        self.cross += centred.T @ targets.astype(np.float32, copy=False)


class Neighbourhood(NamedTuple):
    """The indices of some ``targets``, and the sorted ones of the ``features`` that say most about them."""

    targets: np.ndarray
    features: np.ndarray


LOCAL_SHARE = 0.7
"""The share of a regressor that is solved by neighbourhoods. The rest is solved from all the features."""


def solve_ridge(
    moments: Sequence[Moments],
    weights: Sequence[float],
    ridge: float,
    neighbourhoods: Sequence[Neighbourhood] = (),
) -> Regressor:
    """Minimise the weighted mean squared error plus ``ridge`` times the matrix's squared norm (eq. 20).

    ``weights`` has one number for each of ``moments``: the weight of each of its rows. The moments must share
    one origin. The bias is not penalised.

    The paper has no ``neighbourhoods``. Each is also solved by itself, with its few features, and that
    solution is blended in: it needs fewer rows, and leans less on how the targets happen to go together.
    """
    total = sum(weight * part.count for part, weight in zip(moments, weights, strict=True))
    if not total > 0:
        raise ValueError("every training sample has a weight of zero")
    shares = [(part, float(w / total)) for part, w in zip(moments, weights, strict=True) if w]
    mean = np.sum([share * part.feature_sum for part, share in shares], axis=0)
    target_mean = np.sum([share * part.target_sum for part, share in shares], axis=0)
    cross = sum(share * part.cross for part, share in shares) - np.outer(mean, target_mean)

    first_part, first_share = shares[0]
    gram = first_part.gram * np.float32(first_share)
    for part, share in shares[1:]:
        blas.saxpy(part.gram.ravel("F"), gram.ravel("F"), a=share)
    gram = blas.ssyr(-1.0, mean, a=gram, lower=1, overwrite_a=1)
    gram[np.diag_indices(len(gram))] += ridge
    # These come first, because solving overwrites the matrix.
    local = [
        _solved(gram[np.ix_(features, features)], cross[np.ix_(features, targets)], ridge)
        for targets, features in neighbourhoods
    ]
    matrix = _solved(gram, cross, ridge)
    for (targets, features), solution in zip(neighbourhoods, local, strict=True):
        matrix[:, targets] *= 1 - LOCAL_SHARE
        matrix[np.ix_(features, targets)] += LOCAL_SHARE * solution
    bias = target_mean - (mean + moments[0].origin) @ matrix
    return Regressor(np.ascontiguousarray(matrix), bias.astype(np.float32))


def _solved(gram: np.ndarray, cross: np.ndarray, ridge: float) -> np.ndarray:
    """Solve the normal equations, given the lower triangle of ``gram`` with the ``ridge`` added."""
    _, matrix, failed = lapack.sposv(gram, cross, lower=1, overwrite_a=1)
    if failed or not np.isfinite(matrix).all():
        raise ValueError(f"ridge={ridge:g} is too small for these features, or they are not finite")
    return matrix
