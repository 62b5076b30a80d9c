"""What the Datasets share: seeds and epochs, the crop, and the user's transform."""

import operator
import zlib
from typing import Any, NamedTuple

import numpy as np
import torch

from ..arguments import check_margin, check_size
from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike, resolve_model
from ..pose.fit import ShapeFitter, shape_fitter
from ..sample import Sample, Samples, as_sample, crop_sample, on_image, spaced_indices
from .calling import Transform, check_transform
from .epochs import Clock, Moment
from .transformed import transformed

_PROBES = 5


class Draw(NamedTuple):
    """What a Dataset passes on to those that it wraps, for one item."""

    rng: np.random.Generator
    moment: Moment


class FaceDataset(torch.utils.data.Dataset[Sample]):
    """An item is `make`, cropped to ``size`` if there is one, then put through ``transform``."""

    scheme: SchemeLike = None
    model: ModelLike = None

    def __init__(
        self, size: int | None, margin: float, transform: Transform | None, seed: int | None, pose: bool
    ) -> None:
        if size is not None:
            check_size(size)
        if seed is not None and operator.index(seed) < 0:
            raise ValueError(f"seed must be zero or more, not {seed}")
        check_transform(transform)
        self.size, self.margin, self.transform, self.seed = size, check_margin(margin), transform, seed
        self.pose, self._clock = pose, Clock()

    def __len__(self) -> int:
        raise NotImplementedError

    def make(self, index: int, draw: Draw) -> Sample:
        raise NotImplementedError

    def wrapped(self) -> list[Samples]:
        return []

    @property
    def epoch(self) -> int:
        return self._clock.epoch

    def set_epoch(self, epoch: int) -> None:
        """Fix the epoch. Until this is first called, each pass of a DataLoader is a new one."""
        if operator.index(epoch) < 0:
            raise ValueError(f"epoch must be zero or more, not {epoch}")
        self._clock.set(epoch)
        for dataset in self.wrapped():
            _set_epoch(dataset, epoch)

    def __getitem__(self, index: int) -> Sample:
        return self.draw(index, None)

    def draw(self, index: int, wrappers: Draw | None) -> Sample:
        """Item ``index``. Without a seed or an epoch of its own, this Dataset takes those of its wrapper."""
        index = range(len(self))[operator.index(index)]
        moment = self._clock.now(wrappers and wrappers.moment)
        if self.seed is not None:
            kind = zlib.crc32(type(self).__name__.encode())
            rng = np.random.default_rng([self.seed, moment.epoch, index, kind + moment.rank])
        else:
            rng = wrappers.rng if wrappers else np.random.default_rng()
        sample = self.make(index, Draw(rng, moment))
        if self.size is not None:
            sample = self.cropped(sample, self.size)
        if self.transform is not None:
            sample = transformed(sample, self.transform, rng, self.fitter())
        if self.pose:
            sample = sample | {"pose": self._pose_of(sample["keypoints"])}
        return sample

    def _pose_of(self, points: np.ndarray) -> np.ndarray:
        if (fitter := self.fitter()) is None:
            raise ValueError("pose=True needs to know which point is which: give the Dataset a scheme=")
        return fitter.poses([points])[0].astype(np.float32)

    def fitter(self) -> ShapeFitter | None:
        """That of this Dataset's points; None if they are in no known scheme."""
        known = self.scheme is not None or not resolve_model(self.model).ibug68
        return shape_fitter(self.model, self.scheme) if known else None

    def cropped(self, sample: Sample, size: int) -> Sample:
        return crop_sample(sample, size, self.margin)


def _set_epoch(dataset: Any, epoch: int) -> None:
    if hasattr(dataset, "set_epoch"):
        dataset.set_epoch(epoch)
    elif isinstance(dataset, torch.utils.data.Subset):
        _set_epoch(dataset.dataset, epoch)
    elif isinstance(dataset, torch.utils.data.ConcatDataset):
        for part in dataset.datasets:
            _set_epoch(part, epoch)


def fetch(dataset: Samples, index: int, draw: Draw) -> Sample:
    """A full sample from one of our Datasets or from any other."""
    while isinstance(dataset, torch.utils.data.Subset):
        dataset, index = dataset.dataset, dataset.indices[index]  # type: ignore[assignment]
    return as_sample(dataset.draw(index, draw) if isinstance(dataset, FaceDataset) else dataset[index])


def same_every_time(dataset: Samples, index: int) -> Sample:
    return fetch(dataset, index, Draw(np.random.default_rng(index), Moment()))


def has_pose(dataset: Samples) -> bool:
    """Whether this is one of our Datasets with ``pose=True``. Its wrapper then gives poses too."""
    while isinstance(dataset, torch.utils.data.Subset):
        dataset = dataset.dataset  # type: ignore[assignment]
    return isinstance(dataset, FaceDataset) and dataset.pose


def probe(dataset: Samples) -> list[Sample]:
    """A few samples of a dataset that is being wrapped, so that what is wrong with them shows now."""
    samples = [same_every_time(dataset, index) for index in spaced_indices(len(dataset), _PROBES)]
    labelled = [sample for sample in samples if np.isfinite(sample["keypoints"]).any()]
    if sum(not on_image(s["keypoints"], s["image"].shape).any() for s in labelled) > len(labelled) / 2:
        raise ValueError("the points lie off their images: were those cropped or resized after labelling?")
    return [{k: v for k, v in s.items() if k != "pose"} for s in samples] if has_pose(dataset) else samples
