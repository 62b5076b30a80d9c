"""Real and synthetic faces in one Dataset, for neural networks."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.context import get_spawning_popen

import numpy as np
import torch

from ..arguments import check_share
from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike
from ..pose.fit import shape_fitter
from ..pose.labelling import Relabeller
from ..sample import Sample, Samples, as_sources
from .base import FaceDataset, Transform, fetch, scheme_of

Schedule = float | Callable[[int], float]
"""A number, or a function of the epoch."""


class MixedDataset(FaceDataset):
    """Real faces with synthetic ones spread evenly among them. Each sample also has a ``weight``.

    Parameters
    ----------
    real : any sequence of samples or of ``(image, keypoints)`` pairs.
    synthetic : one such sequence, or a list of them, which take turns.
    synthetic_share : the share of the items that are synthetic.
    synthetic_weight : their ``weight``, for the loss; a real face's is 1. Both may be functions of the
        epoch, called in `set_epoch`: letting them fall is CCR's idea along the epochs.
    length : by default, as many items as show each real face once at the first epoch's share.
    match_labels : whether virtual faces are labelled like ``real``.
    model, scheme : used to tell which points a transform has hidden; by default those of ``real``.
    size, transform, seed, margin : as in `LandmarkDataset`.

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
        length: int | None = None,
        match_labels: bool = True,
        model: ModelLike = None,
        scheme: SchemeLike = None,
    ) -> None:
        super().__init__(size, margin, transform, seed)
        sources = as_sources(synthetic)
        if not (len(real) and sources and all(map(len, sources))):
            raise ValueError("a mix needs at least one real face, and one face in each synthetic source")
        self.real, self.synthetic = real, sources
        self.model = model or next((s.model for s in sources if isinstance(s, FaceDataset) and s.model), None)
        self.scheme = scheme_of(real, self.model) if scheme is None else scheme
        self._relabellers = [self._relabeller(s) if match_labels else None for s in sources]
        self.synthetic_share, self.synthetic_weight = synthetic_share, synthetic_weight
        self._now = torch.zeros(2, dtype=torch.float64).share_memory_()
        self._schedule(0)
        share = float(self._now[0])
        if length is None:
            length = round(len(real) / (1 - share)) if share < 1 else sum(map(len, sources))
        if length < 1:
            raise ValueError(f"length must be 1 or more, not {length}")
        self.length = length

    def _relabeller(self, source: Samples) -> Relabeller:
        read = partial(_same_every_time, source)
        relabeller = Relabeller(shape_fitter(self.model, self.scheme), self.real, read, len(source))
        relabeller(read(0))  # If it has anything to learn, it does so now and not in every worker.
        return relabeller

    def __getstate__(self) -> dict[str, object]:
        # A spawned worker reads the schedules' current values from shared memory, so they may be lambdas.
        if get_spawning_popen() is not None:
            return vars(self) | {"synthetic_share": None, "synthetic_weight": None}
        return vars(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        super().__setstate__(state)
        self._now.share_memory_()

    def __len__(self) -> int:
        return self.length

    def wrapped(self) -> list[Samples]:
        return [self.real, *self.synthetic]

    def set_epoch(self, epoch: int) -> None:
        super().set_epoch(epoch)
        self._schedule(epoch)

    def _schedule(self, epoch: int) -> None:
        share = self.synthetic_share(epoch) if callable(self.synthetic_share) else self.synthetic_share
        weight = self.synthetic_weight(epoch) if callable(self.synthetic_weight) else self.synthetic_weight
        if not 0 <= weight < math.inf:
            raise ValueError(f"synthetic_weight must be zero or more, not {weight!r}")
        self._now[0], self._now[1] = check_share(share, "synthetic_share"), float(weight)

    def make(self, index: int, rng: np.random.Generator) -> Sample:
        share, weight = self._now.tolist()
        earlier, through, total = (math.floor(n * share + 0.5) for n in (index, index + 1, self.length))
        if through == earlier:
            chosen = self._pick(index - earlier, self.length - total, len(self.real), rng)
            return fetch(self.real, chosen, rng) | {"weight": np.float32(1)}
        turn, number = divmod(earlier, len(self.synthetic))
        source, turns = self.synthetic[number], math.ceil(total / len(self.synthetic))
        sample = fetch(source, self._pick(turn, turns, len(source), rng), rng)
        if relabel := self._relabellers[number]:
            sample = relabel(sample)
        return sample | {"synthetic": True, "weight": np.float32(weight)}

    def _pick(self, turn: int, turns: int, n_items: int, rng: np.random.Generator) -> int:
        """Which of a source's items fills its ``turn`` out of this epoch's ``turns``."""
        rounds, rest = divmod(turns, n_items)
        if turn < rounds * n_items:
            return turn % n_items
        # The turns that are left each draw from their own stretch of the source, so that none repeats.
        start, stop = ((turn % n_items + k) * n_items // rest for k in (0, 1))
        return int(rng.integers(start, stop))


def _same_every_time(source: Samples, index: int) -> Sample:
    return fetch(source, index, np.random.default_rng(index))
