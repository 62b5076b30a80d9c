"""CCR's weights: what a synthetic face counts for, by stage and range of yaw, against 1 for a real one."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .regression.training import Trial, Weights

Schedule: TypeAlias = str | float | Sequence[Any] | np.ndarray | Callable[[int], Any]

STEP = 3.0
FALL = 0.5
"""Each stage starts from this share of the last one's weights: the paper's falling schedule."""
MOST_AT_FIRST = 64
"""At the first stage, no source outweighs the real faces by more than this factor."""
TOLERANCES, STANDARD_ERRORS = (0.002, 0.005, 0.02, 0.06), 2.0
"""A weight changes only if that lowers the held-out error by this share, from the last stage back, and by
this many standard errors. An early stage's error is a short view of what a source teaches."""
MIN_VALIDATION_ROWS, MIN_FRONTAL_ROWS = 150, 40
"""With fewer, a range of yaw has too few real faces to judge by, and the synthetic ones are trusted. The
frontal range makes do with few, since only it can then expose a harmful source."""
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
        rows: list[Any] = [FALL**stage for stage in range(n_stages)]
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


class HeldOutSearch:
    """Chooses the (stages, ranges of yaw, sources) ``weights`` by the error on held-out real faces."""

    def __init__(self, sizes: Sequence[int], n_stages: int, n_ranges: int) -> None:
        self.sizes = sizes
        self.weights = np.ones((n_stages, n_ranges, len(sizes)))
        self._validated = np.zeros(n_ranges, bool)

    def __call__(self, stage: int, yaw_range: int, trial: Trial) -> Weights:
        """Ranges come in order, the frontal one first. Each starts from its weights of the stage before."""
        weights = self._first_guess(stage, yaw_range)
        least_rows = MIN_VALIDATION_ROWS if yaw_range else MIN_FRONTAL_ROWS
        self._validated[yaw_range] = len(trial(weights)) >= least_rows
        if self._validated[yaw_range]:
            stages_left = len(self.weights) - 1 - stage
            weights = self._descended(weights, trial, TOLERANCES[min(stages_left, len(TOLERANCES) - 1)])
        elif yaw_range and self._validated[yaw_range - 1]:
            # What real faces said of the range before holds in part.
            weights = tuple(np.clip(NEXT_RANGE * self.weights[stage, yaw_range - 1], LEAST_TRUST, 1).tolist())
        elif yaw_range:
            weights = (1.0,) * len(self.sizes)
        self.weights[stage, yaw_range] = weights
        return weights

    def _first_guess(self, stage: int, yaw_range: int) -> Weights:
        n_real, *sizes = self.sizes
        if not n_real:
            return (1.0,) * len(self.sizes)
        if stage:
            return (1.0, *(FALL * self.weights[stage - 1, yaw_range, 1:]).tolist())
        return (1.0, *(min(1.0, MOST_AT_FIRST * n_real / max(size, 1)) for size in sizes))

    def _descended(self, weights: Weights, trial: Trial, tolerance: float) -> Weights:
        def errors(weights: Weights) -> np.ndarray:
            misses = trial(weights)
            return np.linalg.norm(misses.reshape(len(misses), -1, 2), axis=2).mean(axis=1)

        best = errors(weights)
        for source in (np.flatnonzero(self.sizes[1:]) + 1).tolist():
            for factor in 1 / STEP, STEP:
                before = weights
                while (tried := self._scaled(weights, source, factor)) != weights:
                    gains = best - errors(tried)
                    doubt = STANDARD_ERRORS * gains.std() / len(gains) ** 0.5
                    if gains.mean() <= max(tolerance * best.mean(), doubt):
                        break
                    weights, best = tried, best - gains
                if weights != before:
                    break
        return weights

    def _scaled(self, weights: Weights, source: int, factor: float) -> Weights:
        least = NEGLIGIBLE * min(1.0, self.sizes[0] / self.sizes[source])
        weight = min(1.0, weights[source] * factor)
        if weight < least:
            weight = least if factor > 1 else 0.0
        return (*weights[:source], weight, *weights[source + 1 :])
