"""CCR's weights: what a synthetic face counts for, by stage and range of yaw, against 1 for a real one."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..regression.training import Trial, Weights

Schedule: TypeAlias = str | float | Sequence[Any] | np.ndarray | Callable[[int], Any]

STEP = 3.0
TOLERANCE = 0.003
"""A source loses weight only if that lowers the held-out error by this share. It also teaches poses that the
held-out faces may lack, so a tie goes to the source."""
MIN_VALIDATION_ROWS = 60
"""With fewer, a range of yaw has too few real faces to judge by, and the synthetic ones are trusted."""
NEXT_RANGE, LEAST_TRUST = 4.0, 0.15
"""In the first range that has too few, a weight is this many times the last range's, and at least that."""
NEGLIGIBLE = 0.02
"""A source that weighs less than this share of the real faces, in all, is dropped."""


def scheduled_weights(schedule: Schedule, n_stages: int, n_sources: int) -> np.ndarray:
    """(stages, sources) weights from ``"falling"``, a number, a list by stage or a function of the stage.

    What is given for a stage is one number for every source, or a list with one for each.
    """
    if isinstance(schedule, str):
        if schedule != "falling":
            raise ValueError(f"weights must be 'auto', 'falling', numbers or a function, not {schedule!r}")
        rows: list[Any] = [0.5**stage for stage in range(n_stages)]
    elif callable(schedule):
        rows = [schedule(stage) for stage in range(n_stages)]
    else:
        rows = list(schedule) if np.iterable(schedule) else [schedule] * n_stages
    if len(rows) != n_stages:
        raise ValueError(f"weights has {len(rows)} entries, but there are {n_stages} stages")
    if any(np.shape(row) not in ((), (n_sources,)) for row in rows):
        raise ValueError(
            f"a stage's weight is one number, or one for each of the {n_sources} synthetic sources"
        )
    table = np.array([np.broadcast_to(row, n_sources) for row in rows], np.float64)
    if not (np.isfinite(table) & (table >= 0)).all():
        raise ValueError("weights must be finite and not negative")
    return table


def balanced_weights(sizes: Sequence[int]) -> Weights:
    """A first guess for sources of these sizes, the real one first: none outweighs it more than fourfold."""
    return (1.0, *(min(1.0, 4 * sizes[0] / size) if size and sizes[0] else 1.0 for size in sizes[1:]))


class HeldOutSearch:
    """Chooses the (stages, ranges of yaw, sources) ``weights`` by the error on held-out real faces."""

    def __init__(self, sizes: Sequence[int], n_stages: int, n_ranges: int) -> None:
        self.sizes = sizes
        self.weights = np.ones((n_stages, n_ranges, len(sizes)))
        self._validated = np.zeros(n_ranges, bool)

    def __call__(self, stage: int, yaw_range: int, trial: Trial) -> Weights:
        """Ranges come in order, the frontal one first. Each starts from its weights of the stage before."""
        weights = (
            tuple(self.weights[stage - 1, yaw_range].tolist()) if stage else balanced_weights(self.sizes)
        )
        self._validated[yaw_range] = len(trial(weights)) >= MIN_VALIDATION_ROWS
        if self._validated[yaw_range]:
            weights = self._descended(weights, trial)
        elif yaw_range and self._validated[yaw_range - 1]:
            # What real faces said of the range before holds in part.
            weights = tuple(np.clip(NEXT_RANGE * self.weights[stage, yaw_range - 1], LEAST_TRUST, 1).tolist())
        elif yaw_range:
            weights = (1.0,) * len(self.sizes)
        self.weights[stage, yaw_range] = weights
        return weights

    def _descended(self, weights: Weights, trial: Trial) -> Weights:
        def error(weights: Weights) -> float:
            misses = trial(weights)
            return float(np.linalg.norm(misses.reshape(len(misses), -1, 2), axis=2).mean())

        best = error(weights)
        for source in (np.flatnonzero(self.sizes[1:]) + 1).tolist():
            for factor, needed in ((1 / STEP, 1 - TOLERANCE), (STEP, 1.0)):
                before = weights
                while (tried := self._scaled(weights, source, factor)) != weights:
                    if (score := error(tried)) >= best * needed:
                        break
                    weights, best = tried, score
                if weights != before:
                    break
        return weights

    def _scaled(self, weights: Weights, source: int, factor: float) -> Weights:
        least = NEGLIGIBLE * min(1.0, self.sizes[0] / self.sizes[source])
        weight = min(1.0, weights[source] * factor)
        if weight < least:
            weight = least if factor > 1 else 0.0
        return (*weights[:source], weight, *weights[source + 1 :])
