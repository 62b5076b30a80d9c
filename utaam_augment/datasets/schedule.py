"""A setting that may change with the epoch."""

from collections.abc import Callable
from multiprocessing.context import get_spawning_popen
from typing import Any

import numpy as np

from ..support.progress import Shared

Schedule = float | Callable[[int], float]
"""A number, or a function of the epoch."""

_TABULATED_EPOCHS = 10_000


class Scheduled:
    """The values of a `Schedule`, each passed through ``check``, in any worker."""

    def __init__(self, schedule: Schedule, check: Callable[[float], float]) -> None:
        self._schedule, self._check = schedule, check
        self._table: list[float] = []
        self._set = Shared(np.array([-1.0, self._at(0)]))
        """The epoch that was set last, and its value."""

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker cannot be sent a lambda, so it gets the values.
        if get_spawning_popen() is None or not callable(self._schedule):
            return vars(self)
        table: list[float] = []
        while len(table) < _TABULATED_EPOCHS and (value := self._defined_at(len(table))) is not None:
            table.append(value)
        return vars(self) | {"_schedule": None, "_table": table}

    def set_epoch(self, epoch: int) -> None:
        self._set.values[:] = epoch, self._at(epoch)

    def __call__(self, epoch: int) -> float:
        """A pass may go beyond the epochs that the function was written for. Its last value then holds."""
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
