"""Estimate how likely it is that a shape lies on a face, by linear regression on its features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.similarity import as_complex, as_pairs
from .features.crops import FACE_SIZE, Crop
from .landmark_space import LandmarkSpace
from .regression.cascade import Cascade, Space
from .regression.ridge import Regressor
from .regression.training import BLOCK_ROWS, Starts, train_cascade
from .yaw_ranges import overlap

LOST_ERROR = 0.06
"""A shape fails if its mean error exceeds this, in face sizes: about 10% of the inter-ocular distance."""
LOW_CONFIDENCE = 0.5
"""Below this confidence a shape has more likely failed than not."""
ERROR_RANGE = (0.025, 0.15)
"""The verifier learns the logarithm of the error, after clipping the error to this range."""
SLOPE = 6.0
"""The slope of the logistic function that turns the verifier's score into a confidence."""
RIDGE = 0.3
# The standard deviations of the noise that is added to half of the starts, so that many of them fail.
_WILD_SHIFT = 0.2  # In face sizes.
_WILD_SCALE = 0.25  # In log size.
_WILD_ROLL = 0.6  # In radians.


@dataclass
class _Scores(Space):
    """A space whose "step" is a score, so that `train_cascade` can learn it. Failures score below 0."""

    space: LandmarkSpace
    stage: int

    def features(self, stage: int, images: Sequence[Crop], states: np.ndarray) -> np.ndarray:
        return self.space.features(self.stage, images, states)

    def steps(self, states: np.ndarray, goals: np.ndarray) -> np.ndarray:
        errors = np.linalg.norm(goals - states, axis=2).mean(axis=1, keepdims=True) / FACE_SIZE
        return np.log(LOST_ERROR / errors.clip(*ERROR_RANGE))

    def advance(self, states: np.ndarray, steps: np.ndarray) -> np.ndarray:
        return states

    def regions(self, states: np.ndarray) -> np.ndarray:
        return self.space.regions(states)


@dataclass(frozen=True)
class Verifier:
    """A confidence estimator, with one regressor for each range of yaw on the features of one ``stage``."""

    stage: int
    regressors: list[Regressor]

    @classmethod
    def train(
        cls,
        space: LandmarkSpace,
        cascade: Cascade,
        stage: int,
        groups: list[Starts],
        rng: np.random.Generator,
    ) -> "Verifier":
        """Learn from the results of ``cascade`` on ``groups``, with half of their starts thrown far off."""
        for group in groups:
            group.states = _throw_off(group.states, rng)
            for first in range(0, len(group.states), BLOCK_ROWS):
                rows = slice(first, first + BLOCK_ROWS)
                group.states[rows] = cascade.run(space, group.images[rows], group.states[rows])[-1]
        overlaps = [overlap(space.edges)]
        scores = train_cascade(_Scores(space, stage), groups, overlaps, lambda _, rows: RIDGE / rows**0.5)
        return cls(stage, scores.stages[0])


def confidence_of(score: float) -> float:
    """Convert a verifier's score to a confidence from 0 to 1."""
    return 0.5 + 0.5 * math.tanh(SLOPE * score / 2)


def _throw_off(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Scale, roll and shift a random half of the (B, N, 2) ``shapes`` by large amounts."""
    noise = rng.standard_normal((4, len(shapes), 1))
    is_thrown = rng.random((len(shapes), 1)) < 0.5
    scale, roll, x, y = noise * is_thrown
    points = as_complex(shapes)
    centres = points.mean(axis=1, keepdims=True)
    points = (points - centres) * np.exp(_WILD_SCALE * scale + 1j * _WILD_ROLL * roll) + centres
    return as_pairs(points + _WILD_SHIFT * FACE_SIZE * (x + 1j * y))
