"""A trained cascade, arranged for one face at a time.

On one face, ``Cascade.run`` spends its time in Python and in reading weights from memory. Here the same
kernels are joined into two calls a stage, and a stage's bases and regressor into one matrix of bytes.
"""

import numba
import numpy as np

from ..features.crops import Crop
from ..features.shape_indexed import as_complex, as_pairs, plan_view, resample
from ..regression.cascade import Cascade
from ..regression.hog import DESCRIPTOR_SIZE, describe
from .space import LandmarkSpace, advance_shapes, fold_shapes


class QuickCascade:
    """``quick(pixels, shape)`` is ``cascade.run(space, ...)`` on one crop, to a small fraction of a pixel."""

    def __init__(self, space: LandmarkSpace, cascade: Cascade) -> None:
        self.folding, self.stages = space.folding, []
        noise = [
            Crop(pixels) for pixels in np.random.default_rng(0).integers(0, 256, (8, 160, 160), np.uint8)
        ]
        shapes = np.stack([100 * space.frame.reference + 80] * len(noise))
        for stage, regressor in zip(space.stages, cascade.regressors, strict=True):
            matrix = stage.expand(regressor.matrix)
            scales = np.maximum(np.abs(matrix).max(axis=1, keepdims=True) / 127, 1e-30)
            levels = np.rint(matrix / scales)
            # Noise has about the mean of all descriptors: the bias takes up what rounding changes for that.
            usual = np.append(stage.features(noise, shapes).mean(axis=0), [0, 0])
            bias = regressor.bias + usual @ (matrix - levels * scales)
            weights = scales.ravel(), np.ascontiguousarray(levels.T, np.int8), bias.astype(np.float32)
            self.stages.append((stage.features.sites, stage.features.width, weights))

    def __call__(self, pixels: np.ndarray, shape: np.ndarray) -> np.ndarray:
        points = as_complex(shape)[None].copy()
        for sites, width, weights in self.stages:
            row = np.empty(len(weights[0]), np.float32)
            matrix, extent, places, halve = _look(points, len(pixels) - 1, sites, width, row, *self.folding)
            _move(points, resample(pixels, matrix, extent, halve), places, row, *weights, *self.folding)
        return as_pairs(points[0])


@numba.njit(cache=True, nogil=True)
def _look(
    points: np.ndarray,
    last_column: int,
    sites: np.ndarray,
    width: float,
    row: np.ndarray,
    projector: np.ndarray,
    turn: np.ndarray,
    twins: np.ndarray,
) -> tuple[np.ndarray, tuple[int, int], np.ndarray, bool]:
    """Fill ``row`` with the features that need no image, as `LandmarkSpace.features` orders them."""
    folded, factors, folds = fold_shapes(points, projector, turn, twins, last_column)
    row[-2], row[-1] = -1 if folds[0] else 1, 0
    positions = row[len(sites) * DESCRIPTOR_SIZE : -2]
    return plan_view(folded[0], complex(factors[0]), sites, width, last_column if folds[0] else -1, positions)


@numba.njit(cache=True, nogil=True)
def _move(
    points: np.ndarray,
    upright: np.ndarray,
    places: np.ndarray,
    row: np.ndarray,
    scales: np.ndarray,
    levels: np.ndarray,
    bias: np.ndarray,
    projector: np.ndarray,
    turn: np.ndarray,
    twins: np.ndarray,
) -> None:
    describe(upright, places, row[: len(places) * DESCRIPTOR_SIZE].reshape(-1, DESCRIPTOR_SIZE))
    points[:] = advance_shapes(points, _steps(row * scales, levels, bias), projector, turn, twins)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _steps(row: np.ndarray, levels: np.ndarray, bias: np.ndarray) -> np.ndarray:
    steps = np.empty((1, len(bias) // 2), np.complex64)
    for n in range(steps.shape[1]):
        across, down, x, y = levels[2 * n], levels[2 * n + 1], bias[2 * n], bias[2 * n + 1]
        for d in range(len(row)):
            x += row[d] * np.float32(across[d])
            y += row[d] * np.float32(down[d])
        steps[0, n] = complex(x, y)
    return steps
