"""Track the progress of a training run in memory that a loader's workers share."""

import numpy as np

from .callers import Run, worker_info
from .shared import Shared

# Up to these numbers, each rank and worker has its own counter, so no lock is needed.
_RANKS = 16
_WORKERS = 32


class Progress:
    """The epoch of a run over ``length`` items, estimated from the number of items served so far."""

    def __init__(self, length: int) -> None:
        self._length = max(length, 1)
        self._served = Shared(np.zeros((_RANKS, _WORKERS), np.int64))
        self._first_epoch = Shared(np.zeros(_RANKS, np.int64))

    def restart(self, epoch: int, run: Run) -> None:
        self._served.values[run.rank % _RANKS] = 0
        self._first_epoch.values[run.rank % _RANKS] = epoch

    def serve(self, run: Run) -> int:
        """Count one more item and return its epoch, which never lags behind that of a resumed trainer."""
        worker = worker_info()
        rank = run.rank % _RANKS
        passes = int(self._served.values[rank].sum()) * run.ranks // self._length
        self._served.values[rank, worker.id % _WORKERS if worker else 0] += 1
        if run.epoch > self._first_epoch.values[rank] + passes:
            self._first_epoch.values[rank] = run.epoch - passes
        return int(self._first_epoch.values[rank]) + passes

    def epoch(self, run: Run) -> int:
        """Return the epoch of the item that was served last."""
        rank = run.rank % _RANKS
        served_before = max(int(self._served.values[rank].sum()) - 1, 0)
        return int(self._first_epoch.values[rank]) + served_before * run.ranks // self._length
