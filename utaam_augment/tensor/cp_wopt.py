"""CP-WOPT: a CP model fitted to the observed samples, all factors at once, by L-BFGS (paper, IV-C)."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

_LBFGS_OPTIONS = {"maxiter": 60, "maxcor": 5}


class WeightedError:
    """Half the squared error of a CP model on the observed samples, plus a ridge on its factors.

    Called with the factors stacked into one flat vector, it returns that loss and its gradient.
    """

    def __init__(self, tensor: np.ndarray, observed: np.ndarray, ridge: float) -> None:
        self.samples = tensor[observed]
        self.cells = np.nonzero(observed)
        self.ridge = ridge
        self.ends = np.cumsum(tensor.shape)
        count = len(self.samples)
        # For each mode, a sparse matrix that sums the samples in each of its states.
        self.gather = [
            csr_array((np.ones(count, tensor.dtype), (states, np.arange(count))), (size, count))
            for states, size in zip(self.cells, observed.shape, strict=True)
        ]

    def factors(self, flat: np.ndarray) -> list[np.ndarray]:
        """Split the flat vector into one (size, rank) matrix per mode."""
        return np.split(flat.reshape(self.ends[-1], -1).astype(self.samples.dtype), self.ends[:-1])

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        *leading, last = self.factors(flat)
        rows = [factor[states] for factor, states in zip(leading, self.cells, strict=True)]
        # A mode's gradient needs the product of the other modes' rows: those before it and those after.
        before = [np.ones_like(rows[0])]
        for row in rows:
            before.append(before[-1] * row)
        error = before[-1] @ last.T - self.samples
        gradients = [error.T @ before[-1]]
        after = error @ last
        for mode in reversed(range(len(rows))):
            gradients.append(self.gather[mode] @ (before[mode] * after))
            after *= rows[mode]
        loss = np.square(error).sum(dtype=np.float64) + self.ridge * flat @ flat
        return float(loss) / 2, np.concatenate(gradients[::-1]).ravel() + self.ridge * flat


def cp_wopt(start: np.ndarray, observed: np.ndarray, rank: int, ridge: float) -> np.ndarray:
    """Return a copy of ``start`` whose missing samples come from a CP model of this ``rank``.

    The model fits the deviations from each condition's mean over mode 0. The guesses in ``start`` only
    set the initial factors, and the mean of a condition with no observed sample. ``ridge`` applies to
    deviations scaled to a mean squared length of 1.
    """
    seen = observed[..., None]
    counts = seen.sum(axis=0)
    mean = np.where(counts, (start * seen).sum(axis=0) / counts.clip(min=1), start.mean(axis=0))
    deviations = start - mean.astype(start.dtype)
    scale = float(np.sqrt(np.square(deviations[observed]).sum(axis=1).mean())) or 1.0
    deviations /= scale
    error = WeightedError(deviations, observed, ridge)
    first = np.concatenate(_first_factors(deviations, rank)).ravel()
    best = minimize(error, first, jac=True, method="L-BFGS-B", options=_LBFGS_OPTIONS)
    *leading, last = error.factors(best.x)
    rows = [factor[states] for factor, states in zip(leading, np.nonzero(~observed), strict=True)]
    filled = start.copy()
    filled[~observed] = np.broadcast_to(mean, start.shape)[~observed] + scale * np.prod(rows, axis=0) @ last.T
    return filled


def _first_factors(tensor: np.ndarray, rank: int) -> list[np.ndarray]:
    """Build initial factors greedily. Each rank-one term fits the principal direction with most residual."""
    samples = tensor.reshape(-1, tensor.shape[-1])
    directions = np.linalg.eigh(samples.T @ samples)[1][:, -rank:]
    scores = directions.T @ samples.T
    energies = np.square(scores).sum(axis=1)
    terms = []
    for _ in range(rank):
        chosen = energies.argmax()
        rest = scores[chosen]
        vectors = []
        term = np.ones(1, tensor.dtype)
        for size in tensor.shape[:-1]:
            unfolded = rest.reshape(size, -1)
            vectors.append(np.linalg.svd(unfolded, full_matrices=False)[0][:, 0])
            rest = vectors[-1] @ unfolded
            term = np.outer(term, vectors[-1]).ravel()
        weight = float(rest[0])
        scores[chosen] -= weight * term
        energies[chosen] -= weight**2
        vectors.append(directions[:, chosen] * np.sign(weight))
        terms.append([vector * abs(weight) ** (1 / tensor.ndim) for vector in vectors])
    return [np.stack(vectors, axis=1).astype(np.float64) for vectors in zip(*terms, strict=True)]
