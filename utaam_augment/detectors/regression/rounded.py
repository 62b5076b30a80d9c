"""Regressors rounded to bytes. For one face, reading the weights is what takes the time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from ...support.compiled import kernel
from .ridge import Regressor, output_directions


class RoundedRegressors(NamedTuple):
    """The regressors of R regions, from D features to T targets.

    ``levels`` is (R, rank, D) int8, in steps of each feature's (R, D) ``scales``. Its product with the
    features gives the coefficients of the (R, rank, T) orthonormal ``directions``. ``biases`` is (R, T).
    """

    levels: np.ndarray
    scales: np.ndarray
    directions: np.ndarray
    biases: np.ndarray

    @classmethod
    def of(cls, regressors: Sequence[Regressor], mean_features: np.ndarray) -> "RoundedRegressors":
        """Round the regressors. Each bias makes up for the rounding error at ``mean_features``."""
        bases = list(map(_basis, regressors))
        rank = max(map(len, bases))
        directions = np.stack([np.pad(basis, ((0, rank - len(basis)), (0, 0))) for basis in bases])
        amounts = directions @ np.stack([regressor.matrix.T for regressor in regressors])
        scales = np.maximum(np.abs(amounts).max(axis=1) / 127, 1e-30)
        levels = np.rint(amounts / scales[:, None])
        lost = (amounts - levels * scales[:, None]) @ mean_features
        biases = np.stack([regressor.bias for regressor in regressors]) + (lost[:, None] @ directions)[:, 0]
        return cls._typed(levels, scales, directions, biases)

    @classmethod
    def load(
        cls, arrays: Mapping[str, np.ndarray], name: str, n_features: int, n_targets: int, n_regions: int
    ) -> "RoundedRegressors":
        """Rebuild the regressors from `to_arrays`. There must be one, or one for each region."""
        loaded = cls._typed(*(arrays[f"{name}_{field}"] for field in cls._fields))
        count, rank, _ = loaded.levels.shape
        shapes = [
            (count, rank, n_features),
            (count, n_features),
            (count, rank, n_targets),
            (count, n_targets),
        ]
        if count not in (1, n_regions) or [array.shape for array in loaded] != shapes:
            raise ValueError("its regressors do not match its features")
        return loaded

    def to_arrays(self, name: str) -> dict[str, np.ndarray]:
        return {f"{name}_{field}": array for field, array in self._asdict().items()}

    @classmethod
    def _typed(cls, levels: np.ndarray, *floats: np.ndarray) -> "RoundedRegressors":
        return cls(
            np.ascontiguousarray(levels, np.int8), *(np.ascontiguousarray(a, np.float32) for a in floats)
        )


def _basis(regressor: Regressor) -> np.ndarray:
    directions = output_directions(regressor.matrix)
    if len(directions) == len(regressor.bias):
        return np.eye(len(directions))
    # A cosine transform spreads the strong directions over all the bytes, so they round more finely.
    return dct(directions, axis=0, norm="ortho")


@kernel(fastmath=True)
def regress(
    features: np.ndarray, levels: np.ndarray, scales: np.ndarray, directions: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """Apply one region's part of `RoundedRegressors` to (D,) features, giving (T,) float32."""
    # The features are rounded too, in steps that keep each value within 16 bits and each sum within 32.
    squares = np.float32(1e-30)
    for d in range(len(scales)):
        squares += (features[d] * scales[d]) ** 2
    per_step = np.float32(min(2**15 - 1, 2**24 / len(scales) ** 0.5) / np.sqrt(squares))
    words = np.empty(len(scales), np.int16)
    for d in range(len(scales)):
        words[d] = np.int32(np.rint(features[d] * scales[d] * per_step))
    out = bias.copy()
    for k in range(len(levels)):
        total = np.int32(0)
        for d in range(len(words)):
            total = np.int32(total + np.int32(np.int32(words[d]) * np.int32(levels[k, d])))
        amount = np.float32(total) / per_step
        for t in range(len(out)):
            out[t] += amount * directions[k, t]
    return out
