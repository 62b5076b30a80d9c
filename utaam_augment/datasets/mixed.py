"""Real and synthetic faces in one Dataset, for neural networks."""

import math
from collections.abc import Callable, Sequence
from multiprocessing.context import get_spawning_popen

import numpy as np
import torch

from ..geometry.schemes import SchemeLike
from ..model.storage import ModelLike
from ..recipes import check_share
from ..sample import Sample, Samples, as_sources, with_labels_like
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

    The others are those of `LandmarkDataset`.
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
        margin: float = 0.3,
        length: int | None = None,
        match_labels: bool = True,
        model: ModelLike = None,
        scheme: SchemeLike = None,
    ) -> None:
        super().__init__(size, margin, transform, seed)
        sources = as_sources(synthetic)
        if not (len(real) and sources and all(map(len, sources))):
            raise ValueError("a mix needs at least one real face, and one face in each synthetic source")
        self.real = real
        self.synthetic = [with_labels_like(source, real) if match_labels else source for source in sources]
        self.model = model or next((s.model for s in sources if isinstance(s, FaceDataset) and s.model), None)
        self.scheme = scheme_of(real, self.model) if scheme is None else scheme
        self.synthetic_share, self.synthetic_weight = synthetic_share, synthetic_weight
        self._now = torch.zeros(2, dtype=torch.float64).share_memory_()
        self._schedule(0)
        share = float(self._now[0])
        if length is None:
            length = round(len(real) / (1 - share)) if share < 1 else sum(map(len, sources))
        if length < 1:
            raise ValueError(f"length must be 1 or more, not {length}")
        self.length = length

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
        share, weight = (
            s(epoch) if callable(s) else s for s in (self.synthetic_share, self.synthetic_weight)
        )
        if not 0 <= weight < math.inf:
            raise ValueError(f"synthetic_weight must be zero or more, not {weight!r}")
        self._now[0], self._now[1] = check_share(share, "synthetic_share"), float(weight)

    def make(self, index: int, rng: np.random.Generator) -> Sample:
        share, weight = self._now.tolist()
        earlier, through, total = (math.floor(n * share + 0.5) for n in (index, index + 1, self.length))
        if through == earlier:
            sample = fetch(
                self.real, self._pick(index - earlier, self.length - total, len(self.real), rng), rng
            )
            return sample | {"weight": np.float32(1)}
        turn, number = divmod(earlier, len(self.synthetic))
        source, turns = self.synthetic[number], math.ceil(total / len(self.synthetic))
        sample = fetch(source, self._pick(turn, turns, len(source), rng), rng)
        return sample | {"synthetic": True, "weight": np.float32(weight)}

    def _pick(self, turn: int, turns: int, n_items: int, rng: np.random.Generator) -> int:
        """Which of a source's items fills its ``turn`` out of this epoch's ``turns``."""
        rounds, rest = divmod(turns, n_items)
        if turn < rounds * n_items:
            return turn % n_items
        # The turns that are left each draw from their own stretch of the source, so that none repeats.
        start, stop = ((turn % n_items + k) * n_items // rest for k in (0, 1))
        return int(rng.integers(start, stop))
