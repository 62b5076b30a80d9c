"""Run a trained cascade on one face, and try again from other starts if it seems to have failed."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..geometry.boxes import box_centre, box_size, face_size, tight_box
from ..geometry.similarity import as_complex, as_pairs, similarity, transform_points
from .confidence import Verifier
from .eyelids import Eyelids
from .features.crops import FACE_SIZE, SEARCH_SIZE, Crop, crop_at
from .landmark_space import LandmarkSpace
from .regression.cascade import Cascade
from .regression.ridge import ByteRegressor


class Place(NamedTuple):
    """The centre of a face's tight box, and the face's size."""

    x: float
    y: float
    size: float

    @classmethod
    def of(cls, shape: np.ndarray) -> "Place":
        x, y = box_centre(tight_box(shape)).tolist()
        return cls(x, y, float(face_size(shape)))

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
TRACKING_STAGES = (3, 1)
"""Given points, the cascade starts at the first of these stages, and at the second if it is then unsure."""
TRACKING_REACH = 0.03
"""If a tracked face has moved farther than this, the cascade runs again from its result."""
MOST_RERUNS = 2


class _Run(NamedTuple):
    """One run of the cascade from ``start``. ``end`` is (1, N, 2), in a crop that ``matrix`` maps into."""

    start: Place
    crop: Crop
    matrix: np.ndarray
    end: np.ndarray
    confidence: float

    def in_image(self, state: np.ndarray) -> np.ndarray:
        return ((state[0] - self.matrix[:, 2]) / self.matrix[0, 0]).astype(np.float32)


@dataclass
class Search:
    """The parts of a detector, with regressors that are rounded to bytes.

    Each search returns (N, 2) points and their confidence, which is NaN without a verifier. ``any_box`` is
    false only for a detector that was saved before other kinds of box were tried, and predicts as it did.
    """

    space: LandmarkSpace
    cascade: Cascade
    verifier: Verifier | None
    eyelids: Eyelids | None
    any_box: bool = True

    def in_box(self, image: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, float]:
        """Find the face in a box, which is first taken for the kind that the detector was trained on."""
        x, y = box_centre(box).tolist()
        frame = Place(x, y, float(box_size(box)))
        others = [place.within(frame) for place in OTHER_BOXES if self.any_box]
        run = _best(self._from_mean(image, self._in_trained_box.within(frame), others))
        return self._result(self._recentred(image, run) if self.any_box else run)

    def in_crop(self, image: np.ndarray) -> tuple[np.ndarray, float]:
        """Find the face that fills much of an image."""
        height, width = image.shape[:2]
        frame = Place((width - 1) / 2, (height - 1) / 2, min(height, width))
        run = _best(self._from_mean(image, None, [place.within(frame) for place in IN_A_CROP]))
        return self._result(self._recentred(image, run))

    def from_points(self, image: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, float]:
        """Find the face near (N, 2) ``points``."""
        last_stage = len(self.cascade.stages) - 1
        for _ in range(1 + MOST_RERUNS):
            place = Place.of(points)
            start = self._simplified((points - place[:2]) * (FACE_SIZE / place.size) + (SEARCH_SIZE - 1) / 2)
            starts = [(start, min(stage, last_stage)) for stage in TRACKING_STAGES]
            run = _best(self._runs(image, place, starts))
            points = run.in_image(run.end)
            if not place.distance(Place.of(points)) > TRACKING_REACH:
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
            found = Place.of(run.in_image(run.end))
            if not run.start.distance(found) > BOX_REACH:
                break
            again = _best(self._from_mean(image, found, []))
            if again.confidence < min(run.confidence, SURE):
                break
            run = again
        return run

    def _runs(self, image: np.ndarray, place: Place, starts: list[tuple[np.ndarray, int]]) -> Iterator[_Run]:
        """Crop at ``place``, and run the cascade from each (1, N, 2) start in that crop and first stage."""
        crop, matrix = crop_at(image, *place, SEARCH_SIZE)
        crop = crop._replace(halved=crop.at_half_size())
        for start, first_stage in starts:
            end = self.cascade.run(self.space, [crop], start, first_stage)[-1]
            confidence = self.verifier(self.space, crop, end) if self.verifier else np.nan
            yield _Run(place, crop, matrix, end, confidence)

    def _result(self, run: _Run) -> tuple[np.ndarray, float]:
        state = self.eyelids(run.crop, run.end) if self.eyelids else run.end
        return run.in_image(state), run.confidence

    def _simplified(self, shape: np.ndarray) -> np.ndarray:
        """Keep of an (N, 2) shape only what the first stage could make of the mean shape, as (1, N, 2).

        Later stages cannot correct every small error of a start. Those would add up from frame to frame.
        """
        first = self.cascade.stages[0][0]
        assert isinstance(first, ByteRegressor)
        points = as_complex(shape[None])
        frame = self.space.frame
        mean_shape = frame.factors(points)[:, None] * as_complex(frame.reference) + points.mean()
        state = as_pairs(points)
        step = self.space.steps(state, as_pairs(mean_shape))
        return self.space.advance(state, step - step @ first.directions.T @ first.directions)

    @cached_property
    def _in_trained_box(self) -> Place:
        return Place.of(self.space.start_shape)

    @cached_property
    def _mean_starts(self) -> list[tuple[np.ndarray, int]]:
        """The start and the first stage of each attempt. They are the same in every crop."""
        place = self._in_trained_box
        middle = (SEARCH_SIZE - 1) / 2
        starts = []
        for roll, first_stage in ATTEMPTS:
            into_crop = similarity(FACE_SIZE / place.size, roll, (middle, middle))
            start = transform_points(into_crop, self.space.start_shape - place[:2])
            starts.append((start[None].astype(np.float32), first_stage))
        return starts


def _best(runs: Iterable[_Run]) -> _Run:
    """Return the first run that is sure, or else the surest. Without a verifier, return the first."""
    doubtful = []
    for run in runs:
        if not run.confidence < SURE:
            return run
        doubtful.append(run)
    return max(doubtful, key=lambda run: run.confidence)
