"""What the Datasets share: seeds and epochs, the crop, and the user's transform."""

import operator
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..arguments import check_margin, check_size
from ..geometry.schemes import SchemeLike, scheme_for_count
from ..model.utaam import ModelLike, resolve_model
from ..sample import Sample, Samples, as_sample, crop_sample, spaced_labels
from .transformed import check_transform, transformed

Transform = Callable[..., dict[str, Any]]


class FaceDataset(torch.utils.data.Dataset[Sample]):
    """An item is `make`, cropped to ``size`` if there is one, then put through ``transform``."""

    scheme: SchemeLike = None
    model: ModelLike = None

    def __init__(
        self, size: int | None, margin: float, transform: Transform | None, seed: int | None
    ) -> None:
        if size is not None:
            check_size(size)
        if seed is not None and operator.index(seed) < 0:
            raise ValueError(f"seed must be zero or more, not {seed}")
        check_transform(transform)
        self.size, self.margin, self.transform, self.seed = size, check_margin(margin), transform, seed
        # In shared memory, so that set_epoch reaches persistent workers.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._epoch.share_memory_()

    def __len__(self) -> int:
        raise NotImplementedError

    def make(self, index: int, rng: np.random.Generator) -> Sample:
        raise NotImplementedError

    def wrapped(self) -> list[Samples]:
        return []

    @property
    def epoch(self) -> int:
        return int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """With a seed, each epoch has its own draws. Call it before iterating over the DataLoader."""
        if operator.index(epoch) < 0:
            raise ValueError(f"epoch must be zero or more, not {epoch}")
        self._epoch.fill_(epoch)
        for dataset in self.wrapped():
            _set_epoch(dataset, epoch)

    def __getitem__(self, index: int) -> Sample:
        return self.draw(index, None)

    def draw(self, index: int, rng: np.random.Generator | None) -> Sample:
        """Item ``index``. Without a seed of its own, this Dataset draws from the ``rng`` of its wrapper."""
        index = range(len(self))[operator.index(index)]
        if self.seed is not None:
            kind = zlib.crc32(type(self).__name__.encode())
            rng = np.random.default_rng([self.seed, self.epoch, index, kind])
        elif rng is None:
            rng = np.random.default_rng()
        sample = self.make(index, rng)
        if self.size is not None:
            sample = self.cropped(sample, self.size)
        if self.transform is not None:
            sample = sample | transformed(sample, self.transform, rng, self.model, self.scheme)
        return sample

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


def fetch(dataset: Samples, index: int, rng: np.random.Generator) -> Sample:
    """A full sample from one of our Datasets or from any other."""
    while isinstance(dataset, torch.utils.data.Subset):
        dataset, index = dataset.dataset, dataset.indices[index]  # type: ignore[assignment]
    return as_sample(dataset.draw(index, rng) if isinstance(dataset, FaceDataset) else dataset[index])


def scheme_of(dataset: Samples, model: ModelLike) -> SchemeLike:
    """The scheme that a dataset states, else the built-in one for the count that its faces share."""
    if not resolve_model(model).ibug68:
        return None
    if isinstance(dataset, FaceDataset) and dataset.scheme is not None:
        return dataset.scheme
    counts = {len(points) for points in spaced_labels(dataset, 20)} - {0}
    return scheme_for_count(counts.pop()) if len(counts) == 1 else None
