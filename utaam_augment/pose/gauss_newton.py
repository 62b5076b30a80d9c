"""Fitting a parametric shape to landmarks, by regularised Gauss-Newton.

A *state* is the paper's p as one vector: the similarity as two complex numbers (scale and roll, then
shift), followed by the shape's K coefficients.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np

from ..support.compiled import kernel

Linearise = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""A function from (B, K) coefficients to the (B, 2N) float32 shapes and their (B, K, 2N) derivatives."""

_FAR = 1e9
_MAX_RESIZE = 0.25


def free_limits(size: int) -> np.ndarray:
    """Make (3, size) limits that leave the parameters free, except for a cap on each step of scale and roll.

    The rows hold each parameter's lowest value, its highest value and its longest step.
    """
    limits = np.repeat([[-_FAR], [_FAR], [_FAR]], size, axis=1)
    limits[2, :2] = _MAX_RESIZE
    return limits


def gauss_newton(
    linearise: Linearise,
    targets: np.ndarray,
    weights: np.ndarray,
    states: np.ndarray,
    priors: Iterable[np.ndarray],
    limits: np.ndarray,
) -> None:
    """Fit a batch of states to their target points, in place.

    The cost is the weighted sum of the points' squared distances, in the shape's own frame, plus the prior.

    Parameters
    ----------
    targets : (B, N) complex128 ndarray
        The points to fit, as ``x + iy``.
    weights : (N,) ndarray
        The weight of each point.
    states : (B, 4 + K) float64 ndarray
        The starting states, which are overwritten.
    priors : iterable of (4 + K,) ndarray
        The weight of each parameter's square. One step is taken for each item.
    limits : (3, 4 + K) ndarray
        See `free_limits`.
    """
    size = states.shape[1]
    rows = np.zeros((size + 1, 2 * len(weights)), np.float32)
    scratch = np.empty((2, size + 1, size))
    for prior in priors:
        shapes, derivatives = linearise(states[:, 4:])
        for b in range(len(states)):
            _step(shapes[b], derivatives[b], targets[b], weights, prior, limits, states[b], rows, scratch)


@kernel(fastmath=True)
def _step(
    shape: np.ndarray,
    derivatives: np.ndarray,
    target: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    limits: np.ndarray,
    state: np.ndarray,
    rows: np.ndarray,
    scratch: np.ndarray,
) -> None:
    size = len(state)
    a, b = state[0], state[1]  # The scale and roll, as a + ib.
    # The weighted Jacobian, with the residual as one more row. Its Gram matrix holds the normal equations.
    for n in range(len(target)):
        i, j = 2 * n, 2 * n + 1
        root = math.sqrt(weights[n])
        x, y = target[n].real - state[2], target[n].imag - state[3]
        rows[0, i] = rows[1, j] = root * shape[i]
        rows[0, j], rows[1, i] = root * shape[j], -root * shape[j]
        rows[2, i] = rows[3, j] = root
        rows[size, i] = root * ((a * x + b * y) / (a * a + b * b) - shape[i])
        rows[size, j] = root * ((a * y - b * x) / (a * a + b * b) - shape[j])
        for k in range(size - 4):
            rows[4 + k, i], rows[4 + k, j] = root * derivatives[k, i], root * derivatives[k, j]
    system, factor = scratch[0], scratch[1]
    for j in range(size):
        for i in range(j, size + 1):
            product = np.float32(0)
            for n in range(len(shape)):
                product += rows[i, n] * rows[j, n]
            system[i, j] = product
        system[j, j] += prior[j]
        system[size, j] -= prior[j] * state[j]

    _solve(system, factor)
    step = factor[size]
    for k in range(size):
        lowest = max(limits[0, k] - state[k], -limits[2, k])
        highest = min(limits[1, k] - state[k], limits[2, k])
        allowed = min(max(step[k], lowest), highest)
        if allowed != step[k]:
            # A parameter stops at its limit, and the others must not count on its going further.
            system[k, k] += _FAR
            system[size, k] += _FAR * allowed
            _solve(system, factor)
    state[0], state[1] = a + a * step[0] - b * step[1], b + b * step[0] + a * step[1]
    state[2] += a * step[2] - b * step[3]
    state[3] += b * step[2] + a * step[3]
    for k in range(4, size):
        state[k] = min(max(state[k] + step[k], limits[0, k]), limits[1, k])


@kernel(fastmath=True)
def _solve(system: np.ndarray, lower: np.ndarray) -> None:
    """Solve the normal equations by Cholesky decomposition, leaving the solution in ``lower``'s last row.

    ``system`` holds the matrix's lower triangle, with the right-hand side as one more row.
    """
    size = system.shape[1]
    for j in range(size):
        for i in range(j, size + 1):
            rest = system[i, j]
            for k in range(j):
                rest -= lower[i, k] * lower[j, k]
            lower[i, j] = math.sqrt(max(rest, 1e-9)) if i == j else rest / lower[j, j]
    for i in range(size - 1, -1, -1):
        lower[size, i] /= lower[i, i]
        for k in range(i):
            lower[size, k] -= lower[i, k] * lower[size, i]
