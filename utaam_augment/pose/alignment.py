"""Align each of K mean shapes to a face, and to its mirror image. Points are complex, ``x + iy``."""

import numpy as np

from ..support.compiled import kernel


@kernel()
def best_alignment(
    target: np.ndarray, weights: np.ndarray, means: np.ndarray
) -> tuple[int, int, complex, complex, np.ndarray]:
    """Find which of the (K, n) ``means`` fits the (n,) ``target`` best by weighted least squares.

    Returns 1 if the target must be mirrored and else 0, the mean's index, and its factor and shift. Last come
    the (2,) shares of the target's spread that its best mean leaves unexplained, as it is and mirrored.
    """
    total_weight = weights.sum()
    centre = 0j
    for n in range(len(target)):
        centre += weights[n] / total_weight * target[n]
    own_spread = 0.0
    for n in range(len(target)):
        own_spread += weights[n] / total_weight * _square(target[n] - centre)
    most = np.zeros(2)
    best = 0, 0, 0j, 0j
    for k in range(len(means)):
        mean_centre = plain = mirrored = 0j
        spread = 1e-12
        for n in range(len(target)):
            weighted = weights[n] / total_weight * means[k, n]
            offset = target[n] - centre
            mean_centre += weighted
            spread += (weighted * means[k, n].conjugate()).real
            plain += offset * weighted.conjugate()
            mirrored -= (offset * weighted).conjugate()
        spread -= _square(mean_centre)
        for side, product in enumerate((plain, mirrored)):
            explained = _square(product) / spread
            if explained > max(most[0], most[1]):
                factor = product / spread
                best = side, k, factor, (-centre.conjugate() if side else centre) - factor * mean_centre
            most[side] = max(most[side], explained)
    for side in range(2):
        most[side] = 1 - most[side] / own_spread
    return best[0], best[1], best[2], best[3], most


@kernel()
def misfits(targets: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Collect the unexplained shares of (M, n) ``targets`` as (2, M). NaN points are left out."""
    out = np.full((2, len(targets)), np.nan)
    target, weights = np.empty(targets.shape[1], np.complex128), np.empty(targets.shape[1])
    for m in range(len(targets)):
        for n in range(len(target)):
            weights[n] = np.isfinite(targets[m, n].real + targets[m, n].imag)
            target[n] = targets[m, n] if weights[n] else 0
        if weights.sum() > 2:
            out[0, m], out[1, m] = best_alignment(target, weights, means)[4]
    return out


@kernel()
def _square(point: complex) -> float:
    return point.real**2 + point.imag**2
