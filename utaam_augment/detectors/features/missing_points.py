"""Estimate unlabelled (NaN) points from the rest of their shape, so that such faces can be trained on."""

import numpy as np

from ...geometry.similarity import align, fit_similarity, invert, transform_points

MAX_MODES = 40
MAX_SHAPES = 2000


class GapFiller:
    """A PCA shape model, learnt by filling the gaps of (M, N, 2) ``shapes`` and refitting a few times."""

    def fit(self, shapes: np.ndarray, iterations: int = 4) -> "GapFiller":
        known = np.isfinite(shapes).all(axis=2)
        if not known.any(axis=0).all():
            raise ValueError(
                f"point {known.any(axis=0).argmin()} is labelled in no face: drop it from them all"
            )
        # A spread of the faces, and one that has each point.
        chosen = np.union1d(np.arange(0, len(shapes), 1 + len(shapes) // MAX_SHAPES), known.argmax(axis=0))
        shapes, known = shapes[chosen].astype(np.float64), known[chosen]
        mean = shapes[known.sum(axis=1).argmax()]
        for _ in range(iterations):
            mean = (mean - np.nanmean(mean, axis=0)) / np.nanstd(mean, axis=0).max()
            aligned = np.stack([_align_shared(shape, mean) for shape in shapes])
            counts = np.isfinite(aligned).sum(axis=0)
            mean = np.nansum(aligned, axis=0) / np.where(counts, counts, np.nan)
        if np.isnan(mean).any():
            raise ValueError("the faces have too few labelled points in common to relate them to each other")
        self.mean, aligned = mean, np.where(np.isnan(aligned), mean, aligned)
        for _ in range(iterations):
            self.mean = aligned.mean(axis=0)
            _, values, modes = np.linalg.svd((aligned - self.mean).reshape(len(aligned), -1), False)
            spread = values[:MAX_MODES, None] / np.sqrt(len(aligned))
            self.modes = (spread * modes[:MAX_MODES]).T.reshape(*mean.shape, -1)
            aligned = np.stack([align(self.fill(shape), self.mean) for shape in shapes])
        return self

    def fill(self, shape: np.ndarray, noise: float = 0.02) -> np.ndarray:
        """The (N, 2) ``shape`` with its most likely points in place of NaN. It needs two distinct points."""
        known = np.isfinite(shape).all(axis=1)
        if known.all():
            return shape
        modes = self.modes[known].reshape(-1, self.modes.shape[2])
        projector = np.linalg.solve(modes.T @ modes + noise**2 * np.eye(modes.shape[1]), modes.T)
        estimate = self.mean
        for _ in range(4):
            to_image = fit_similarity(estimate[known], shape[known])
            seen = transform_points(invert(to_image), shape[known])
            estimate = self.mean + self.modes @ (projector @ (seen - self.mean[known]).ravel())
        estimate = transform_points(fit_similarity(estimate[known], shape[known]), estimate)
        return np.where(known[:, None], shape, estimate).astype(shape.dtype)


def _align_shared(shape: np.ndarray, target: np.ndarray) -> np.ndarray:
    """``shape`` aligned to ``target`` by the points that both have; all NaN if those are too few."""
    shared = np.isfinite(shape + target).all(axis=1)
    if shared.sum() < 2 or not np.ptp(shape[shared], axis=0).any():
        return np.full_like(shape, np.nan)
    return transform_points(fit_similarity(shape[shared], target[shared]), shape)
