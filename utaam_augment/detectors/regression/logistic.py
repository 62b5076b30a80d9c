"""Weighted logistic regression, by Newton's method."""

import numpy as np
from scipy.special import expit

from .ridge import Regressor

_NEWTON_STEPS = 8


def solve_logistic(features: np.ndarray, labels: np.ndarray, weights: np.ndarray, ridge: float) -> Regressor:
    """Fit a regressor for the log odds that a row of (B, D) ``features`` has a true label.

    It minimises the weighted mean cross-entropy plus half of ``ridge`` times the matrix's squared norm. The
    bias is not penalised. Both labels must occur.
    """
    shares = weights / weights.sum()
    origin = features.mean(axis=0)
    rows = np.column_stack([features - origin, np.ones(len(features), features.dtype)])
    penalties = np.append(np.full(len(origin), ridge), 0)
    solution = np.zeros(len(penalties))
    for _ in range(_NEWTON_STEPS):
        chances = expit(rows @ solution.astype(rows.dtype))
        scaled = rows * np.sqrt(shares * chances * (1 - chances)).astype(rows.dtype)[:, None]
        gradient = (shares * (chances - labels)).astype(rows.dtype) @ rows + penalties * solution
        solution -= np.linalg.solve(scaled.T @ scaled + np.diag(penalties), gradient)
    matrix, bias = solution[:-1, None], solution[-1:]
    return Regressor(matrix.astype(np.float32), (bias - origin @ matrix).astype(np.float32))
