"""The shape model (paper, eq. 14)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..tensor.hosvd import hosvd
from .modes import Views


@dataclass(frozen=True, eq=False)
class ShapeTensor:
    """Mesh vertices over identity x pose x expression, as a truncated HOSVD.

    A vertex is x (right), y (down) and a depth (toward the viewer) that serves only for drawing order.
    The unit is the RMS radius of the mean frontal landmarks.
    """

    mean: np.ndarray
    """(V, 3)"""
    core: np.ndarray
    """(identity rank, pose rank, expression rank, vertex rank)"""
    factors: tuple[np.ndarray, ...]
    """The four mode matrices, one row for each state; the last has 3 V rows."""
    views: Views
    hidden: np.ndarray
    """(P, N): for what share of people each view hides each landmark."""

    @classmethod
    def from_samples(
        cls, shapes: np.ndarray, views: Views, hidden: np.ndarray, ranks: Sequence[int]
    ) -> "ShapeTensor":
        """Decompose a complete (I, P, E, V, 3) grid, with the four ``ranks`` as upper limits."""
        mean = shapes.mean(axis=(0, 1, 2), dtype=np.float64).astype(np.float32)
        centred = (shapes - mean).astype(np.float32, copy=False).reshape(*shapes.shape[:3], -1)
        core, factors = hosvd(centred, [min(pair) for pair in zip(ranks, centred.shape, strict=True)])
        matrices = tuple(np.asarray(factor, np.float32) for factor in factors)
        return cls(mean, np.ascontiguousarray(core, np.float32), matrices, views, hidden.astype(np.float32))

    def instance(self, identity: np.ndarray, pose: np.ndarray, expression: np.ndarray) -> np.ndarray:
        """(V, 3) float64 vertices for mixture weights over the states of each mode (the paper's a)."""
        rest = self.core
        for weights, factor in zip((identity, pose, expression), self.factors, strict=False):
            rest = (weights.astype(np.float32) @ factor) @ rest.reshape(factor.shape[1], -1)
        return (self.factors[3] @ rest).reshape(-1, 3) + self.mean.astype(np.float64)
