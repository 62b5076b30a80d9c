"""The random numbers behind each reading of a Dataset's item.

Where these rules conflict, the earlier one wins.

1. In a loader no draw repeats, unless the Dataset is frozen.
2. A run repeats, given the Dataset's seed and torch's.
3. With a seed, an item that is read outside a loader is the same each time.
4. After ``set_epoch``, an item's first reading depends only on the seed, the epoch, the rank and the index.
"""

import inspect
import itertools
import os
import secrets
import threading
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import torch

from ..support.callers import Reading, Run, RunFinder, worker_info
from ..support.progress import Progress
from ..support.shared import Shared

_UNSET = -1
_MOST_TRACKED = 2**20
"""In longer Datasets, items share their "was read" marks. A wrong mark only causes a fresh draw."""
_SEED_SLOTS = 509
_BITS = 62


class Draw(NamedTuple):
    """The random state for one reading of an item. A Dataset passes it on to those that it wraps."""

    rng: np.random.Generator
    epoch: int = 0
    rank: int = 0
    salt: int = 0
    """Distinguishes readings of a wrapped Dataset's item within one epoch. It is 0 outside a loader."""
    batch: FrameType | None = None
    """An object that all the items of one batch share. It is None outside a loader, or when frozen."""


class _LastCall(threading.local):
    """The items that the current call of the user's code has read, and the source lines that read each."""

    def __init__(self) -> None:
        self.frame: FrameType | None = None
        self.readings: dict[int, tuple[Any, set[Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _LastCall, ()


def _place_in_source(frame: FrameType) -> tuple[Any, ...]:
    """Return the lines and columns of the expression that a frame is running."""
    return next(itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))


class Draws:
    """The source of a `Draw` for each reading of a Dataset of ``length`` items.

    ``kind`` is mixed into the seed, so that different classes of Dataset get different draws from one seed.
    """

    def __init__(self, seed: int | None, kind: int, length: int) -> None:
        self._seed = seed
        self._kind = kind
        self._length = length
        self._find_run = RunFinder()
        self._last_call = _LastCall()
        self._frozen_seed = Shared(np.array([_UNSET]))
        self._worker_seeds = Shared(np.zeros((_SEED_SLOTS, 2), np.int64))
        """A hash table of the seeds that torch has given to workers. Each row is a seed and its count."""
        self._worker: tuple[int, list[int]] | None = None
        self._n_fresh = 0
        self._own_the_epoch()

    def _own_the_epoch(self) -> None:
        """Keep the epoch in new memory that only this process and its workers share."""
        self._owner = os.getpid()
        self._set_epoch = Shared(np.array([_UNSET]))
        self._was_read = Shared(np.zeros(min(max(self._length, 1), _MOST_TRACKED), bool))
        self._progress = Progress(self._length)

    @property
    def is_frozen(self) -> bool:
        return bool(self._frozen_seed.values[0] != _UNSET)

    @property
    def epoch(self) -> int:
        return self._still_epoch if self.is_frozen else self._progress.epoch(self._find_run())

    @property
    def _still_epoch(self) -> int:
        """The epoch outside a loader."""
        return max(int(self._set_epoch.values[0]), 0)

    def freeze(self) -> None:
        if not self.is_frozen:
            self._frozen_seed.values[0] = secrets.randbits(_BITS)

    def set_epoch(self, epoch: int) -> None:
        # A rank or a worker that inherited this Dataset must not change the epoch of the other processes.
        if self._owner != os.getpid():
            self._own_the_epoch()
        self._was_read.values[:] = False
        self._set_epoch.values[0] = epoch
        self._progress.restart(epoch, self._find_run())

    def inside(self, wrapper: Draw, index: int) -> Draw:
        """Return the draw for an item that another of our Datasets reads while using the draw ``wrapper``."""
        if self.is_frozen:
            return self._frozen(index)
        draw = wrapper._replace(epoch=max(wrapper.epoch, self._still_epoch))
        if self._seed is None:
            return draw
        return draw._replace(rng=self._rng(index, draw.epoch, draw.rank, draw.salt))

    def outermost(self, reading: Reading, index: int) -> Draw:
        """Return the draw for an item that a loader or the user's code reads directly."""
        if self.is_frozen:
            return self._frozen(index)
        run = self._find_run()
        if not reading.in_loader:
            return Draw(self._rng(index, self._still_epoch, run.rank), self._still_epoch, run.rank)
        epoch, fresh = self._serve_once_per_call(reading, index, run)
        rng = self._rng(index, self._still_epoch, run.rank, fresh)
        return Draw(rng, epoch, run.rank, fresh or index + 1, reading.batch)

    def _rng(self, index: int, epoch: int, rank: int, salt: int = 0) -> np.random.Generator:
        entropy = None if self._seed is None else [self._seed, epoch, index, self._kind, rank, salt]
        return np.random.default_rng(entropy)

    def _frozen(self, index: int) -> Draw:
        seed = int(self._frozen_seed.values[0]) if self._seed is None else self._seed
        epoch = self._still_epoch
        return Draw(np.random.default_rng([seed, epoch, index, self._kind, 0, 0]), epoch)

    def _serve_once_per_call(self, reading: Reading, index: int, run: Run) -> tuple[int, int]:
        """Call `_serve` only once for each index within one call of the user's own ``__getitem__``.

        That method may read ``dataset[i]["image"]`` and ``dataset[i]["keypoints"]`` separately, and the two
        must match. A generator makes many items in one call, so there a new item starts when a line runs
        again or another index is read.
        """
        calls = reading.own_calls
        if not calls or reading.batch is None:
            return self._serve(index, run)
        last = self._last_call
        is_generator = bool(calls[-1].f_code.co_flags & inspect.CO_GENERATOR)
        line = tuple(map(_place_in_source, calls)) if is_generator else ()
        is_same_item = index in last.readings and line not in last.readings[index][1]
        if calls[-1] is not last.frame or (is_generator and not is_same_item):
            last.frame = calls[-1]
            last.readings = {}
        if index not in last.readings:
            last.readings[index] = self._serve(index, run), set()
        served, lines = last.readings[index]
        lines.add(line)
        return served

    def _serve(self, index: int, run: Run) -> tuple[int, int]:
        """Count a reading in a loader, and return its epoch and a `_fresh_number`.

        That number is 0 for an item's first reading after `set_epoch`.
        """
        epoch = self._progress.serve(run)
        fresh = self._fresh_number(run)
        if self._set_epoch.values[0] == _UNSET:
            return epoch, fresh
        marks = self._was_read.values
        is_first = not marks[index % len(marks)]
        marks[index % len(marks)] = True
        return (self._still_epoch, 0) if is_first else (epoch, fresh)

    def _fresh_number(self, run: Run) -> int:
        """Return a positive number that no earlier reading got. A rerun with the same seeds repeats it."""
        if self._seed is None:
            return 1 + secrets.randbits(_BITS)
        self._n_fresh += 1
        from_torch = int(torch.randint(2**_BITS, ()))
        entropy = [self._n_fresh, run.step, from_torch, *self._worker_entropy(run)]
        return 1 + int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])

    def _worker_entropy(self, run: Run) -> list[int]:
        """Return this worker's seed, and the number of earlier workers that had the same seed.

        The count keeps draws fresh in a loop that gives torch the same seed before every pass.
        """
        if (worker := worker_info()) is None:
            return []
        if self._worker is None or self._worker[0] != os.getpid():
            name = (worker.seed + (run.rank << 8)) % 2**_BITS
            slot = self._worker_seeds.values[name % _SEED_SLOTS]
            earlier = int(slot[1]) if slot[0] == name else 0
            slot[:] = name, earlier + 1
            self._worker = os.getpid(), [worker.seed, earlier]
        return self._worker[1]
