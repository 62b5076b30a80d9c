"""Estimate unlabelled (NaN) points from the rest of their shape, so that such faces can be trained on."""

import numpy as np

from ...geometry.similarity import align, fit_similarity, invert, transform_points

MAX_MODES = 40
MAX_SHAPES = 2000
ITERATIONS = 4
NOISE = 0.02
"""The expected error of a label, in the unit of the mean shape, whose standard deviation is about 1."""


class GapFiller:
    """A PCA shape model, learnt by filling the gaps of (M, N, 2) ``shapes`` and refitting a few times."""

    def fit(self, shapes: np.ndarray) -> "GapFiller":
        known = np.isfinite(shapes).all(axis=2)
        if not known.any(axis=0).all():
            raise ValueError(
                f"point {known.any(axis=0).argmin()} is labelled in no face: drop it from them all"
            )
        # Take evenly spaced faces, and for each point one face that has it.
        chosen = np.union1d(np.arange(0, len(shapes), 1 + len(shapes) // MAX_SHAPES), known.argmax(axis=0))
        shapes = shapes[chosen].astype(np.float64)
        mean = shapes[known[chosen].sum(axis=1).argmax()]
        for _ in range(ITERATIONS):
            mean = (mean - np.nanmean(mean, axis=0)) / np.nanstd(mean, axis=0).max()
            aligned = np.stack([_align_shared(shape, mean) for shape in shapes])
            counts = np.isfinite(aligned).sum(axis=0)
            mean = np.nansum(aligned, axis=0) / np.where(counts, counts, np.nan)
        if np.isnan(mean).any():
            raise ValueError("the faces have too few labelled points in common to relate them to each other")
        aligned = np.where(np.isnan(aligned), mean, aligned)
        for _ in range(ITERATIONS):
            self.mean = aligned.mean(axis=0)
            centred = (aligned - self.mean).reshape(len(aligned), -1)
            _, values, modes = np.linalg.svd(centred, full_matrices=False)
            spread = values[:MAX_MODES, None] / np.sqrt(len(aligned))
            self.modes = (spread * modes[:MAX_MODES]).T.reshape(*mean.shape, -1)
            aligned = np.stack([align(self.fill(shape), self.mean) for shape in shapes])
        return self

    def fill(self, shape: np.ndarray) -> np.ndarray:
        """Replace the NaN points of an (N, 2) shape with the likeliest ones. It needs two distinct points."""
        known = np.isfinite(shape).all(axis=1)
        if known.all():
            return shape
        modes = self.modes[known].reshape(-1, self.modes.shape[2])
        projector = np.linalg.solve(modes.T @ modes + NOISE**2 * np.eye(modes.shape[1]), modes.T)
        estimate = self.mean
        for _ in range(ITERATIONS):
            to_image = fit_similarity(estimate[known], shape[known])
            seen = transform_points(invert(to_image), shape[known])
            estimate = self.mean + self.modes @ (projector @ (seen - self.mean[known]).ravel())
        estimate = transform_points(fit_similarity(estimate[known], shape[known]), estimate)
        return np.where(known[:, None], shape, estimate).astype(shape.dtype)


def _align_shared(shape: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Align ``shape`` to ``target`` by the points that both have. The result is NaN if those are too few."""
    shared = np.isfinite(shape + target).all(axis=1)
    if shared.sum() < 2 or not np.ptp(shape[shared], axis=0).any():
        return np.full_like(shape, np.nan)
    return transform_points(fit_similarity(shape[shared], target[shared]), shape)
