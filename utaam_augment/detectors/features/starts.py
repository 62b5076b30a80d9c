"""Where a cascade starts: the mean shape, placed by a box."""

from dataclasses import dataclass

import numpy as np

from ...geometry.boxes import box_centre, box_size, face_size, tight_box
from ...geometry.similarity import as_complex, as_pairs

MIN_SHIFT, MIN_SCALE = 0.05, 0.05
"""The least spread of boxes about their faces that training assumes, in face sizes: a face detector's."""
ROLL, SCALE = 0.15, 0.07
"""Spread added to the starts, in radians and in log size."""
MAX_ROLL = 0.7


def place_in_box(start_shape: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(..., N, 2) float32: ``start_shape``, given in box sizes from the centre, in each of ``boxes``."""
    placed = start_shape * box_size(boxes)[..., None, None] + box_centre(boxes)[..., None, :]
    return placed.astype(np.float32)


@dataclass(frozen=True)
class BoxPrior:
    """How the user's boxes lie on their faces, so that any face can be started as if it had such a box.

    ``start_shape`` is (N, 2), for ``place_in_box``. ``offsets`` is (M, 3): each box's centre and log size
    against the tight box of its points, in that box's size.
    """

    start_shape: np.ndarray
    offsets: np.ndarray

    @classmethod
    def learn(cls, mean_shape: np.ndarray, shapes: np.ndarray, boxes: np.ndarray) -> "BoxPrior":
        """From (M, N, 2) shapes and their (M, 4) boxes. With none, boxes are taken to be tight."""
        tight = tight_box(shapes)
        shifts = (box_centre(boxes) - box_centre(tight)) / box_size(tight)[:, None]
        offsets = np.column_stack([shifts, np.log(box_size(boxes) / box_size(tight))])
        if not len(offsets):
            offsets = np.zeros((1, 3))
        median, own = np.median(offsets, axis=0), tight_box(mean_shape)
        start_shape = ((mean_shape - box_centre(own)) / box_size(own) - median[:2]) / np.exp(median[2])
        return cls(start_shape.astype(np.float32), offsets)

    def draw(self, shapes: np.ndarray, rng: np.random.Generator, leaning_share: float = 0) -> np.ndarray:
        """One random start for each of the (B, N, 2) true shapes. Some lean by anything up to `MAX_ROLL`."""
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
