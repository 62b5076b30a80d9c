"""The result of every model fitter's ``predict(image, box)``."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class FitResult:
    """A model fitted to one face.

    Attributes
    ----------
    steps : ndarray
        (S + 1, N, 2) float32: the points at the start and after each stage or iteration, in image pixels.
    parameters : dict of str to ndarray
        The model's shape and texture parameters, by name. Each fitter lists its own.
    """

    steps: np.ndarray
    parameters: dict[str, np.ndarray]
    draw: Callable[[], np.ndarray] = field(repr=False)

    @property
    def keypoints(self) -> np.ndarray:
        """The fitted points, (N, 2) float32."""
        return self.steps[-1]

    @cached_property
    def reconstruction(self) -> np.ndarray:
        """The fitted face in its place on a black image, (H, W, 3) uint8. It is drawn on first use."""
        return self.draw()
