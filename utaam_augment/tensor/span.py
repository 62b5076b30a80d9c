"""Coordinates of long samples in their own span, where completion is cheap."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr

from .hosvd import blocks

_EXACT_SAMPLES = 1200
_SKETCH_RANK = 384


class SampleSpan:
    """The principal coordinates of the ``chosen`` rows of a (samples, values) matrix, which is not copied.

    A missing sample is a whole row, and completion only ever mixes rows, so it gives the same result
    on these `scores` as on the values. Nothing is lost with up to 1,200 rows or up to 384 values;
    past both, a randomised SVD keeps the leading 384 directions.
    """

    def __init__(self, rows: np.ndarray, chosen: np.ndarray, rng: np.random.Generator) -> None:
        self._rows = rows
        self._chosen = np.flatnonzero(chosen)
        count, n_values = len(self._chosen), rows.shape[1]
        has_few_values = n_values < count and n_values <= _SKETCH_RANK
        sketch = self._sketch(rng) if count > _EXACT_SAMPLES or has_few_values else None
        size = count if sketch is None else min(_SKETCH_RANK, n_values)
        gram = np.zeros((size, size))
        for _, _, part in self._centred():
            part = part if sketch is None else sketch.T @ part
            gram += part @ part.T
        energies, vectors = np.linalg.eigh(gram)
        keep = np.flatnonzero(energies > 10 * np.finfo(rows.dtype).eps * energies[-1])[::-1]
        left = vectors[:, keep] if sketch is None else sketch @ vectors[:, keep]
        lengths = np.sqrt(energies[keep])
        self.scores = (left * lengths).astype(rows.dtype)
        """The (chosen rows, directions) coordinates, with the direction of most variance first."""
        self._mixing = (left / lengths).T.astype(rows.dtype)

    def write(self, scores: np.ndarray, where: np.ndarray) -> None:
        """Put the samples that have these ``scores`` in the rows that the bool array ``where`` marks."""
        for block, mean, part in self._centred():
            self._rows[where, block] = mean + np.linalg.multi_dot([scores, self._mixing, part])

    def _sketch(self, rng: np.random.Generator) -> np.ndarray:
        """Find an orthonormal (chosen rows, rank) basis of the leading directions by random projection."""
        rank = min(_SKETCH_RANK, self._rows.shape[1])
        sketch = np.zeros((len(self._chosen), rank), self._rows.dtype)
        for _, _, part in self._centred():
            sketch += part @ rng.standard_normal((part.shape[1], rank), self._rows.dtype)
        if rank < self._rows.shape[1]:  # Some directions are dropped, so refine by one power iteration.
            rough = qr(sketch, mode="economic")[0]
            sketch = np.zeros_like(sketch)
            for _, _, part in self._centred():
                sketch += part @ (part.T @ rough)
        return qr(sketch, mode="economic")[0]

    def _centred(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Yield each block of columns as its slice, its mean, and its chosen rows minus that mean."""
        # Wider blocks than elsewhere: each is the inner dimension of a product with a large result.
        for block in blocks(self._rows.shape[1], len(self._chosen) // 4):
            part = self._rows[self._chosen, block]
            mean = part.mean(axis=0)
            part -= mean
            yield block, mean, part
