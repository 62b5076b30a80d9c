"""How far a training run has come, counted in memory that a loader's workers share."""

import ctypes
from multiprocessing.context import get_spawning_popen
from multiprocessing.sharedctypes import RawArray
from typing import Any

import numpy as np

from .callers import Run, worker_info

_RANKS, _WORKERS = 16, 32
"""Each of so many ranks and workers counts in a cell of its own, so that no count needs a lock."""


class Shared:
    """An array, ``values``, that forked and spawned workers share. A pickled or copied one is its own.

    All of them lie in the few files of multiprocessing's heap, so that they use up no file descriptors.
    """

    def __init__(self, values: np.ndarray, memory: Any = None) -> None:
        self._memory = RawArray(ctypes.c_byte, max(values.nbytes, 1)) if memory is None else memory
        self.values = np.frombuffer(memoryview(self._memory), values.dtype, values.size).reshape(values.shape)
        if memory is None:
            self.values[...] = values

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self.values.copy(), self._memory if get_spawning_popen() else None)


class Progress:
    """The epoch of a run over ``length`` items, from the number of items that all ranks have served."""

    def __init__(self, length: int) -> None:
        self._length = max(length, 1)
        self._served = Shared(np.zeros((_RANKS, _WORKERS), np.int64))
        self._first_epoch = Shared(np.zeros(_RANKS, np.int64))

    def restart(self, epoch: int, run: Run) -> None:
        self._served.values[run.rank % _RANKS] = 0
        self._first_epoch.values[run.rank % _RANKS] = epoch

    def serve(self, run: Run) -> int:
        """Count one more item, and give its epoch. That is never behind a trainer's that has resumed."""
        worker, rank = worker_info(), run.rank % _RANKS
        passes = int(self._served.values[rank].sum()) * run.ranks // self._length
        self._served.values[rank, worker.id % _WORKERS if worker else 0] += 1
        if run.epoch > self._first_epoch.values[rank] + passes:
            self._first_epoch.values[rank] = run.epoch - passes
        return int(self._first_epoch.values[rank]) + passes

    def epoch(self, run: Run) -> int:
        """That of the last item."""
        served = int(self._served.values[run.rank % _RANKS].sum()) * run.ranks
        return int(self._first_epoch.values[run.rank % _RANKS]) + max(served - run.ranks, 0) // self._length
