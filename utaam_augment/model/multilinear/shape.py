"""The shape model (paper, eq. 14)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...support.shared import SharesArrays
from ...tensor.hosvd import hosvd
from .modes import Views, touched_cells


@dataclass(frozen=True, eq=False)
class ShapeTensor(SharesArrays):
    """Mesh vertices over identity x pose x expression, as a truncated HOSVD.

    A vertex is x (right), y (down) and a depth (toward the viewer) that serves only for drawing order.
    The unit is the RMS radius of the mean frontal landmarks.
    """

    mean: np.ndarray
    """(V, 3) mean vertices."""
    core: np.ndarray
    """(identity rank, pose rank, expression rank, vertex rank)"""
    factors: tuple[np.ndarray, ...]
    """The four mode matrices, one row for each state; the last has 3 V rows."""
    views: Views
    hidden: np.ndarray
    """(P, N): the share of people for whom each view hides each landmark."""
    large = ("core", "slices")

    @classmethod
    def from_samples(
        cls, shapes: np.ndarray, views: Views, hidden: np.ndarray, ranks: Sequence[int]
    ) -> "ShapeTensor":
        """Decompose a complete (I, P, E, V, 3) grid, with the four ``ranks`` as upper limits."""
        mean = shapes.mean(axis=(0, 1, 2), dtype=np.float64).astype(np.float32)
        centred = (shapes - mean).astype(np.float32, copy=False).reshape(*shapes.shape[:3], -1)
        core, factors = hosvd(centred, ranks)
        matrices = tuple(np.ascontiguousarray(factor, np.float32) for factor in factors)
        return cls(mean, np.ascontiguousarray(core, np.float32), matrices, views, hidden.astype(np.float32))

    @cached_property
    def slices(self) -> np.ndarray:
        """(I E, pose rank x vertex rank): the core with its identity and expression factors multiplied in."""
        by_state = np.einsum("ijkv,ai,ek->aejv", self.core, self.factors[0], self.factors[2], optimize=True)
        return np.ascontiguousarray(by_state).reshape(len(by_state) * by_state.shape[1], -1)

    def instance(self, identity: np.ndarray, pose: np.ndarray, expression: np.ndarray) -> np.ndarray:
        """Compute (V, 3) float64 vertices from weights over each mode's states (the paper's a in eq. 14)."""
        cells, shares = touched_cells(identity, expression)
        by_pose = (shares @ self.slices.take(cells, axis=0)).reshape(self.core.shape[1], -1)
        coefficients = pose.astype(np.float32) @ self.factors[1] @ by_pose
        return (self.factors[3] @ coefficients).reshape(-1, 3) + self.mean.astype(np.float64)
