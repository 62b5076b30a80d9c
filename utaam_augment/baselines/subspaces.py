"""The linear shape and texture models of an AAM (paper, eq. 1-2)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from ..geometry.similarity import fit_similarity, invert, procrustes, transform_points


@dataclass(frozen=True)
class Subspace:
    """A linear model: a (D,) mean, (K, D) orthonormal directions and the (K,) variances along them."""

    mean: np.ndarray
    basis: np.ndarray
    variances: np.ndarray

    @classmethod
    def spanning(cls, mean: np.ndarray, deviations: np.ndarray, samples: int, rank: int) -> "Subspace":
        """Find the leading directions of ``deviations``, whose rows hold the scatter of ``samples`` faces."""
        wide = len(deviations) < deviations.shape[1]
        gram = deviations @ deviations.T if wide else deviations.T @ deviations
        energies, vectors = eigh(gram, subset_by_index=(max(len(gram) - rank, 0), len(gram) - 1))
        keep = np.flatnonzero(energies > 1e-5 * energies[-1] + 1e-12)[::-1]
        energies = energies[keep]
        basis = vectors.T[keep]
        if wide:
            basis = basis @ deviations / np.sqrt(energies)[:, None]
        return cls(mean, basis, energies / samples)

    @classmethod
    def pca(cls, rows: np.ndarray, rank: int) -> "Subspace":
        mean = rows.mean(axis=0)
        return cls.spanning(mean, rows - mean, len(rows), rank)


def align_at_size(shapes: np.ndarray) -> np.ndarray:
    """Align and centre (M, N, 2) shapes by Procrustes analysis, keeping their average size."""
    aligned, mean = procrustes(shapes)
    return aligned * np.mean([np.hypot(*fit_similarity(mean, shape)[:, 0]) for shape in shapes])


def rigid_motions(mean: np.ndarray) -> np.ndarray:
    """Return the (4, 2N) orthonormal directions in which a similarity moves a flattened shape."""
    x, y = (mean.reshape(-1, 2) - mean.reshape(-1, 2).mean(axis=0)).T
    one, zero = np.ones_like(x), np.zeros_like(x)
    motions = np.array([(x, y), (-y, x), (one, zero), (zero, one)]).swapaxes(1, 2).reshape(4, -1)
    return motions / np.linalg.norm(motions, axis=1, keepdims=True)


def without(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Remove from ``rows`` their projection on an orthonormal ``basis``."""
    return rows - rows @ basis.T @ basis


def shape_subspace(aligned: np.ndarray, rank: int) -> Subspace:
    """Compute the PCA of aligned shapes, with each direction orthogonal to their mean's `rigid_motions`."""
    rows = aligned.reshape(len(aligned), -1)
    mean = rows.mean(axis=0)
    return Subspace.spanning(mean, without(rows - mean, rigid_motions(mean)), len(rows), rank)


def project(model: Subspace, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Project (N, 2) points on a shape model. Return the similarity, the weights and the projected points."""
    placement = fit_similarity(model.mean.reshape(-1, 2), points)
    weights = model.basis @ (transform_points(invert(placement), points).ravel() - model.mean)
    shape = (model.mean + weights @ model.basis).reshape(-1, 2)
    return placement, weights, transform_points(placement, shape)
