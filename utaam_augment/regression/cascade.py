"""A cascade of ridge regressors (paper, eq. 19-20) that knows neither its features nor its parameters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from tqdm import tqdm

from .ridge import Moments, Regressor, solve_ridge

BLOCK_ROWS = 1024
FEATURE_CACHE_BYTES = 768 * 2**20
"""A stage needs each start's features twice. This much is kept in between; the rest is computed again."""

Weights = tuple[float, ...]
"""One weight for each source."""


class Space(Protocol):
    """What a cascade moves and what it sees. A state is any array, and every method takes a batch of B."""

    def features(self, stage: int, images: Sequence[Any], states: np.ndarray) -> np.ndarray:
        """(B, D) float32; D may differ between stages."""

    def steps(self, states: np.ndarray, goals: np.ndarray) -> np.ndarray:
        """The (B, T) steps that take ``states`` to ``goals``."""

    def advance(self, states: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The states after these steps."""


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


@dataclass
class Cascade:
    """The learnt regressors, in order."""

    regressors: list[Regressor]

    def run(self, space: Space, images: Sequence[Any], states: np.ndarray) -> list[np.ndarray]:
        """A batch of ``states`` at the start and after each stage (Algorithm 1, lines 2-6)."""
        path = [states]
        for stage, regressor in enumerate(self.regressors):
            path.append(space.advance(path[-1], regressor(space.features(stage, images, path[-1]))))
        return path

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Named arrays, for an archive."""
        matrices = {f"matrix{stage}": regressor.matrix for stage, regressor in enumerate(self.regressors)}
        return {"biases": np.stack([regressor.bias for regressor in self.regressors]), **matrices}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], sizes: Sequence[int], n_targets: int) -> "Cascade":
        """The inverse of ``to_arrays``, checked against each stage's number of features."""
        matrices = [arrays[f"matrix{stage}"].astype(np.float32) for stage in range(len(sizes))]
        biases = arrays["biases"].astype(np.float32)
        if biases.shape != (len(sizes), n_targets) or any(
            matrix.shape != (size, n_targets) for matrix, size in zip(matrices, sizes, strict=True)
        ):
            raise ValueError("its regressors do not match its features")
        return cls([Regressor(*pair) for pair in zip(matrices, biases, strict=True)])


def exchange_errors(
    space: Space, group: Starts, rng: np.random.Generator, share: float, gain: float | np.ndarray = 1.0
) -> None:
    """Give a ``share`` of the rows another row's error, times their ``gain``, in place of their own.

    After a stage or two, all starts on one image have come to the same place, and the next stage would
    learn to recognise images rather than errors.
    """
    rows = np.flatnonzero(rng.random(len(group.states)) < share)
    if len(rows):
        gains = np.broadcast_to(gain, len(group.states))[rows, None]
        errors = space.steps(group.goals[rows], group.states[rows])
        group.states[rows] = space.advance(group.goals[rows], gains * rng.permutation(errors))


def train_cascade(
    space: Space,
    groups: Sequence[Starts],
    n_stages: int,
    ridge: float | Callable[[int, Weights], float],
    weigh: Callable[[int, Callable[[Weights], np.ndarray]], Weights] | None = None,
    progress: bool = False,
    scatter: Callable[[Starts], None] | None = None,
) -> Cascade:
    """Learn ``n_stages`` regressors, each on the states that the one before leaves. Moves ``groups``' states.

    ``ridge`` is a number or ``ridge(stage, weights)``. ``weigh(stage, trial)`` gives the sources' weights,
    which are otherwise 1. It may call ``trial(weights)``, at the cost of one solve, for the (rows, T) steps
    that would remain for the validation set. ``scatter(group)`` may disturb the other rows between stages.
    """
    groups = [group for group in groups if len(group.states)]
    regressors = []
    rows = n_stages * sum(len(group.states) for group in groups if group.weight)
    with tqdm(total=rows, desc="training", unit="start", unit_scale=True, disable=not progress) as bar:
        for index in range(n_stages):
            if scatter and index:
                for group in groups:
                    if group.weight:
                        scatter(group)
            stage = _Stage(space, groups, index, ridge, bar.update)
            weights = weigh(index, stage.trial) if weigh else (1.0,) * (1 + max(g.source for g in groups))
            regressors.append(stage.finish(weights))
            del stage  # Free its sums and features before the next stage makes its own.
    return Cascade(regressors)


class _Stage:
    """One stage in training: each group's sums, from which any weighting is solved."""

    def __init__(
        self,
        space: Space,
        groups: Sequence[Starts],
        index: int,
        ridge: float | Callable[[int, Weights], float],
        report: Callable[[int], object],
    ) -> None:
        self.space, self.groups, self.index, self.ridge = space, groups, index, ridge
        self.cached: dict[tuple[int, int], np.ndarray] = {}
        self.solved: dict[tuple[Weights, bool], Regressor] = {}
        self.moments: dict[int, Moments] = {}
        for number, group in enumerate(groups):
            if not group.weight:
                continue
            for rows, features in self._blocks(number):
                steps = space.steps(group.states[rows], group.goals[rows])
                if not self.moments:
                    origin = features.mean(axis=0)
                if number not in self.moments:
                    self.moments[number] = Moments(origin, steps.shape[1])
                self.moments[number].add(features, steps)
                report(len(steps))

    def trial(self, weights: Weights) -> np.ndarray:
        regressor = self._solve(weights, everything=False)
        return np.concatenate(
            [
                self.space.steps(group.states[rows], group.goals[rows]) - regressor(features)
                for number, group in enumerate(self.groups)
                if not group.weight
                for rows, features in self._blocks(number)
            ]
        )

    def finish(self, weights: Weights) -> Regressor:
        """Move every start, and return the regressor learnt from all of them."""
        for number, group in enumerate(self.groups):
            regressor = self._solve(weights, everything=group.weight > 0)
            moved = [self.space.advance(group.states[r], regressor(f)) for r, f in self._blocks(number)]
            group.states = np.concatenate(moved)
        return self._solve(weights, everything=True)

    def _solve(self, weights: Weights, everything: bool) -> Regressor:
        if (weights, everything) not in self.solved:
            groups = (self.groups[number] for number in self.moments)
            shares = [g.weight * weights[g.source] * (everything or not g.held_out) for g in groups]
            ridge = self.ridge(self.index, weights) if callable(self.ridge) else self.ridge
            self.solved[weights, everything] = solve_ridge(list(self.moments.values()), shares, ridge)
        return self.solved[weights, everything]

    def _blocks(self, number: int) -> Iterator[tuple[slice, np.ndarray]]:
        group = self.groups[number]
        for first in range(0, len(group.states), BLOCK_ROWS):
            rows = slice(first, first + BLOCK_ROWS)
            features = self.cached.get((number, first))
            if features is None:
                features = self.space.features(self.index, group.images[rows], group.states[rows])
                if sum(block.nbytes for block in self.cached.values()) < FEATURE_CACHE_BYTES:
                    self.cached[number, first] = features
            yield rows, features
