"""Train a `Cascade` on several sources of rows, whose weights can be tried on a validation set."""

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
"""A stage needs each start's features twice. This much is cached in between; the rest is computed again."""
ONE_REGION = np.ones((1, 1))

Weights = tuple[float, ...]
"""One weight for each source."""
Trial = Callable[[Weights], np.ndarray]
"""Returns the (rows, T) errors that some weights leave on a region's validation rows. It costs one solve."""
Weigh = Callable[[int, int, Trial], Weights]
"""Chooses the weights, given a stage, a region and their `Trial`."""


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
    """Shuffle the errors of a random ``share`` of the rows among those rows, within each region.

    After a stage or two, all starts on one image have come to the same place, and the next stage would
    learn to recognise images rather than errors.
    """
    chosen = rng.random(len(group.states)) < share
    regions = space.regions(group.goals)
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
    """Learn each stage from the states that the previous stage leaves.

    Parameters
    ----------
    groups : sequence of Starts
        The training and validation rows. Their states are moved in place.
    overlaps : sequence of ndarray
        For each stage, the weight of each region's rows (column) in each region's regressor (row).
    ridge : callable
        Returns the ridge, given the stage and the effective number of a regressor's images.
    weigh : callable, optional
        Chooses the sources' weights. By default they are all 1.
    scatter : callable, optional
        Disturbs a group of training rows between stages.
    ranks : sequence of int, optional
        For each stage, the maximum number of directions in which it may move a state.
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
    """A stage in training. It keeps the `Moments` of each group in each region, to solve for any weights."""

    def __init__(
        self,
        space: Space,
        groups: Sequence[Starts],
        index: int,
        overlap: np.ndarray,
        ridge: Callable[[float], float],
        report: Callable[[int], object],
    ) -> None:
        self.space = space
        self.groups = groups
        self.index = index
        self.overlap = overlap
        self.ridge = ridge
        self.neighbourhoods = space.neighbourhoods(index)
        self.regions = [
            space.regions(group.states) if len(overlap) > 1 else np.zeros(len(group.states), int)
            for group in groups
        ]
        self.cached: dict[tuple[int, int], np.ndarray] = {}
        self.solved: dict[tuple[int, Weights, bool], Regressor] = {}
        self.moments: dict[tuple[int, int], Moments] = {}
        for number, region in np.ndindex(len(groups), len(overlap)):
            group = groups[number]
            if not group.weight:
                continue
            for rows, features in self._blocks(number, region):
                steps = space.steps(group.states[rows], group.goals[rows])
                if not self.moments:  # The first block sets the origin that all the moments share.
                    origin = features.mean(axis=0)
                if (number, region) not in self.moments:
                    self.moments[number, region] = Moments(origin, steps.shape[1])
                self.moments[number, region].add(features, steps)
                report(len(steps))

    def trial(self, region: int, weights: Weights) -> np.ndarray:
        """Solve without the held-out rows, and return the errors left on the region's validation rows."""
        remaining = []
        for number, group in enumerate(self.groups):
            if group.weight:
                continue
            for rows, features in self._blocks(number, region):
                steps = self._solve(region, weights, with_held_out=False)(features)
                remaining.append(self.space.steps(group.states[rows], group.goals[rows]) - steps)
        return np.concatenate(remaining) if remaining else np.empty((0, 0))

    def finish(self, weights: Sequence[Weights], rank: int | None) -> list[Regressor]:
        """Solve each region's regressor on all the training rows, move every start, and return them."""
        regressors = [self._solve(region, each, with_held_out=True) for region, each in enumerate(weights)]
        if rank is not None:
            origin = next(iter(self.moments.values())).origin
            regressors = [regressor.reduced(rank, origin) for regressor in regressors]
        for number, region in np.ndindex(len(self.groups), len(weights)):
            group = self.groups[number]
            for rows, features in self._blocks(number, region):
                regressor = regressors[region]
                if not group.weight:
                    regressor = self._solve(region, weights[region], with_held_out=False)
                group.states[rows] = self.space.advance(group.states[rows], regressor(features))
        return regressors

    def _solve(self, region: int, weights: Weights, with_held_out: bool) -> Regressor:
        key = region, weights, with_held_out
        if key not in self.solved:
            shares = []
            total = total_of_squares = 0.0
            for (number, own_region), part in self.moments.items():
                group = self.groups[number]
                is_used = with_held_out or not group.held_out
                share = is_used * group.weight * weights[group.source] * self.overlap[region, own_region]
                shares.append(share)
                total += share * part.count
                total_of_squares += share * part.count * weights[group.source]
            # Kish's effective sample size: many images of a low weight still need less ridge than a few.
            n_images = total**2 / total_of_squares if total else 0.0
            moments = list(self.moments.values())
            self.solved[key] = solve_ridge(moments, shares, self.ridge(n_images), self.neighbourhoods)
        return self.solved[key]

    def _blocks(self, number: int, region: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices and features of group ``number``'s rows in ``region``, a block at a time."""
        group = self.groups[number]
        members = np.flatnonzero(self.regions[number] == region)
        for first in range(0, len(members), BLOCK_ROWS):
            rows = members[first : first + BLOCK_ROWS]
            features = self.cached.get((number, rows[0]))
            if features is None:
                images = [group.images[row] for row in rows.tolist()]
                features = self.space.features(self.index, images, group.states[rows])
                if sum(block.nbytes for block in self.cached.values()) < FEATURE_CACHE_BYTES:
                    self.cached[number, rows[0]] = features
            yield rows, features
