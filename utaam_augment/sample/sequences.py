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
    """A list of sequences of samples, also from one sequence given alone."""
    if isinstance(synthetic, list | tuple) and not (synthetic and _is_sample(synthetic[0])):
        return list(synthetic)
    return [synthetic]


def _is_sample(item: object) -> bool:
    is_pair = isinstance(item, tuple | list) and len(item) == 2 and not _is_sample(item[0])
    return isinstance(item, Mapping) or is_pair


def underlying(samples: Samples, index: int) -> tuple[Any, int]:
    """The sequence that holds an item, and its index there, behind any of torch's own Subsets and Concats."""
    loading = sys.modules.get("torch.utils.data")
    sequence: Any = samples
    while loading:
        if type(sequence) is loading.Subset:
            sequence, index = sequence.dataset, int(sequence.indices[index])
        elif type(sequence) is loading.ConcatDataset:
            part = bisect.bisect_right(sequence.cumulative_sizes, index)
            sequence, index = sequence.datasets[part], index - [0, *sequence.cumulative_sizes][part]
        else:
            break
    return sequence, index


def labels_shortcut(samples: Samples, index: int) -> np.ndarray | None:
    """One sample's (N, 2) points without its image, if the sequence has ``keypoints(index)``; else None."""
    samples, index = underlying(samples, index)
    shortcut = getattr(samples, "keypoints", None)
    return as_points(shortcut(index)) if callable(shortcut) else None


def labels_of(samples: Samples, index: int) -> np.ndarray:
    """One sample's (N, 2) points. Its image is not decoded if the sequence can avoid that."""
    points = labels_shortcut(samples, index)
    return as_points_of(samples[index]) if points is None else points


def spaced_indices(length: int, most: int) -> list[int]:
    """At most ``most`` indices of a sequence, evenly spaced."""
    return np.linspace(0, length - 1, min(length, most)).astype(int).tolist()


def spaced_labels(samples: Samples, most: int = 1000) -> list[np.ndarray]:
    """The points of at most ``most`` samples, evenly spaced."""
    return [labels_of(samples, index) for index in spaced_indices(len(samples), most)]
