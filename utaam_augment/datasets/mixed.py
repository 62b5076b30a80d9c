"""Real and synthetic faces in one Dataset, for neural networks."""

import math
import warnings
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike
from ..pose.annotation_bias import Relabeller
from ..pose.dataset_scheme import settle_scheme
from ..sample.keys import Describes
from ..sample.sample import Sample, as_sample
from ..sample.sequences import Samples, as_sources
from ..sample.survey import Survey
from ..support.arguments import check_share
from .base import FaceDataset, has_pose, same_every_time, survey_of
from .draws import Draw
from .schedule import Schedule, Scheduled
from .sources import VirtualFaceDataset
from .user_transform.caller import Transform

_PROBES = 5
"""The number of items read from each synthetic source to learn its keys."""
_BLOCK = 32
"""Items are shuffled within blocks of this size, so that a sampler with a stride still gets the mix."""
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
"""The fractional parts of its multiples cover 0 to 1 evenly, however few are taken."""


class MixedDataset(FaceDataset):
    """Real faces with synthetic ones spread evenly among them. Each sample also has a ``weight``.

    ``size``, ``transform``, ``seed``, ``margin`` and ``pose`` are as in `LandmarkDataset`.

    Parameters
    ----------
    real : sequence
        Samples or ``(image, keypoints)`` pairs.
    synthetic : sequence, or list of sequences
        One source of synthetic samples, or several, which take turns.
    synthetic_share : float or callable
        The share of the items that are synthetic, or a function that gives it for each epoch.
    synthetic_weight : float or callable
        The ``weight`` of a synthetic item in the loss, or a function of the epoch. A real face's is 1.
        Lowering the share or the weight over the epochs mimics what CCR does over its stages.
    length : int, optional
        The number of items. By default, enough to show each real face once at the first epoch's share.
    match_labels : bool
        Whether to relabel virtual faces in the scheme and with the annotation bias of ``real``.
    describes : mapping of str to str, optional
        As in `FaceMix`.
    model : UTAAM, path or str, optional
        Tells which points a transform has hidden. By default, a synthetic source's or the pretrained one.
    scheme : Scheme, str or int, optional
        The points' scheme, used for the same purpose. By default, that of ``real``.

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
        describes: Describes = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
    ) -> None:
        sources = as_sources(synthetic)
        if not (len(real) and sources and all(map(len, sources))):
            raise ValueError("a mix needs at least one real face, and one face in each synthetic source")
        self._share = Scheduled(synthetic_share, _check_share)
        self._weight = Scheduled(synthetic_weight, _check_weight)
        share = self._share(0)
        if length is None:
            length = round(len(real) / (1 - share)) if share < 1 else sum(map(len, sources))
        if length < 1:
            raise ValueError(f"length must be 1 or more, not {length}")
        super().__init__(length, size, margin, transform, seed, pose or any(map(has_pose, [real, *sources])))
        self.real = real
        self.synthetic = sources
        self.model = model or next((s.model for s in sources if isinstance(s, FaceDataset) and s.model), None)

        survey = survey_of(real, describes)
        others = [survey if one is real else survey_of(one, describes, _PROBES) for one in sources]
        has_virtual = any(other.has_virtual for other in others)
        self.scheme = settle_scheme(survey, self.model, scheme, required=has_virtual and match_labels)
        self._relabellers = [self._relabeller(one, survey) if match_labels else None for one in sources]
        self.take_sides(survey)
        self.take_keys(survey.keys)
        self._left_out |= _unshared_keys([survey, *others], self._left_out)

        shows_each_once = not callable(synthetic_share) and length - round(length * share) == len(real)
        adds_copies = share > 0 and not all(isinstance(one, VirtualFaceDataset) for one in sources)
        self.repeats_faces = adds_copies or not shows_each_once

    def _relabeller(self, source: Samples, real: Survey) -> Relabeller | None:
        if (fitter := self.fitter()) is None:
            return None
        read = partial(_sample_at, source)
        relabeller = Relabeller(fitter, real.shapes, read, len(source))
        relabeller(read(0))  # It learns on its first call. Do that now, and not again in every worker.
        return relabeller

    def wrapped(self) -> list[Samples]:
        return [self.real, *self.synthetic]

    def start_epoch(self, epoch: int) -> None:
        super().start_epoch(epoch)
        self._share.set_epoch(epoch)
        self._weight.set_epoch(epoch)

    def make(self, index: int, draw: Draw) -> Sample:
        start = index - index % _BLOCK
        order = _shuffled(start, min(_BLOCK, self.length - start))
        return self._at(start + order[index - start], draw)

    def _at(self, place: int, draw: Draw) -> Sample:
        """Make the item at ``place`` in the unshuffled order, where synthetic faces are evenly spaced."""
        share = self._share(draw.epoch)

        def synthetic_before(end: int) -> int:
            return math.floor(end * share + 0.5)

        earlier = synthetic_before(place)
        total = synthetic_before(self.length)
        is_real = synthetic_before(place + 1) == earlier
        if is_real:
            chosen = _pick(place - earlier, self.length - total, len(self.real), draw)
            return self.fetch(self.real, chosen) | {"weight": np.float32(1)}
        turn, number = divmod(earlier, len(self.synthetic))
        turns = math.ceil(total / len(self.synthetic))
        source = self.synthetic[number]
        sample = self.fetch(source, _pick(turn, turns, len(source), draw))
        if relabel := self._relabellers[number]:
            sample = relabel(sample)
        return sample | {"synthetic": True, "weight": np.float32(self._weight(draw.epoch))}


def _sample_at(source: Samples, index: int) -> Sample:
    return as_sample(same_every_time(source, index))


def _unshared_keys(surveys: list[Survey], left_out: frozenset[str]) -> set[str]:
    """Find and warn of the user's keys that some source lacks, since a batch of them would not collate."""
    names = ["the real faces", *(f"synthetic source {number}" for number in range(1, len(surveys)))]
    unshared = set()
    keys = dict.fromkeys(key for survey in surveys for key in survey.keys.roles if key not in left_out)
    for key in keys:
        lacking = [name for name, survey in zip(names, surveys, strict=True) if key not in survey.keys.roles]
        if lacking:
            warnings.warn(f"{key!r} is left out of the mix: {lacking[0]} cannot supply it", stacklevel=3)
            unshared.add(key)
    return unshared


def _pick(turn: int, turns: int, n_items: int, draw: Draw) -> int:
    """Choose which of a source's ``n_items`` to serve at its ``turn``, out of ``turns`` in this epoch."""
    rounds, rest = divmod(turns, n_items)
    if turn < rounds * n_items:
        return turn % n_items
    # After the full rounds, each turn draws from its own stretch of the source, so that no item repeats.
    # Stretches differ in length, so they shift with the epoch. Otherwise items in long ones would stay rarer.
    shift = int(draw.epoch * _GOLDEN_RATIO % 1 * n_items)
    stretch = turn % n_items
    start = (stretch * n_items + shift) // rest
    stop = ((stretch + 1) * n_items + shift) // rest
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
