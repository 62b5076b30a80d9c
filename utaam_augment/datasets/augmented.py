"""The recommended mix of real and synthetic faces for training a network, as a Dataset."""

import sys
import threading
from collections import deque
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from ..edit.face_mix import Mix
from ..edit.occluders.kinds import Occluders
from ..edit.partners import Partners, can_blend
from ..edit.plan import TURNED, Plan, Source
from ..geometry.crop import MARGIN, centred_on, square_around
from ..geometry.schemes import SchemeLike
from ..model.multilinear.weights import MAX_PITCH, MAX_YAW
from ..model.utaam import ModelLike
from ..pose.dataset_scheme import settle_scheme
from ..sample.keys import GEOMETRY, PER_POINT, Describes
from ..sample.sample import Sample, cut_sample
from ..sample.sequences import Samples
from .base import LEAST_FACE, FaceDataset, has_pose, survey_of
from .draws import Draw
from .user_transform.caller import Transform

_TURN_MARGIN = 0.5
"""A turn may bring pixels into the crop from this far around the face, as a share of its extent."""
_MOST_PARTNERS = 64


class _Batch(threading.local):
    """The index and the points of each real face read so far for the current batch."""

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
    """A dataset in which some faces are replaced by turned, blended or virtual ones, as by `FaceMix`.

    Item i is always face i or its replacement, so lengths, samplers and splits work as they do on ``real``.
    A blend takes its partner from the same batch, so it never crosses a split. Where there is no partner, as
    outside a loader, a virtual face is made instead.

    ``size``, ``transform``, ``seed``, ``margin`` and ``pose`` are as in `LandmarkDataset`. ``epochs``,
    ``max_yaw``, ``max_pitch``, ``occluders``, ``describes``, ``model``, ``scheme`` and ``verbose`` are as in
    `FaceMix`.

    Parameters
    ----------
    real : sequence
        Samples or ``(image, keypoints)`` pairs.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> len(ua.AugmentedDataset(real, size=96, seed=0)) == len(real)
    True
    """

    make_crops = True

    def __init__(
        self,
        real: Samples,
        size: int | None = None,
        transform: Transform | None = None,
        epochs: int | None = None,
        seed: int | None = None,
        *,
        max_yaw: float = MAX_YAW,
        max_pitch: float = MAX_PITCH,
        occluders: Occluders | None = None,
        margin: float = MARGIN,
        pose: bool = False,
        describes: Describes = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(len(real), size, margin, transform, seed, pose or has_pose(real))
        survey = survey_of(real, describes)
        self.real = real
        self.model = model
        self.scheme = settle_scheme(survey, model, scheme)
        self.take_sides(survey)
        self.take_keys(survey.keys, GEOMETRY, PER_POINT)
        self._mix = Mix.for_survey(
            survey,
            model,
            self.scheme,
            max_yaw=max_yaw,
            max_pitch=max_pitch,
            occluders=occluders,
            epochs=epochs,
        )
        self._batch = _Batch()
        if verbose:
            print(f"utaam-augment: {self.plan}", file=sys.stderr)

    @property
    def plan(self) -> Plan:
        """The planned kinds of synthetic face (``sources``) and how often each is made (``shares()``)."""
        return self._mix.plan

    def wrapped(self) -> list[Samples]:
        return [self.real]

    def make(self, index: int, draw: Draw) -> Sample:
        sample: Sample = self.fetch(self.real, index) | {"weight": np.float32(1)}
        self._batch.add(draw.batch, index, sample["keypoints"])
        source = self.plan.draw(draw.epoch, draw.rng)
        if self.size is None:
            return self._changed(sample, source, index, draw.rng)
        # The new face lies where the old one did, so crop first. The cost then follows the crop's size.
        face_size = self.size / (1 + 2 * self.margin)
        zoom = max(1.0, LEAST_FACE / face_size)
        side = round(self.size * zoom)
        is_turned = source is not None and source.kind == TURNED
        padding = round(max(_TURN_MARGIN - self.margin, 0) * face_size * zoom) if is_turned else 0
        padded_side = side + 2 * padding
        matrix = square_around(sample["keypoints"], sample["image"].shape, side, self.margin)
        matrix[:, 2] += padding
        padded = self._cut(sample, matrix, padded_side)
        changed = self._changed(padded, source, index, draw.rng)
        if padded_side == self.size:
            return changed
        middle = padding + (side - 1) / 2
        return self._cut(changed, centred_on(middle, middle, self.size / side, self.size), self.size)

    def _cut(self, sample: Sample, matrix: np.ndarray, size: int) -> Sample:
        return self._keys.following(sample, cut_sample(sample, matrix, size))

    def _changed(self, sample: Sample, source: Source | None, index: int, rng: np.random.Generator) -> Sample:
        points = sample["keypoints"]
        partner = partial(self._partner, index)
        change = self._mix.change(source, points, sample["image"].shape, rng, partner, self._keys.held)
        return sample if change is None else change.sample(sample, self._keys)

    def _partner(self, own: int, points: np.ndarray, rng: np.random.Generator) -> Sample | None:
        shapes = self._batch.shapes()
        if len(shapes) < 2:
            return None
        mirror = self._mix.editor.fitter.points.mirror
        return Partners(shapes, partial(self.fetch, self.real), mirror).draw(points, rng, own)
