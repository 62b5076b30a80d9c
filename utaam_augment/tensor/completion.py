"""Fill in the missing samples of a tensor (paper, IV-C), with settings chosen on held-out samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from tqdm import tqdm

from .cp_wopt import cp_wopt
from .initialisation import STARTS, initialise, prepare
from .m2sa import m2sa
from .span import SampleSpan

METHODS = ("m2sa", "cp-wopt")

_HELD_OUT = 0.15
_MIN_OBSERVED = 4
_SEARCH_DIRECTIONS = 48
_MAX_ROUNDS = 60
_PATIENCE = 3  # M²SA's search stops after more rounds than this without a gain.
_GAIN = 0.998  # A round is a gain if it brings the error below this fraction of the best so far.
_CP_RANKS = (2, 4, 8, 16, 32, 64, 96)
_CP_RIDGES = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)


@dataclass(frozen=True)
class Completion:
    """The settings that `complete` chose, and how well they predicted the held-out samples."""

    settings: dict[str, Any]
    error_ratio: float
    """RMS error on the held-out samples' leading principal components, divided by the first guess's."""


def check_choices(method: str, start: str) -> None:
    """Refuse an unknown method or start."""
    if method not in METHODS:
        raise ValueError(f"the completion must be one of {METHODS}, not {method!r}")
    if start not in STARTS:
        raise ValueError(f"start must be one of {STARTS}, not {start!r}")


def complete(
    tensor: np.ndarray,
    observed: np.ndarray,
    method: str = "m2sa",
    start: str = "paper",
    seed: int | None = 0,
    progress: bool = False,
    overwrite: bool = False,
) -> np.ndarray:
    """Fill in the missing samples of a tensor.

    Parameters
    ----------
    tensor : ndarray
        Of shape (identity, ..., values). The values of missing samples are ignored, and may be NaN.
    observed : ndarray of bool
        Which samples are present, of shape ``tensor.shape[:-1]``.
    method : {"m2sa", "cp-wopt"}
        M²SA (Tucker) or CP-WOPT. The ranks, and M²SA's number of rounds or CP-WOPT's ridge, are
        chosen to best predict 15% of the observed samples from the rest.
    start : {"paper", "random"}
        How the first guess is made: see `initialise`.
    seed : int or None
        Seeds the choice of held-out samples and every other random draw.
    progress : bool
        Whether to show a progress bar.
    overwrite : bool
        Whether to fill a C-ordered float tensor in place instead of copying it.

    Returns
    -------
    ndarray
        The filled tensor. The observed samples are unchanged, bit for bit.

    Examples
    --------
    >>> complete(np.ones((3, 2, 1)), np.array([[True, False], [True, True], [True, True]]))[0, 1]
    array([1.])
    """
    return complete_and_report(tensor, observed, method, start, seed, progress, overwrite)[0]


def complete_and_report(
    tensor: np.ndarray,
    observed: np.ndarray,
    method: str,
    start: str,
    seed: int | None,
    progress: bool,
    overwrite: bool,
) -> tuple[np.ndarray, Completion | None]:
    """Run `complete` and also return its choices, or None if nothing was missing or too little observed."""
    check_choices(method, start)
    out = prepare(tensor, observed, overwrite)
    rng = np.random.default_rng(seed)
    if observed.all():
        return out, None
    with tqdm(desc=f"completing by {method}", unit=" fits", disable=not progress) as bar:
        span = SampleSpan(out.reshape(observed.size, -1), observed.ravel(), rng)
        if observed.sum() < _MIN_OBSERVED or not span.scores.size:
            return initialise(out, observed, start, rng, overwrite=True), None
        scores = np.zeros((*observed.shape, span.scores.shape[1]), np.float32)
        scale = np.abs(span.scores).max()
        scores[observed] = span.scores / scale
        trial = _Trial(scores[..., :_SEARCH_DIRECTIONS], observed, start, rng, bar)
        first = initialise(scores, observed, start, rng, overwrite=True)
        fill = _by_m2sa if method == "m2sa" else _by_cp_wopt
        filled, report = fill(first, observed, trial)
        span.write(filled[~observed] * scale, ~observed.ravel())
    return out, report


class _Trial:
    """The same problem with some of the observed samples hidden, to score settings on."""

    def __init__(
        self, scores: np.ndarray, observed: np.ndarray, start: str, rng: np.random.Generator, bar: tqdm
    ) -> None:
        self.hidden = np.zeros(observed.shape, bool)
        cells = np.flatnonzero(observed)
        self.hidden.flat[rng.choice(cells, round(_HELD_OUT * len(cells)), replace=False)] = True
        self.observed = observed & ~self.hidden
        self.truth = scores[self.hidden]
        self.bar = bar
        self.first = initialise(scores, self.observed, start, rng)
        self.first_error = float(np.linalg.norm(self.first[self.hidden] - self.truth)) + 1e-12

    def error_ratio(self, filled: np.ndarray) -> float:
        self.bar.update()
        return float(np.linalg.norm(filled[self.hidden] - self.truth)) / self.first_error


def _by_m2sa(first: np.ndarray, observed: np.ndarray, trial: _Trial) -> tuple[np.ndarray, Completion]:
    @cache
    def best_round(ranks: tuple[int, ...]) -> tuple[float, int]:
        """Return the lowest error ratio for these ranks, and the number of rounds that reaches it."""
        best_error, best_rounds = 1.0, 0
        for rounds, filled in enumerate(islice(m2sa(trial.first, trial.observed, ranks), _MAX_ROUNDS), 1):
            error = trial.error_ratio(filled)
            if error < best_error * _GAIN:
                best_error, best_rounds = error, rounds
            elif rounds > best_rounds + _PATIENCE:
                break
        return best_error, best_rounds

    ladders = [np.unique(np.geomspace(1, size, 8).round().astype(int)).tolist() for size in observed.shape]
    # A sample can be predicted from similar people or from the same person's other samples. Each
    # gives the error a local minimum, so the search starts once from each.
    people, *conditions = observed.shape
    middle_rank = ladders[0][len(ladders[0]) // 2]
    origins = [(middle_rank, *conditions), (people, *[1] * len(conditions))]
    ends = [_descend(lambda ranks: best_round(ranks)[0], ladders, origin) for origin in origins]
    ranks = min(ends, key=best_round)
    error, rounds = best_round(ranks)
    filled = next(islice(m2sa(first, observed, ranks), rounds - 1, None)) if rounds else first
    return filled, Completion({"ranks": ranks, "rounds": rounds}, error)


def _by_cp_wopt(first: np.ndarray, observed: np.ndarray, trial: _Trial) -> tuple[np.ndarray, Completion]:
    @cache
    def error(settings: tuple[int, float]) -> float:
        return trial.error_ratio(cp_wopt(trial.first, trial.observed, *settings))

    rank, ridge = _descend(error, [_CP_RANKS, _CP_RIDGES], (32, 0.1))
    report = Completion({"rank": rank, "ridge": ridge}, error((rank, ridge)))
    return cp_wopt(first, observed, rank, ridge), report


def _descend(error: Callable[[Any], float], ladders: Sequence[Sequence[Any]], origin: tuple) -> tuple:
    """Minimise ``error`` from ``origin``, moving one setting at a time along its ladder of values."""
    while True:
        neighbours = [origin]
        for which, ladder in enumerate(ladders):
            rung = ladder.index(origin[which])
            nearby = ladder[max(rung - 1, 0) : rung + 2]
            neighbours += [(*origin[:which], value, *origin[which + 1 :]) for value in nearby]
        best = min(neighbours, key=error)
        if best == origin:
            return origin
        origin = best
