"""Sequences of samples, and reading their labels without their images."""

import bisect
import sys
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from .keypoints import as_points
from .sample import as_points_of


class Samples(Protocol):
    """Any sequence of samples: a list, one of our Datasets or a user's own."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> Any: ...


def as_sources(synthetic: Samples | Sequence[Samples]) -> list[Samples]:
    """Return a list of datasets, whether given several or a single one."""
    if isinstance(synthetic, list | tuple) and not (synthetic and _is_sample(synthetic[0])):
        return list(synthetic)
    return [synthetic]


def _is_sample(item: object) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2 and not _is_sample(item[0])
    return isinstance(item, Mapping) or is_pair


def underlying(samples: Samples, index: int) -> tuple[Any, int]:
    """Unwrap torch's ``Subset`` and ``ConcatDataset``: return the dataset and the index behind an item."""
    loading = sys.modules.get("torch.utils.data")
    sequence: Any = samples
    while loading:
        if type(sequence) is loading.Subset:
            index = int(sequence.indices[index])
            sequence = sequence.dataset
        elif type(sequence) is loading.ConcatDataset:
            part = bisect.bisect_right(sequence.cumulative_sizes, index)
            index = index - [0, *sequence.cumulative_sizes][part]
            sequence = sequence.datasets[part]
        else:
            break
    return sequence, index


def labels_shortcut(samples: Samples, index: int) -> np.ndarray | None:
    """Get one sample's (N, 2) points from the dataset's ``keypoints(index)``, or None if it has none."""
    samples, index = underlying(samples, index)
    shortcut = getattr(samples, "keypoints", None)
    return as_points(shortcut(index)) if callable(shortcut) else None


def labels_of(samples: Samples, index: int) -> np.ndarray:
    """Get one sample's (N, 2) points, without decoding its image if the dataset allows that."""
    points = labels_shortcut(samples, index)
    return as_points_of(samples[index]) if points is None else points


def spaced_indices(length: int, most: int) -> list[int]:
    """Choose at most ``most`` evenly spaced indices below ``length``."""
    return np.linspace(0, length - 1, min(length, most)).astype(int).tolist()


def spaced_labels(samples: Samples, most: int) -> list[np.ndarray]:
    """Get the points of at most ``most`` evenly spaced samples."""
    return [labels_of(samples, index) for index in spaced_indices(len(samples), most)]
