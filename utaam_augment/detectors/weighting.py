"""Choose CCR's weight for each synthetic source, by stage and range of yaw. A real face has weight 1."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .regression.training import Trial, Weights

Schedule: TypeAlias = str | float | Sequence[Any] | np.ndarray | Callable[[int], Any]

STEP = 3.0
"""The factor by which the search raises or lowers a weight."""
FALL = 0.5
"""Each stage starts from this share of the previous stage's weights, as in the paper's falling schedule."""
MOST_AT_FIRST = 64
"""At the first stage, no source outweighs the real faces by more than this factor."""
TOLERANCES = (0.002, 0.005, 0.02, 0.06)
"""The share by which a new weight must lower the held-out error, listed from the last stage backward.
Early stages demand more, because their error says little about what a source teaches in the end."""
STANDARD_ERRORS = 2.0
"""The gain from a new weight must also exceed this many standard errors."""
MIN_VALIDATION_ROWS = 150
"""A range of yaw with fewer validation rows cannot judge the synthetic sources, and so trusts them."""
MIN_FRONTAL_ROWS = 40
"""The frontal range makes do with fewer rows, since no other range may be able to expose a harmful source."""
# The first range with too few rows multiplies the previous range's weights by a factor, and has a floor.
NEXT_RANGE_FACTOR = 4.0
NEXT_RANGE_FLOOR = 0.15
NEGLIGIBLE = 0.02
"""A source is dropped if its total weight is below this share of the real faces' total."""


def scheduled_weights(schedule: Schedule, n_stages: int, n_sources: int) -> np.ndarray:
    """Expand a schedule to (stages, sources) weights.

    The schedule is ``"falling"``, a number, a list by stage or a function of the stage.
    A stage's entry is one number for all sources, or a list with one number for each.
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
    """A search for the (stages, ranges of yaw, sources) ``weights`` with the least error on held-out faces.

    ``sizes`` has the number of faces in each source. Source 0 is the real one, and keeps a weight of 1.
    """

    def __init__(self, sizes: Sequence[int], n_stages: int, n_ranges: int) -> None:
        self.sizes = sizes
        self.weights = np.ones((n_stages, n_ranges, len(sizes)))
        self._validated = np.zeros(n_ranges, bool)

    def __call__(self, stage: int, yaw_range: int, trial: Trial) -> Weights:
        """Choose and record the weights of one stage and range. Ranges must come in order, frontal first."""
        weights = self._first_guess(stage, yaw_range)
        least_rows = MIN_VALIDATION_ROWS if yaw_range else MIN_FRONTAL_ROWS
        self._validated[yaw_range] = len(trial(weights)) >= least_rows
        if self._validated[yaw_range]:
            stages_left = len(self.weights) - 1 - stage
            tolerance = TOLERANCES[min(stages_left, len(TOLERANCES) - 1)]
            weights = self._descend(weights, trial, tolerance)
        elif yaw_range and self._validated[yaw_range - 1]:
            # What the real faces showed in the previous range still holds in part.
            previous = self.weights[stage, yaw_range - 1]
            weights = tuple(np.clip(NEXT_RANGE_FACTOR * previous, NEXT_RANGE_FLOOR, 1).tolist())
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

    def _descend(self, weights: Weights, trial: Trial, tolerance: float) -> Weights:
        """Lower each source's weight step by step while that helps. If it never helps, try raising it."""

        def errors(weights: Weights) -> np.ndarray:
            misses = trial(weights)
            return np.linalg.norm(misses.reshape(len(misses), -1, 2), axis=2).mean(axis=1)

        best = errors(weights)
        for source in (np.flatnonzero(self.sizes[1:]) + 1).tolist():
            for factor in 1 / STEP, STEP:
                before = weights
                tried = self._scaled(weights, source, factor)
                while tried != weights:
                    gains = best - errors(tried)
                    doubt = STANDARD_ERRORS * gains.std() / len(gains) ** 0.5
                    if gains.mean() <= max(tolerance * best.mean(), doubt):
                        break
                    weights = tried
                    best = best - gains
                    tried = self._scaled(weights, source, factor)
                if weights != before:
                    break
        return weights

    def _scaled(self, weights: Weights, source: int, factor: float) -> Weights:
        least = NEGLIGIBLE * min(1.0, self.sizes[0] / self.sizes[source])
        weight = min(1.0, weights[source] * factor)
        if weight < least:
            weight = least if factor > 1 else 0.0
        return (*weights[:source], weight, *weights[source + 1 :])
