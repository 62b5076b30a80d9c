"""Let a reader say how much of a face it needs, so that large photos cost little more than small ones."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from ..geometry.boxes import spanned_share, tight_box
from .sample import Sample, cut_sample
from .sequences import Samples, underlying


class Need(NamedTuple):
    """A face's least extent in ``pixels``, and the ``margin`` around it as a share of that extent."""

    pixels: float
    margin: float

    def spare(self, points: np.ndarray) -> float:
        """Return the factor, 1 or more, by which the face at these points could be shrunk."""
        if self.pixels == math.inf:
            return 1.0
        left, top, right, bottom = tight_box(points).tolist()
        return max(1.0, max(right - left, bottom - top) / self.pixels)


EVERYTHING = Need(math.inf, math.inf)

_current: ContextVar[Need] = ContextVar("need", default=EVERYTHING)


def current_need() -> Need:
    """Return what the reader needs of the face that is now being read."""
    return _current.get()


@contextmanager
def needing(need: Need) -> Iterator[None]:
    token = _current.set(need)
    try:
        yield
    finally:
        _current.reset(token)


def read_needing(samples: Samples, index: int, need: Need) -> Any:
    """Read an item, which may then be a smaller picture, with its labels moved to match.

    Only a sequence whose ``may_shrink`` is true learns of the need. Any other is read in full, since the
    user's code in it may count on the photo's own coordinates.
    """
    source, _ = underlying(samples, index)
    may_shrink = hasattr(type(source), "may_shrink") and source.may_shrink
    with needing(need if may_shrink else EVERYTHING):
        return samples[index]


def shrunk(sample: Sample, factor: float, margin: float) -> Sample:
    """Shrink by ``factor`` the part of a photo that lies within ``margin`` face sizes of its face."""
    points = sample["keypoints"]
    box = tight_box(points).astype(np.float64).reshape(2, 2)
    room = margin * np.ptp(box, axis=0).max() / spanned_share(len(points))
    # No new pixel lies past the photo's last one, so no border appears that an edit could drag about.
    first, last = np.clip(box + np.array([[-room], [room]]), 0, np.subtract(sample["image"].shape[1::-1], 1))
    width, height = ((last - first) // factor + 1).astype(int).tolist()
    return cut_sample(sample, np.column_stack([np.eye(2), -first]) / factor, (width, height))
