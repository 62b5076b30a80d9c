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
        self._rows, self._chosen = rows, np.flatnonzero(chosen)
        count, rank = len(self._chosen), min(_SKETCH_RANK, rows.shape[1])
        sketch = None
        if count > _EXACT_SAMPLES or count > rows.shape[1] == rank:
            sketch = np.zeros((count, rank), rows.dtype)
            for _, _, part in self._centred():
                sketch += part @ rng.standard_normal((part.shape[1], rank), rows.dtype)
            if rank < rows.shape[1]:
                rough, sketch = qr(sketch, mode="economic")[0], np.zeros_like(sketch)
                for _, _, part in self._centred():
                    sketch += part @ (part.T @ rough)
            sketch = qr(sketch, mode="economic")[0]
        gram = np.zeros((count if sketch is None else rank,) * 2)
        for _, _, part in self._centred():
            part = part if sketch is None else sketch.T @ part
            gram += part @ part.T
        energies, vectors = np.linalg.eigh(gram)
        keep = np.flatnonzero(energies > 10 * np.finfo(rows.dtype).eps * energies[-1])[::-1]
        left = vectors[:, keep] if sketch is None else sketch @ vectors[:, keep]
        lengths = np.sqrt(energies[keep])
        self.scores = (left * lengths).astype(rows.dtype)
        """(chosen rows, directions), the direction of most variance first."""
        self._mixing = (left / lengths).T.astype(rows.dtype)

    def write(self, scores: np.ndarray, where: np.ndarray) -> None:
        """Put the samples that have these ``scores`` in the rows that the bool array ``where`` marks."""
        for block, mean, part in self._centred():
            self._rows[where, block] = mean + np.linalg.multi_dot([scores, self._mixing, part])

    def _centred(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        # Wider blocks than elsewhere: each is the inner dimension of a product with a large result.
        for block in blocks(self._rows.shape[1], len(self._chosen) // 4):
            part = self._rows[self._chosen, block]
            mean = part.mean(axis=0)
            part -= mean
            yield block, mean, part
