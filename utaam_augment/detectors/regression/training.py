"""Learning a `Cascade` from sources of rows whose weights may be tried on a validation set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from .cascade import Cascade, Space
from .ridge import Moments, Regressor, solve_ridge

BLOCK_ROWS = 1024
FEATURE_CACHE_BYTES = 768 * 2**20
"""A stage needs each start's features twice. This much is kept in between; the rest is computed again."""
ONE_REGION = np.ones((1, 1))

Weights = tuple[float, ...]
"""One weight for each source."""
Trial = Callable[[Weights], np.ndarray]
"""The (rows, T) steps that would remain for a region's validation rows. Each call costs one solve."""
Weigh = Callable[[int, int, Trial], Weights]
"""The weights for a stage and a region."""


@dataclass
class Starts:
    """Training rows: in ``images[i]``, ``states[i]`` should move to ``goals[i]``.

    Each row counts ``weight`` times the weight of its ``source``. Rows that are ``held_out`` are left out
    while weights are tried; the final regressors use them too. Rows of weight 0 are the validation set.
    They move only by regressors that saw no held-out row, so their errors are those of new images.
    """

    images: Sequence[Any]
    states: np.ndarray
    goals: np.ndarray
    weight: float = 1.0
    source: int = 0
    held_out: bool = False


def exchange_errors(space: Space, group: Starts, rng: np.random.Generator, share: float) -> None:
    """Give a ``share`` of the rows the error of another of their region.

    After a stage or two, all starts on one image have come to the same place, and the next stage would
    learn to recognise images rather than errors.
    """
    chosen, regions = rng.random(len(group.states)) < share, space.regions(group.goals)
    for region in np.unique(regions[chosen]):
        rows = np.flatnonzero(chosen & (regions == region))
        errors = space.steps(group.goals[rows], group.states[rows])
        group.states[rows] = space.advance(group.goals[rows], rng.permutation(errors))


def train_cascade(
    space: Space,
    groups: Sequence[Starts],
    overlaps: Sequence[np.ndarray],
    ridge: Callable[[int, float], float],
    weigh: Weigh | None = None,
    progress: bool = False,
    scatter: Callable[[Starts], None] | None = None,
    ranks: Sequence[int] | None = None,
) -> Cascade:
    """Learn each stage on the states that the one before leaves. Moves ``groups``' states.

    Parameters
    ----------
    overlaps : for each stage, what the rows of each region (column) count for in each regressor (row).
    ridge : a function of the stage and of the total weight of a regressor's rows.
    weigh : gives the sources' weights, which are otherwise 1.
    scatter : may disturb the training rows between stages.
    ranks : for each stage, the most directions in which it may move a state.
    """
    groups = [group for group in groups if len(group.states)]
    learning = [group for group in groups if group.weight]
    equal = (1.0,) * (1 + max(group.source for group in groups))
    stages = []
    rows = len(overlaps) * sum(len(group.states) for group in learning)
    with tqdm(total=rows, desc="training", unit="start", unit_scale=True, disable=not progress) as bar:
        for index, overlap in enumerate(overlaps):
            if scatter and index:
                for group in learning:
                    scatter(group)
            stage = _Stage(space, groups, index, overlap, partial(ridge, index), bar.update)
            regions = range(len(overlap))
            weights = [weigh(index, r, partial(stage.trial, r)) if weigh else equal for r in regions]
            stages.append(stage.finish(weights, ranks[index] if ranks else None))
            del stage  # Free its sums and features before the next stage makes its own.
    return Cascade(stages)


class _Stage:
    """One stage in training: the sums of each group in each region, from which any weighting is solved."""

    def __init__(
        self,
        space: Space,
        groups: Sequence[Starts],
        index: int,
        overlap: np.ndarray,
        ridge: Callable[[float], float],
        report: Callable[[int], object],
    ) -> None:
        self.space, self.groups, self.index, self.overlap, self.ridge = space, groups, index, overlap, ridge
        self.regions = [space.regions(group.states) * (len(overlap) > 1) for group in groups]
        self.cached: dict[tuple[int, int], np.ndarray] = {}
        self.solved: dict[tuple[int, Weights, bool], Regressor] = {}
        self.moments: dict[tuple[int, int], Moments] = {}
        for number, region in np.ndindex(len(groups), len(overlap)):
            group = groups[number]
            for rows, features in self._blocks(number, region) if group.weight else ():
                steps = space.steps(group.states[rows], group.goals[rows])
                if not self.moments:
                    origin = features.mean(axis=0)
                if (number, region) not in self.moments:
                    self.moments[number, region] = Moments(origin, steps.shape[1])
                self.moments[number, region].add(features, steps)
                report(len(steps))

    def trial(self, region: int, weights: Weights) -> np.ndarray:
        remaining = []
        for number, group in enumerate(self.groups):
            for rows, features in () if group.weight else self._blocks(number, region):
                steps = self._solve(region, weights, everything=False)(features)
                remaining.append(self.space.steps(group.states[rows], group.goals[rows]) - steps)
        return np.concatenate(remaining) if remaining else np.empty((0, 0))

    def finish(self, weights: Sequence[Weights], rank: int | None) -> list[Regressor]:
        """Move every start, and return each region's regressor, learnt from all of them."""
        regressors = [self._solve(region, each, everything=True) for region, each in enumerate(weights)]
        if rank is not None:
            origin = next(iter(self.moments.values())).origin
            regressors = [regressor.reduced(rank, origin) for regressor in regressors]
        for number, region in np.ndindex(len(self.groups), len(weights)):
            group = self.groups[number]
            for rows, features in self._blocks(number, region):
                regressor = (
                    regressors[region] if group.weight else self._solve(region, weights[region], False)
                )
                group.states[rows] = self.space.advance(group.states[rows], regressor(features))
        return regressors

    def _solve(self, region: int, weights: Weights, everything: bool) -> Regressor:
        if (region, weights, everything) not in self.solved:
            shares = []
            for number, own_region in self.moments:
                group = self.groups[number]
                counts = everything or not group.held_out
                shares.append(
                    counts * group.weight * weights[group.source] * self.overlap[region, own_region]
                )
            moments = list(self.moments.values())
            total = float(np.dot(shares, [part.count for part in moments]))
            self.solved[region, weights, everything] = solve_ridge(moments, shares, self.ridge(total))
        return self.solved[region, weights, everything]

    def _blocks(self, number: int, region: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        group, members = self.groups[number], np.flatnonzero(self.regions[number] == region)
        for first in range(0, len(members), BLOCK_ROWS):
            rows = members[first : first + BLOCK_ROWS]
            features = self.cached.get((number, rows[0]))
            if features is None:
                images = [group.images[row] for row in rows.tolist()]
                features = self.space.features(self.index, images, group.states[rows])
                if sum(block.nbytes for block in self.cached.values()) < FEATURE_CACHE_BYTES:
                    self.cached[number, rows[0]] = features
            yield rows, features
