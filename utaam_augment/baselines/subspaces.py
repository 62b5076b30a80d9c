"""The linear shape and texture models of an AAM (paper, eq. 1-2)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ..geometry.similarity import fit_similarity, invert, procrustes, transform_points


@dataclass(frozen=True)
class Subspace:
    """A (D,) mean, (K, D) orthonormal directions and the (K,) variances along them."""

    mean: np.ndarray
    basis: np.ndarray
    variances: np.ndarray

    @classmethod
    def spanning(cls, mean: np.ndarray, deviations: np.ndarray, samples: int, rank: int) -> "Subspace":
        """The leading directions of ``deviations``, whose rows hold the scatter of ``samples`` faces."""
        wide = len(deviations) < deviations.shape[1]
        gram = deviations @ deviations.T if wide else deviations.T @ deviations
        energies, vectors = eigh(gram, subset_by_index=(max(len(gram) - rank, 0), len(gram) - 1))
        keep = np.flatnonzero(energies > 1e-5 * energies[-1] + 1e-12)[::-1]
        energies, basis = energies[keep], vectors.T[keep]
        if wide:
            basis = basis @ deviations / np.sqrt(energies)[:, None]
        return cls(mean, basis, energies / samples)

    @classmethod
    def pca(cls, rows: np.ndarray, rank: int) -> "Subspace":
        mean = rows.mean(axis=0)
        return cls.spanning(mean, rows - mean, len(rows), rank)


def align_at_size(shapes: np.ndarray) -> np.ndarray:
    """Procrustes-aligned (M, N, 2) shapes, centred, at their average size."""
    aligned, mean = procrustes(shapes)
    return aligned * np.mean([np.hypot(*fit_similarity(mean, shape)[:, 0]) for shape in shapes])


def rigid_motions(mean: np.ndarray) -> np.ndarray:
    """(4, 2N) orthonormal: the ways in which a similarity moves a flat shape."""
    x, y = (mean.reshape(-1, 2) - mean.reshape(-1, 2).mean(axis=0)).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    motions = np.array([(x, y), (-y, x), (one, zero), (zero, one)]).swapaxes(1, 2).reshape(4, -1)
    return motions / np.linalg.norm(motions, axis=1, keepdims=True)


def without(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """``rows`` less their part in the span of an orthonormal ``basis``."""
    return rows - rows @ basis.T @ basis


def shape_subspace(aligned: np.ndarray, rank: int) -> Subspace:
    """The PCA of aligned shapes, each direction orthogonal to the similarities of their mean."""
    rows = aligned.reshape(len(aligned), -1)
    mean = rows.mean(axis=0)
    return Subspace.spanning(mean, without(rows - mean, rigid_motions(mean)), len(rows), rank)


def project(model: Subspace, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The similarity and weights of the model's shape for (N, 2) ``points``, and that shape."""
    placement = fit_similarity(model.mean.reshape(-1, 2), points)
    weights = model.basis @ (transform_points(invert(placement), points).ravel() - model.mean)
    shape = (model.mean + weights @ model.basis).reshape(-1, 2)
    return placement, weights, transform_points(placement, shape)
