"""Which epoch an item is drawn for: the one that was set, or else a count of the DataLoader's passes."""

import inspect
import operator
import weakref
from multiprocessing.context import get_spawning_popen
from typing import Any, NamedTuple

import torch
import torch.distributed

_LOADERS, _WORKERS = 251, 128
"""Passes are counted apart for this many lengths of dataset and ranks, and workers of each."""


class Moment(NamedTuple):
    """With its seed and its index, all that an item depends on."""

    epoch: int = 0
    rank: int = 0


class Clock:
    """One Dataset's epochs, in shared memory so that they reach persistent workers.

    A DataLoader makes a new fetcher in each worker for each pass, and tells the Dataset nothing. So an item
    looks for the fetcher among its callers. The first worker to see a new one starts the next epoch, and
    the others join it. A loader over a `Subset` of another length has its own count, so that a validation
    pass does not move the training's schedule.
    """

    def __init__(self) -> None:
        self._set = torch.full((), -1).share_memory_()
        self._passes = torch.zeros((_LOADERS, _WORKERS), dtype=torch.int32).share_memory_()
        self._fetchers: weakref.WeakSet[Any] = weakref.WeakSet()
        self._parent_rank = 0

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group.
        rank = self._rank() if get_spawning_popen() else 0
        return {"_set": self._set, "_passes": self._passes, "_parent_rank": rank}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _fetchers=weakref.WeakSet())
        self._set.share_memory_()
        self._passes.share_memory_()

    def set(self, epoch: int) -> None:
        self._set.fill_(epoch)

    @property
    def is_set(self) -> bool:
        return int(self._set) >= 0

    @property
    def epoch(self) -> int:
        """The one that was set, or else that of the latest pass."""
        return int(self._set) if self.is_set else max(int(self._passes.numpy().max()) - 1, 0)

    def now(self, wrappers: Moment | None = None) -> Moment:
        """The moment of the item that is being read. ``wrappers`` is that of a Dataset around this one."""
        if self.is_set:
            return Moment(int(self._set))
        if wrappers is not None:
            return wrappers
        if (fetcher := _calling_fetcher()) is None:
            return Moment()
        rank, worker = self._rank(), torch.utils.data.get_worker_info()
        passes = self._passes.numpy()[(operator.length_hint(fetcher.dataset) + rank) % _LOADERS]
        if fetcher not in self._fetchers:
            self._fetchers.add(fetcher)
            own, latest = worker.id % _WORKERS if worker else 0, passes.max()
            passes[own] = latest + 1 if passes[own] == latest else latest
        return Moment(int(passes.max()) - 1, rank)

    def _rank(self) -> int:
        grouped = torch.distributed.is_available() and torch.distributed.is_initialized()
        return torch.distributed.get_rank() if grouped else self._parent_rank


def _calling_fetcher() -> Any:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "fetch" and frame.f_globals["__name__"].startswith("torch.utils.data"):
            return frame.f_locals["self"]
    return None
