"""The starting shapes of a cascade: the mean shape, placed by a box."""

from dataclasses import dataclass

import numpy as np

from ...geometry.boxes import box_centre, box_size, face_size, tight_box
from ...geometry.similarity import as_complex, as_pairs

# Training assumes that boxes vary at least as much as a face detector's do. These are standard deviations.
MIN_SHIFT = 0.05  # In face sizes.
MIN_SCALE = 0.05  # In log size.
# The starts get this much noise on top of that.
ROLL = 0.15  # In radians.
SCALE = 0.07  # In log size.
MAX_ROLL = 0.7


def place_in_box(start_shape: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Place ``start_shape``, given in box sizes from the centre, in each box, as (..., N, 2) float32."""
    placed = start_shape * box_size(boxes)[..., None, None] + box_centre(boxes)[..., None, :]
    return placed.astype(np.float32)


@dataclass(frozen=True)
class BoxPrior:
    """How the user's boxes lie on their faces, so that any face can be started as if it had such a box.

    ``start_shape`` is (N, 2), for `place_in_box`. ``offsets`` is (M, 3): each box's centre and log size,
    relative to the tight box around its points and in units of that tight box's size.
    """

    start_shape: np.ndarray
    offsets: np.ndarray

    @classmethod
    def learn(cls, mean_shape: np.ndarray, shapes: np.ndarray, boxes: np.ndarray) -> "BoxPrior":
        """Learn from (M, N, 2) shapes and their (M, 4) boxes. If M is 0, boxes are assumed to be tight."""
        tight = tight_box(shapes)
        shifts = (box_centre(boxes) - box_centre(tight)) / box_size(tight)[:, None]
        offsets = np.column_stack([shifts, np.log(box_size(boxes) / box_size(tight))])
        if not len(offsets):
            offsets = np.zeros((1, 3))
        median = np.median(offsets, axis=0)
        mean_box = tight_box(mean_shape)
        in_tight_box = (mean_shape - box_centre(mean_box)) / box_size(mean_box)
        start_shape = (in_tight_box - median[:2]) / np.exp(median[2])
        return cls(start_shape.astype(np.float32), offsets)

    def draw(self, shapes: np.ndarray, rng: np.random.Generator, leaning_share: float = 0) -> np.ndarray:
        """Draw a start for each (B, N, 2) true shape. A ``leaning_share`` of them roll up to `MAX_ROLL`."""
        span = float(box_size(tight_box(self.start_shape)) / face_size(self.start_shape))
        least = np.array([MIN_SHIFT / span, MIN_SHIFT / span, MIN_SCALE])
        lacking = np.maximum(least**2 - self.offsets.var(axis=0), (least / 2) ** 2)
        spread = np.sqrt(lacking + np.array([0, 0, SCALE**2]))
        offsets = rng.choice(self.offsets, len(shapes)) + spread * rng.standard_normal((len(shapes), 3))
        tight = tight_box(shapes)
        sizes = box_size(tight)[:, None]
        centres = as_complex(box_centre(tight) + sizes * offsets[:, :2])[:, None]
        rolls = rng.normal(0, ROLL, len(shapes))
        if leaning_share:
            leaning = rng.random(len(shapes)) < leaning_share
            rolls[leaning] = rng.uniform(-MAX_ROLL, MAX_ROLL, leaning.sum())
        factors = sizes * np.exp(offsets[:, 2:] + 1j * rolls[:, None])
        return as_pairs(as_complex(self.start_shape) * factors + centres)
