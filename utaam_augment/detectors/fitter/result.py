"""What every model fitter's ``predict(image, box)`` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class FitResult:
    """A model fitted to one face.

    Attributes
    ----------
    steps : (S + 1, N, 2) float32
        The points at the start and after each stage or iteration, in the image's pixels.
    parameters
        The model's shape and texture parameters, by name. Each fitter lists its own.
    """

    steps: np.ndarray
    parameters: dict[str, np.ndarray]
    draw: Callable[[], np.ndarray] = field(repr=False)

    @property
    def keypoints(self) -> np.ndarray:
        """(N, 2) float32: the fitted points."""
        return self.steps[-1]

    @cached_property
    def reconstruction(self) -> np.ndarray:
        """(H, W, 3) uint8: the fitted face where it lies in the image, on black. Drawn on first use."""
        return self.draw()
