"""The Datasets' base class. It handles random draws, the user's own keys, the crop and the transform."""

import operator
import zlib
from contextvars import ContextVar
from functools import partial
from multiprocessing.context import get_spawning_popen
from typing import Any, Self

import numpy as np
import torch

from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike
from ..pose.crossed_sides import Sides
from ..pose.fit import ShapeFitter, known_fitter
from ..sample.keys import GEOMETRY, PER_POINT, PLACE, POSE, Describes, Keys
from ..sample.resolution import EVERYTHING, Need, current_need, needing, read_needing
from ..sample.sample import Sample, as_sample, crop_sample, without
from ..sample.sequences import Samples, underlying
from ..sample.survey import MOST_SHAPES, Survey
from ..support.arguments import check_margin, check_size
from ..support.callers import Reading, current_reading, is_split
from ..support.forking import run_opencv_alone_in_forks
from .draws import Draw, Draws
from .user_transform.caller import Caller, Transform, check_transform, edits_faces
from .user_transform.labels import transformed

LEAST_FACE = 48
"""A face is read and edited at this many pixels or more, however small the crop."""

_wrappers_draw: ContextVar[Draw | None] = ContextVar("wrappers_draw", default=None)
"""The draw of the item being made. Wrapped Datasets see it even if one of the user's own lies between."""


class FaceDataset(torch.utils.data.Dataset[Sample]):
    """A Dataset that builds each item with `make`, crops it to ``size`` and applies ``transform``."""

    scheme: SchemeLike = None
    model: ModelLike = None
    repeats_faces = False
    """Whether several items come from one real face, so that any split of the items would leak faces."""
    make_crops = False
    """Whether `make` already returns the item cropped to ``size``."""

    def __init__(
        self,
        length: int,
        size: int | None,
        margin: float,
        transform: Transform | None,
        seed: int | None,
        pose: bool,
    ) -> None:
        if size is not None:
            check_size(size)
        if seed is not None and operator.index(seed) < 0:
            raise ValueError(f"seed must be zero or more, not {seed}")
        check_transform(transform)
        run_opencv_alone_in_forks()
        self.length = length
        self.size = size
        self.margin = check_margin(margin)
        self.transform = transform
        self.seed = seed
        self.pose = pose
        class_id = zlib.crc32(type(self).__name__.encode())
        self._draws = Draws(seed, class_id, length)
        self._caller = Caller()
        self._keys = Keys.with_roles({})
        self._sides = Sides(None, ())
        self._left_out: frozenset[str] = frozenset()
        self._checked_readers: set[tuple[int, ...]] = set()

    def __len__(self) -> int:
        return self.length

    def make(self, index: int, draw: Draw) -> Sample:
        raise NotImplementedError

    def wrapped(self) -> list[Samples]:
        return []

    def take_sides(self, survey: Survey) -> None:
        """Make `fetch` renumber the faces whose left and right points are swapped. Set `scheme` first."""
        self._sides = Sides(self.fitter(), survey.shapes)
        self._sides.report(survey.names)

    def take_keys(self, keys: Keys, *lost_in_making: str) -> None:
        """Record the user's own keys, and leave out those that would no longer be true of an item.

        ``lost_in_making`` are the roles of the keys that `make` invalidates. The crop and the transform
        invalidate further ones.
        """
        roles = list(lost_in_making)
        if self.size or self.transform:
            roles += [PLACE, GEOMETRY]
        if self.transform:
            roles += [POSE, PER_POINT] if edits_faces(self.transform) else [POSE]
        self._keys = keys
        self._left_out = keys.leave_out(*roles)

    @property
    def describes(self) -> dict[str, str]:
        """What the user said each of their own keys describes. A Dataset that wraps this one uses it too."""
        return self._keys.describes

    @property
    def epoch(self) -> int:
        """The epoch of the last item served: the one that was set, plus one for each full pass since."""
        return self._draws.epoch

    def set_epoch(self, epoch: int) -> None:
        """Start an epoch. A frozen Dataset ignores the call.

        With a seed, the next reading of each item then does not depend on what was read before.

        Parameters
        ----------
        epoch : int
            The epoch's number, counted from 0.
        """
        if operator.index(epoch) < 0:
            raise ValueError(f"epoch must be zero or more, not {epoch}")
        if not self._draws.is_frozen:
            self._draws.set_epoch(epoch)
            self.start_epoch(epoch)

    def start_epoch(self, epoch: int) -> None:
        """Pass the epoch to the user's own wrapped Datasets. Ours receive it with each item's draw."""
        for dataset in self.wrapped():
            _start_epoch(dataset, epoch)

    def freeze(self) -> Self:
        """Give the same items in every pass from now on, as for validation.

        This cannot be undone. Other readers of a wrapped Dataset still get new draws.

        Returns
        -------
        FaceDataset
            This Dataset.
        """
        self._draws.freeze()
        return self

    def __getitem__(self, index: int) -> Sample:
        index = range(len(self))[operator.index(index)]
        wrapper = _wrappers_draw.get()
        if wrapper is None:
            reading = current_reading()
            self._refuse_split(reading)
            draw = self._draws.outermost(reading, index)
        else:
            draw = self._draws.inside(wrapper, index)
        token = _wrappers_draw.set(draw)
        try:
            with needing(self._need()):
                sample = self.make(index, draw)
            with needing(EVERYTHING):  # The user's transform may read other Datasets.
                return self._finished(sample, draw)
        finally:
            _wrappers_draw.reset(token)

    @property
    def may_shrink(self) -> bool:
        """Whether a reader that crops anyway may get a smaller picture: none of the user's code sees it."""
        return self.transform is None and type(self).__getitem__ is FaceDataset.__getitem__

    def _need(self) -> Need:
        """What `make` must keep of a face: enough for this Dataset's crop, or else for its reader's."""
        if self.size is None:
            return current_need()
        return Need(max(self.size / (1 + 2 * self.margin), LEAST_FACE), self.margin)

    def fetch(self, dataset: Samples, index: int) -> Sample:
        """Read a full sample from a wrapped dataset, without the user's keys that would become false."""
        item = read_needing(dataset, index, current_need())
        sample = self._keys.with_visibility(without(as_sample(item), self._left_out))
        uncrossed = self._sides.uncrossed(sample)
        return sample if uncrossed is sample else self._keys.following(sample, uncrossed)

    def _finished(self, sample: Sample, draw: Draw) -> Sample:
        if self.size is not None and not self.make_crops:
            sample = self.cropped(sample, self.size)
        if self.transform is not None:
            outcome = self._caller(self.transform, sample, draw)
            sample = self._keys.following(sample, transformed(sample, outcome, self.fitter()))
        if self.pose:
            sample = sample | {"pose": self._pose_of(sample["keypoints"])}
        return sample

    def _pose_of(self, points: np.ndarray) -> np.ndarray:
        if (fitter := self.fitter()) is None:
            raise ValueError("pose=True needs to know which point is which: give the Dataset a scheme=")
        return fitter.poses([points])[0].astype(np.float32)

    def fitter(self) -> ShapeFitter | None:
        """Return the shape fitter for this Dataset's scheme, or None if the scheme is unknown."""
        return known_fitter(self.model, self.scheme)

    def cropped(self, sample: Sample, size: int) -> Sample:
        return self._keys.following(sample, crop_sample(sample, size, self.margin))

    def _refuse_split(self, reading: Reading) -> None:
        if not self.repeats_faces:
            return
        datasets = reading.datasets
        reader = reading.in_loader, *map(id, datasets)
        could_be_split = reading.in_loader or len(datasets) > 1
        if could_be_split and reader not in self._checked_readers:
            self._check_not_split(datasets)
            self._checked_readers.add(reader)

    def _check_not_split(self, datasets: list[Any]) -> None:
        if any(map(is_split, datasets)):
            name = type(self).__name__
            raise ValueError(
                f"this {name} was split, but several of its items come from each real face, so one part "
                f"would show the faces of the other. Split the real faces first, and give {name} the "
                "training part"
            )

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker gets only one part of a split, so it could not detect the split itself.
        if self.repeats_faces and get_spawning_popen():
            self._check_not_split([self])
        return vars(self)


def _start_epoch(dataset: Any, epoch: int) -> None:
    if isinstance(dataset, FaceDataset):
        if not dataset._draws.is_frozen:
            FaceDataset.start_epoch(dataset, epoch)
    elif hasattr(dataset, "set_epoch"):
        dataset.set_epoch(epoch)
    elif isinstance(dataset, torch.utils.data.Subset):
        _start_epoch(dataset.dataset, epoch)
    elif isinstance(dataset, torch.utils.data.ConcatDataset):
        for part in dataset.datasets:
            _start_epoch(part, epoch)


def same_every_time(dataset: Samples, index: int) -> Any:
    """Read an item that is the same in every run, even from one of our Datasets that has no seed."""
    token = _wrappers_draw.set(Draw(np.random.default_rng(index)))
    try:
        return dataset[index]
    finally:
        _wrappers_draw.reset(token)


def survey_of(dataset: Samples, describes: Describes = None, most: int = MOST_SHAPES) -> Survey:
    return Survey(dataset, describes, partial(same_every_time, dataset), most)


def has_pose(dataset: Samples) -> bool:
    """Return whether this is one of our Datasets with ``pose=True``, which a wrapper then inherits."""
    source = underlying(dataset, 0)[0] if len(dataset) else dataset
    return isinstance(source, FaceDataset) and source.pose
