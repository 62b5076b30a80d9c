"""A setting that may change with the epoch."""

from collections.abc import Callable
from itertools import takewhile
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np

from ..support.shared import Shared

Schedule = float | Callable[[int], float]
"""A number, or a function of the epoch."""

_TABULATED_EPOCHS = 10_000


class Scheduled:
    """A `Schedule` that any DataLoader worker can evaluate. Each value passes through ``check``."""

    def __init__(self, schedule: Schedule, check: Callable[[float], float]) -> None:
        self._schedule = schedule
        self._check = check
        self._table: list[float] = []
        self._set = Shared(np.array([-1.0, self._at(0)]))
        """The epoch that was set last, and its value."""

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker cannot be sent a lambda, so it gets a table of the function's values.
        if get_spawning_popen() is None or not callable(self._schedule):
            return vars(self)
        values = map(self._defined_at, range(_TABULATED_EPOCHS))
        table = list(takewhile(lambda value: value is not None, values))
        return vars(self) | {"_schedule": None, "_table": table}

    def set_epoch(self, epoch: int) -> None:
        self._set.values[:] = epoch, self._at(epoch)

    def __call__(self, epoch: int) -> float:
        """Return the value at ``epoch``. If the function is undefined there, its last value holds."""
        set_for, value = self._set.values.tolist()
        if set_for == epoch:
            return value
        values = map(self._defined_at, range(epoch, -1, -1))
        return next(value for value in values if value is not None)

    def _at(self, epoch: int) -> float:
        if self._table:
            return self._table[min(epoch, len(self._table) - 1)]
        return self._check(self._schedule(epoch) if callable(self._schedule) else self._schedule)

    def _defined_at(self, epoch: int) -> float | None:
        try:
            return self._at(epoch)
        except (LookupError, ValueError, ArithmeticError):
            return None
