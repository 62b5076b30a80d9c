"""Run a trained cascade on one face, and try again from other starts if it seems to have failed."""

import cmath
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..geometry.boxes import spanned_share
from ..geometry.similarity import as_complex, as_pairs
from ..support.compiled import kernel
from .eyelids import Eyelids
from .features.crops import FACE_SIZE, SEARCH_SIZE, Crop, crop_at
from .runner import Runner

_CROP_CENTRE = (SEARCH_SIZE - 1) / 2 * (1 + 1j)


class Place(NamedTuple):
    """The centre of a face's tight box, and the face's size."""

    x: float
    y: float
    size: float

    @classmethod
    def of(cls, shape: np.ndarray) -> "Place":
        """Locate an (N,) complex shape."""
        left, top, right, bottom = _bounds(shape)
        return cls.of_box(left, top, right, bottom, spanned_share(len(shape)))

    @classmethod
    def of_box(cls, left: float, top: float, right: float, bottom: float, spanned: float = 1.0) -> "Place":
        size = math.hypot(right - left, bottom - top) / 2**0.5
        return cls((left + right) / 2, (top + bottom) / 2, size / spanned)

    def to_crop(self, shape: np.ndarray) -> np.ndarray:
        """Convert an (N,) complex shape from the image to the crop at this place."""
        return (shape - complex(self.x, self.y)) * (FACE_SIZE / self.size) + _CROP_CENTRE

    def to_image(self, shape: np.ndarray) -> np.ndarray:
        return (shape - _CROP_CENTRE) * (self.size / FACE_SIZE) + complex(self.x, self.y)

    def within(self, frame: "Place") -> "Place":
        """Convert a place that is given in sizes of ``frame``, and from its centre, to its pixels."""
        return Place(frame.x + frame.size * self.x, frame.y + frame.size * self.y, frame.size * self.size)

    def distance(self, other: "Place") -> float:
        """Measure how far the edge of a face moves from here to ``other``, in face sizes."""
        return math.hypot(other.x - self.x, other.y - self.y, (other.size - self.size) / 2) / self.size


SURE = 0.93
"""Below this confidence the next start is tried."""
ATTEMPTS = ((0, 0), (0, 1), (25, 0), (-25, 0))
"""Each start's roll in degrees, and its first stage. Skipping stage 0 treats the face as frontal."""
OTHER_BOXES = (Place(0, 0.15, 0.85), Place(0, 0, 1), Place(-0.15, 0.08, 0.95), Place(0.15, 0.08, 0.95))
"""Where a face lies in a box that has the forehead, in a tight box, and in one that follows a turned nose."""
IN_A_CROP = tuple(
    Place(x * size, y * size, size)
    for x, y in [(0, 0.05), (-0.28, -0.12), (0.28, -0.12), (-0.28, 0.22), (0.28, 0.22)]
    for size in (0.6, 0.44, 0.82, 0.32)
)
"""Where to look in a photo that has no box, in units of its shorter side. The middle comes first."""
BOX_REACH = 0.09
"""If the face is found farther than this from where its box put it, it is searched again at that place."""
TRACKING_STAGES = 3
"""Given points, only so many of the last stages run. If they are unsure, the earlier ones run too."""
TRACKING_REACH = 0.03
"""If a tracked face has moved farther than this, the cascade runs again from its result."""
MOST_RERUNS = 2
_ASTRAY = 1.0
"""A result this far from its start has left the crop, and is no place to start again."""


class _Run(NamedTuple):
    """One run of the cascade, in the ``crop`` at ``start``. ``end`` is an (N,) complex shape in that crop."""

    start: Place
    crop: Crop
    end: np.ndarray
    confidence: float

    @property
    def shape(self) -> np.ndarray:
        """The result, in the image's pixels."""
        return self.start.to_image(self.end)


@dataclass
class Search:
    """The parts of a detector. Each search returns (N, 2) points and their confidence, which may be NaN.

    ``any_box`` is false only for a detector that was saved before other kinds of box were tried, so that it
    predicts as it did.
    """

    runner: Runner
    eyelids: Eyelids | None
    any_box: bool = True

    def in_box(self, image: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, float]:
        """Find the face in a box, which is first taken for the kind that the detector was trained on."""
        frame = Place.of_box(*box.tolist())
        others = (place.within(frame) for place in OTHER_BOXES if self.any_box)
        run = _best(self._from_mean(image, self._in_trained_box.within(frame), others))
        return self._result(self._recentred(image, run) if self.any_box else run)

    def in_crop(self, image: np.ndarray) -> tuple[np.ndarray, float]:
        """Find the face that fills much of an image."""
        height, width = image.shape[:2]
        frame = Place((width - 1) / 2, (height - 1) / 2, min(height, width))
        run = _best(self._from_mean(image, None, (place.within(frame) for place in IN_A_CROP)))
        return self._result(self._recentred(image, run))

    def from_points(self, image: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, float]:
        """Find the face near (N, 2) ``points``."""
        late_stage = max(len(self.runner.stages) - TRACKING_STAGES, 0)
        shape = as_complex(points)
        for _ in range(1 + MOST_RERUNS):
            place = Place.of(shape)
            start = self.runner.simplified(place.to_crop(shape))
            starts = [(start, late_stage), (start, min(1, late_stage)), self._mean_starts[0]]
            run = _best(self._runs(image, place, starts))
            shape = run.shape
            if not TRACKING_REACH < place.distance(Place.of(shape)) < _ASTRAY:
                break
        return self._result(run)

    def _from_mean(self, image: np.ndarray, likely: Place | None, others: Iterable[Place]) -> Iterator[_Run]:
        """Start from the mean shape: all the `ATTEMPTS` at the ``likely`` place, and one at each other."""
        if likely:
            yield from self._runs(image, likely, self._mean_starts)
        for place in others:
            yield from self._runs(image, place, self._mean_starts[:1])

    def _recentred(self, image: np.ndarray, run: _Run) -> _Run:
        """Search again where a run ended, if that is far from its start. A far start leaves its mark."""
        for _ in range(MOST_RERUNS):
            found = Place.of(run.shape)
            if not BOX_REACH < run.start.distance(found) < _ASTRAY:
                break
            again = _best(self._from_mean(image, found, []))
            if again.confidence < min(run.confidence, SURE):
                break
            run = again
        return run

    def _runs(self, image: np.ndarray, place: Place, starts: list[tuple[np.ndarray, int]]) -> Iterator[_Run]:
        """Crop at ``place``, and run the cascade from each shape in that crop, and its first stage."""
        crop, _ = crop_at(image, *place, SEARCH_SIZE)
        crop = Crop(crop.pixels, halved=crop.at_half_size())
        for start, first_stage in starts:
            yield _Run(place, crop, *self.runner.run(crop, start, first_stage))

    def _result(self, run: _Run) -> tuple[np.ndarray, float]:
        shape = self.eyelids(run.crop, run.end) if self.eyelids else run.end
        return as_pairs(run.start.to_image(shape)), run.confidence

    @cached_property
    def _in_trained_box(self) -> Place:
        return Place.of(as_complex(self.runner.space.start_shape))

    @cached_property
    def _mean_starts(self) -> list[tuple[np.ndarray, int]]:
        """The start and the first stage of each attempt. They are the same in every crop."""
        upright = self._in_trained_box.to_crop(as_complex(self.runner.space.start_shape)) - _CROP_CENTRE
        return [
            (upright * cmath.rect(1, math.radians(roll)) + _CROP_CENTRE, first_stage)
            for roll, first_stage in ATTEMPTS
        ]


def _best(runs: Iterable[_Run]) -> _Run:
    """Return the first run that is sure, or else the surest. Without a verifier, return the first."""
    doubtful = []
    for run in runs:
        if not run.confidence < SURE:
            return run
        doubtful.append(run)
    return max(doubtful, key=lambda run: run.confidence)


@kernel()
def _bounds(shape: np.ndarray) -> tuple[float, float, float, float]:
    """Find the tight box of an (N,) complex shape, in a tenth of the time that numpy takes for one shape."""
    return shape.real.min(), shape.imag.min(), shape.real.max(), shape.imag.max()
