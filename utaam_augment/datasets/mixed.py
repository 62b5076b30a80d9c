"""Real and synthetic faces in one Dataset, for neural networks."""

import math
import warnings
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from ..arguments import check_share
from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike
from ..pose.labelling import Relabeller
from ..pose.settle import settle_scheme
from ..sample import Sample, Samples, as_sources, geometry_keys, own_keys
from .base import Draw, FaceDataset, fetch, has_pose, probe, same_every_time
from .calling import Transform
from .epochs import Moment
from .schedule import Schedule, Scheduled

_BLOCK = 32
"""Items are shuffled within blocks of this many. A sampler that takes every other one then gets the mix."""
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
"""The fractional parts of its multiples cover 0 to 1 evenly, however few are taken."""


class MixedDataset(FaceDataset):
    """Real faces with synthetic ones spread evenly among them. Each sample also has a ``weight``.

    Parameters
    ----------
    real : any sequence of samples or of ``(image, keypoints)`` pairs.
    synthetic : one such sequence, or a list of them, which take turns.
    synthetic_share : the share of the items that are synthetic.
    synthetic_weight : their ``weight``, for the loss; a real face's is 1. Both may be functions of the
        epoch: letting them fall is CCR's idea along the epochs.
    length : by default, as many items as show each real face once at the first epoch's share.
    match_labels : whether virtual faces are labelled like ``real``.
    model, scheme : used to tell which points a transform has hidden; by default those of ``real``.
    size, transform, seed, margin, pose : as in `LandmarkDataset`.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> len(ua.MixedDataset(real, ua.ReposedDataset(real), synthetic_share=0.5)) / len(real)
    2.0
    """

    def __init__(
        self,
        real: Samples,
        synthetic: Samples | Sequence[Samples],
        synthetic_share: Schedule = 0.5,
        synthetic_weight: Schedule = 1.0,
        size: int | None = None,
        transform: Transform | None = None,
        seed: int | None = None,
        *,
        margin: float = MARGIN,
        pose: bool = False,
        length: int | None = None,
        match_labels: bool = True,
        model: ModelLike = None,
        scheme: SchemeLike = None,
    ) -> None:
        sources = as_sources(synthetic)
        super().__init__(size, margin, transform, seed, pose or any(map(has_pose, [real, *sources])))
        if not (len(real) and sources and all(map(len, sources))):
            raise ValueError("a mix needs at least one real face, and one face in each synthetic source")
        self.real, self.synthetic = real, sources
        self.model = model or next((s.model for s in sources if isinstance(s, FaceDataset) and s.model), None)
        probes = [probe(source) for source in (real, *sources)]
        has_virtual = any(sample["virtual"] for samples in probes[1:] for sample in samples)
        self.scheme = settle_scheme(real, self.model, scheme, required=has_virtual and match_labels)
        self._relabellers = [self._relabeller(s) if match_labels else None for s in sources]
        self._keys = self._shared_keys([samples[0] for samples in probes])
        self._share = Scheduled(synthetic_share, _check_share)
        self._weight = Scheduled(synthetic_weight, _check_weight)
        share = self._share(Moment())
        if length is None:
            length = round(len(real) / (1 - share)) if share < 1 else sum(map(len, sources))
        if length < 1:
            raise ValueError(f"length must be 1 or more, not {length}")
        self.length = length

    def _relabeller(self, source: Samples) -> Relabeller | None:
        if (fitter := self.fitter()) is None:
            return None
        read = partial(same_every_time, source)
        relabeller = Relabeller(fitter, self.real, read, len(source))
        relabeller(read(0))  # If it has anything to learn, it does so now and not in every worker.
        return relabeller

    def _shared_keys(self, firsts: list[Sample]) -> set[str]:
        """The user's keys that every source has, given a sample of each. No others would collate."""
        names = ["the real faces", *(f"synthetic source {number}" for number in range(1, len(firsts)))]
        shared = set()
        for key in dict.fromkeys(key for sample in firsts for key in own_keys(sample)):
            lacking = [name for name, sample in zip(names, firsts, strict=True) if key not in sample]
            if lacking:
                warnings.warn(f"{key!r} is left out of the mix: {lacking[0]} cannot supply it", stacklevel=3)
            elif (self.size or self.transform) and key in geometry_keys(firsts[0]):
                warnings.warn(f"{key!r} is left out of the mix: it would not follow the face", stacklevel=3)
            else:
                shared.add(key)
        return shared

    def __len__(self) -> int:
        return self.length

    def wrapped(self) -> list[Samples]:
        return [self.real, *self.synthetic]

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._share.set_epoch(epoch)
        self._weight.set_epoch(epoch)

    def make(self, index: int, draw: Draw) -> Sample:
        start = index - index % _BLOCK
        sample = self._at(start + _shuffled(start, min(_BLOCK, self.length - start))[index - start], draw)
        unshared = set(own_keys(sample)) - self._keys
        return {key: value for key, value in sample.items() if key not in unshared}

    def _at(self, place: int, draw: Draw) -> Sample:
        """The item at a place in the sequence whose synthetic faces are evenly spaced."""
        share = self._share(draw.moment)
        earlier, through, total = (math.floor(n * share + 0.5) for n in (place, place + 1, self.length))
        if through == earlier:
            chosen = _pick(place - earlier, self.length - total, len(self.real), draw)
            return fetch(self.real, chosen, draw) | {"weight": np.float32(1)}
        weight = np.float32(self._weight(draw.moment))
        return self.synthetic_item(earlier, total, draw) | {"synthetic": True, "weight": weight}

    def synthetic_item(self, turn: int, turns: int, draw: Draw) -> Sample:
        """The face for one of this epoch's synthetic ``turns``."""
        turn, number = divmod(turn, len(self.synthetic))
        source, turns = self.synthetic[number], math.ceil(turns / len(self.synthetic))
        sample = fetch(source, _pick(turn, turns, len(source), draw), draw)
        relabel = self._relabellers[number]
        return relabel(sample) if relabel else sample


def _pick(turn: int, turns: int, n_items: int, draw: Draw) -> int:
    """Which of a source's items fills its ``turn`` out of this epoch's ``turns``."""
    rounds, rest = divmod(turns, n_items)
    if turn < rounds * n_items:
        return turn % n_items
    # The turns that are left each draw from their own stretch of the source, so that none repeats. Stretches
    # differ in length, so they move with the epoch: otherwise the items in long ones would always be rarer.
    shift = int(draw.moment.epoch * _GOLDEN_RATIO % 1 * n_items)
    start, stop = (((turn % n_items + k) * n_items + shift) // rest for k in (0, 1))
    return int(draw.rng.integers(start, stop)) % n_items


@lru_cache(maxsize=4096)
def _shuffled(seed: int, length: int) -> list[int]:
    return np.random.default_rng(seed).permutation(length).tolist()


def _check_share(share: float) -> float:
    return check_share(share, "synthetic_share")


def _check_weight(weight: float) -> float:
    if not 0 <= weight < math.inf:
        raise ValueError(f"synthetic_weight must be zero or more, not {weight!r}")
    return float(weight)
