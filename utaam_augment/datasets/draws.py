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
from ..support.progress import Progress, Shared

_UNSET = -1
_MOST_TRACKED = 2**20
"""Past this many items, two share one mark of having been read. A false mark only makes a draw fresh."""
_SEED_SLOTS = 509
_BITS = 62


class Draw(NamedTuple):
    """What one reading of an item depends on. A Dataset passes it on to those that it wraps."""

    rng: np.random.Generator
    epoch: int = 0
    rank: int = 0
    salt: int = 0
    """Sets apart the readings of a wrapped Dataset's item within one epoch. It is 0 outside a loader."""
    batch: FrameType | None = None
    """The same object for all the items of one batch; None outside a loader, and if the item is frozen."""


class _LastCall(threading.local):
    """What the user's code has read in its present call, by index, with the lines that it read it from."""

    def __init__(self) -> None:
        self.frame: FrameType | None = None
        self.readings: dict[int, tuple[Any, set[Any]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _LastCall, ()


def _place_in_source(frame: FrameType) -> tuple[Any, ...]:
    """The lines and columns of the expression that a call is running."""
    return next(itertools.islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))


class Draws:
    """Gives the `Draw` for each reading of a Dataset of ``length`` items. ``kind`` tells Datasets apart."""

    def __init__(self, seed: int | None, kind: int, length: int) -> None:
        self._seed, self._kind, self._length = seed, kind, length
        self._find_run, self._last_call = RunFinder(), _LastCall()
        self._frozen_seed = Shared(np.array([_UNSET]))
        self._begun = Shared(np.zeros((_SEED_SLOTS, 2), np.int64))
        """Some seeds that torch has given to workers, and how often."""
        self._worker: tuple[int, list[int]] | None = None
        self._n_fresh = 0
        self._own_the_epoch()

    def _own_the_epoch(self) -> None:
        """Take memory that only this process and its workers will see."""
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
        # Ranks that got the Dataset from one parent, and workers that set the epoch, must not disturb others.
        if self._owner != os.getpid():
            self._own_the_epoch()
        self._was_read.values[:] = False
        self._set_epoch.values[0] = epoch
        self._progress.restart(epoch, self._find_run())

    def inside(self, wrapper: Draw, index: int) -> Draw:
        """For an item that another of our Datasets reads."""
        if self.is_frozen:
            return self._frozen(index)
        draw = wrapper._replace(epoch=max(wrapper.epoch, self._still_epoch))
        if self._seed is None:
            return draw
        return draw._replace(rng=self._rng(index, draw.epoch, draw.rank, draw.salt))

    def outermost(self, reading: Reading, index: int) -> Draw:
        """For an item that the user's code or a loader reads."""
        if self.is_frozen:
            return self._frozen(index)
        run = self._find_run()
        if not reading.in_loader:
            return Draw(self._rng(index, self._still_epoch, run.rank), self._still_epoch, run.rank)
        epoch, fresh = self._as_before_in_this_call(reading, index, run)
        rng = self._rng(index, self._still_epoch, run.rank, fresh)
        return Draw(rng, epoch, run.rank, fresh or index + 1, reading.batch)

    def _rng(self, index: int, epoch: int, rank: int, salt: int = 0) -> np.random.Generator:
        entropy = None if self._seed is None else [self._seed, epoch, index, self._kind, rank, salt]
        return np.random.default_rng(entropy)

    def _frozen(self, index: int) -> Draw:
        seed = int(self._frozen_seed.values[0]) if self._seed is None else self._seed
        epoch = self._still_epoch
        return Draw(np.random.default_rng([seed, epoch, index, self._kind, 0, 0]), epoch)

    def _as_before_in_this_call(self, reading: Reading, index: int, run: Run) -> tuple[int, int]:
        """`_serve`, once for each index in one call of the user's own ``__getitem__``.

        That may read ``dataset[i]["image"]`` and ``dataset[i]["keypoints"]`` apart, and they must belong
        together. A generator makes many items in one call. It starts a new one by running a line again.
        """
        calls, last = reading.own_calls, self._last_call
        if not calls or reading.batch is None:
            return self._serve(index, run)
        is_generator = bool(calls[-1].f_code.co_flags & inspect.CO_GENERATOR)
        line = tuple(map(_place_in_source, calls)) if is_generator else ()
        goes_on = index in last.readings and line not in last.readings[index][1]
        if calls[-1] is not last.frame or (is_generator and not goes_on):
            last.frame, last.readings = calls[-1], {}
        if index not in last.readings:
            last.readings[index] = self._serve(index, run), set()
        served, lines = last.readings[index]
        lines.add(line)
        return served

    def _serve(self, index: int, run: Run) -> tuple[int, int]:
        """Count a reading in a loader. Gives its epoch, and a new number unless it is a first reading."""
        epoch, fresh = self._progress.serve(run), self._fresh_number(run)
        if self._set_epoch.values[0] == _UNSET:
            return epoch, fresh
        marks = self._was_read.values
        is_first = not marks[index % len(marks)]
        marks[index % len(marks)] = True
        return (self._still_epoch, 0) if is_first else (epoch, fresh)

    def _fresh_number(self, run: Run) -> int:
        """One that no earlier reading got, and that a rerun with the same seeds gets again."""
        if self._seed is None:
            return 1 + secrets.randbits(_BITS)
        self._n_fresh += 1
        entropy = [self._n_fresh, run.step, int(torch.randint(2**_BITS, ())), *self._worker_entropy(run)]
        return 1 + int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0])

    def _worker_entropy(self, run: Run) -> list[int]:
        """A worker's seed, and how many had it before: a loop may seed torch alike for every pass."""
        if (worker := worker_info()) is None:
            return []
        if self._worker is None or self._worker[0] != os.getpid():
            name = (worker.seed + (run.rank << 8)) % 2**_BITS
            slot = self._begun.values[name % _SEED_SLOTS]
            earlier = int(slot[1]) if slot[0] == name else 0
            slot[:] = name, earlier + 1
            self._worker = os.getpid(), [worker.seed, earlier]
        return self._worker[1]
