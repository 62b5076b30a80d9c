"""The recipe for a network, as a Dataset."""

import sys
import threading
from collections import deque
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from ..edit.face_mix import Mix
from ..edit.partners import Partners, can_blend
from ..edit.plan import TURNED, Plan, Source
from ..geometry.crop import MARGIN, centred_on, square_around
from ..geometry.schemes import SchemeLike
from ..model.multilinear.weights import MAX_YAW
from ..model.utaam import ModelLike
from ..pose.dataset_scheme import settle_scheme
from ..sample.keys import GEOMETRY, PER_POINT, Describes
from ..sample.sample import Sample, crop_sample, cut_sample
from ..sample.sequences import Samples
from .base import FaceDataset, has_pose, survey_of
from .draws import Draw
from .user_transform.caller import Transform

_TURN_MARGIN = 0.5
"""The room around a face, as a share of its extent, from which a turn may bring pixels into the crop."""
_LEAST_FACE = 48
"""A face is edited at this many pixels or more, however small the crop."""
_MOST_PARTNERS = 64


class _Batch(threading.local):
    """The index and the points of each real face that has been read for the present batch."""

    def __init__(self) -> None:
        self._batch: FrameType | None = None
        self._faces: deque[tuple[int, np.ndarray]] = deque(maxlen=_MOST_PARTNERS)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Batch, ()

    def add(self, batch: FrameType | None, index: int, points: np.ndarray) -> None:
        if batch is None or batch is not self._batch:
            self._batch = batch
            self._faces.clear()
        self._faces.append((index, points))

    def shapes(self) -> dict[int, np.ndarray]:
        return {index: points for index, points in self._faces if can_blend(points)}


class AugmentedDataset(FaceDataset):
    """``real`` through `FaceMix`: item i is face i, or a turned, blended or virtual face in its place.

    So lengths, samplers and splits mean what they meant for ``real``. A blend's partner comes from the same
    batch, which no split crosses. Where there is none, as outside a loader, the face is a virtual one.

    Parameters
    ----------
    real : any sequence of samples or of ``(image, keypoints)`` pairs.
    epochs, max_yaw, describes, model, scheme, verbose : as in `FaceMix`.
    size, transform, seed, margin, pose : as in `LandmarkDataset`.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> len(ua.AugmentedDataset(real, size=96, seed=0)) == len(real)
    True
    """

    def __init__(
        self,
        real: Samples,
        size: int | None = None,
        transform: Transform | None = None,
        epochs: int | None = None,
        seed: int | None = None,
        *,
        max_yaw: float = MAX_YAW,
        margin: float = MARGIN,
        pose: bool = False,
        describes: Describes = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(len(real), size, margin, transform, seed, pose or has_pose(real))
        survey = survey_of(real, describes)
        self.real, self.model = real, model
        self.scheme = settle_scheme(survey, model, scheme)
        self.take_sides(survey)
        self.take_keys(survey.keys, GEOMETRY, PER_POINT)
        self._mix = Mix.for_survey(survey, model, self.scheme, max_yaw, epochs)
        self._batch = _Batch()
        if verbose:
            print(f"utaam-augment: {self.plan}", file=sys.stderr)

    @property
    def plan(self) -> Plan:
        """What was chosen: its ``sources``, and their ``shares()``."""
        return self._mix.plan

    def wrapped(self) -> list[Samples]:
        return [self.real]

    def make(self, index: int, draw: Draw) -> Sample:
        sample: Sample = self.fetch(self.real, index) | {"weight": np.float32(1)}
        self._batch.add(draw.batch, index, sample["keypoints"])
        source = self.plan.draw(draw.epoch, draw.rng)
        if self.size is None:
            return self._changed(sample, source, index, draw.rng)
        if source is None:
            return self._keys.following(sample, crop_sample(sample, self.size, self.margin))
        # The new face lies where the old one did. So the crop comes first, and the cost follows its size.
        face = self.size / (1 + 2 * self.margin)
        zoom = max(1.0, _LEAST_FACE / face)
        room = round(max(_TURN_MARGIN - self.margin, 0) * face * zoom) if source.kind == TURNED else 0
        side = round(self.size * zoom)
        matrix = square_around(sample["keypoints"], sample["image"].shape, side, self.margin)
        matrix[:, 2] += room
        wide = self._cut(sample, matrix, side + 2 * room)
        changed = self._changed(wide, source, index, draw.rng)
        if side + 2 * room == self.size:
            return changed
        middle = room + (side - 1) / 2
        return self._cut(changed, centred_on(middle, middle, self.size / side, self.size), self.size)

    def cropped(self, sample: Sample, size: int) -> Sample:
        return sample

    def _cut(self, sample: Sample, matrix: np.ndarray, size: int) -> Sample:
        return self._keys.following(sample, cut_sample(sample, matrix, size))

    def _changed(self, sample: Sample, source: Source | None, index: int, rng: np.random.Generator) -> Sample:
        if source is None:
            return sample
        points, shape = sample["keypoints"], sample["image"].shape
        change = self._mix.change(source, points, shape, rng, partial(self._partner, index), self._keys.held)
        return sample if change is None else change.sample(sample, self._keys)

    def _partner(self, own: int, points: np.ndarray, rng: np.random.Generator) -> Sample | None:
        shapes = self._batch.shapes()
        if len(shapes) < 2:
            return None
        mirror = self._mix.editor.fitter.points.mirror
        return Partners(shapes, partial(self.fetch, self.real), mirror).draw(points, rng, own)
