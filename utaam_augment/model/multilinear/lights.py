"""A model's illumination mode: lights that were photographed, or lights that were rendered as gains."""

from functools import cached_property

import cv2
import numpy as np

from .modes import touched_cells
from .texture import TextureTensor
from .texture_vector import planes_of

_BLACK_LEVEL = 4
"""Grey levels added before dividing one picture by another, so that black texels give no wild gains."""


class PhotographedLights:
    """Lights that are states of the texture tensor, as in the paper.

    Attributes
    ----------
    neutral : (L,) ndarray
        The mixture that adds no light or shade to a photo.
    """

    def __init__(self, texture: TextureTensor) -> None:
        self._texture = texture
        self.neutral = np.full(texture.states[2], 1 / texture.states[2])

    @cached_property
    def gains(self) -> np.ndarray:
        """(L, H / 2, W / 2): the factor by which each light brightens a face that is in `neutral` light."""
        texture = self._texture
        front = int(np.argmin(np.abs(texture.views.angles).sum(axis=1)))
        means = texture.slices[:, front, :, 0].mean(axis=0, dtype=np.float32)
        lumas = np.stack([cv2.pyrDown(planes_of(mean, texture.size)[0]) for mean in means]) + _BLACK_LEVEL
        return lumas / lumas.mean(axis=0)

    def gain(self, illumination: np.ndarray) -> np.ndarray:
        """Mix the `gains` by these weights."""
        used, shares = touched_cells(illumination)
        return (shares @ self.gains[used].reshape(len(used), -1)).reshape(self.gains.shape[1:])

    def split(self, illumination: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split a mixture of lights into weights for the texture tensor, and a gain on its result."""
        height, width = self._texture.size
        return illumination, np.ones((height // 2, width // 2), np.float32)

    def random_strength(self, rng: np.random.Generator) -> float:
        """Draw how far a virtual face's light departs from `neutral`, from 0 to 1."""
        return 1.0


class RenderedLights(PhotographedLights):
    """Lights stored as gains on a texture that was photographed in one light. The first is neutral."""

    def __init__(self, gains: np.ndarray) -> None:
        self.gains = gains
        self.neutral = np.eye(len(gains))[0]

    def split(self, illumination: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.ones(1), self.gain(illumination)

    def random_strength(self, rng: np.random.Generator) -> float:
        return rng.random() ** 0.75
