"""How likely a shape is to lie on a face: a linear verifier on the features at that shape."""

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
"""A mean point error past this, in face sizes, is a failure: about 10% of the eye corners' distance."""
ERROR_RANGE = (0.025, 0.15)
"""The verifier learns the logarithm of the error, clipped to this."""
SLOPE = 6.0
"""Of the logistic function from that score to a confidence."""
RIDGE = 0.3
_WILD_SHIFT, _WILD_SCALE, _WILD_ROLL = 0.2, 0.25, 0.6
"""The spread added to half of the starts, so that many fail: in face sizes, log size and radians."""


@dataclass
class _Scores(Space):
    """Lets `train_cascade` regress a score on one stage's features: positive where a shape has not failed."""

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
    """A regressor for each range of yaw, on the features of the cascade's ``stage``."""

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
        """From where ``cascade`` takes the starts of ``groups``, half of which are first thrown far off."""
        for group in groups:
            points = as_complex(group.states)
            noise = rng.standard_normal((4, len(points), 1)) * (rng.random((len(points), 1)) < 0.5)
            centres = points.mean(axis=1, keepdims=True)
            points = (points - centres) * np.exp(
                _WILD_SCALE * noise[0] + 1j * _WILD_ROLL * noise[1]
            ) + centres
            group.states = as_pairs(points + _WILD_SHIFT * FACE_SIZE * (noise[2] + 1j * noise[3]))
            for first in range(0, len(points), BLOCK_ROWS):
                rows = slice(first, first + BLOCK_ROWS)
                group.states[rows] = cascade.run(space, group.images[rows], group.states[rows])[-1]
        overlaps = [overlap(space.edges)]
        scores = train_cascade(_Scores(space, stage), groups, overlaps, lambda _, rows: RIDGE / rows**0.5)
        return cls(stage, scores.stages[0])

    def __call__(self, space: LandmarkSpace, crop: Crop, state: np.ndarray) -> float:
        """The confidence, from 0 to 1, in one (1, N, 2) shape."""
        regressor = self.regressors[space.regions(state)[0]]
        score = float(regressor(space.features(self.stage, [crop], state))[0, 0])
        return 0.5 + 0.5 * math.tanh(SLOPE * score / 2)
