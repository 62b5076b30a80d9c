"""First guesses at the missing samples of a tensor (paper, eq. 17-18)."""

import numpy as np

from .hosvd import blocks, float_type

STARTS = ("paper", "random")


def prepare(tensor: np.ndarray, observed: np.ndarray, overwrite: bool) -> np.ndarray:
    """Check a tensor against its mask, and return the C-ordered float array to fill."""
    if observed.dtype != bool or tensor.ndim < 2 or observed.shape != tensor.shape[:-1]:
        raise ValueError(f"observed must be a bool array of shape {tensor.shape[:-1]}, one entry a sample")
    if not observed.any():
        raise ValueError("no sample is observed, so there is nothing to complete the tensor from")
    for block in blocks(tensor.shape[-1], observed.size):
        if not np.isfinite(tensor[..., block][observed]).all():
            raise ValueError("an observed sample holds NaN or infinity: mark it as missing")
    return tensor.astype(float_type(tensor), order="C", copy=not overwrite)


def initialise(
    tensor: np.ndarray,
    observed: np.ndarray,
    start: str = "paper",
    seed: int | np.random.Generator | None = 0,
    overwrite: bool = False,
) -> np.ndarray:
    """Return ``tensor`` with a first guess in each sample that is not ``observed``.

    Mode 0 is identity and the last holds a sample's values; a *condition* is one state of each mode
    between. With ``start="paper"`` the guess is the mean of the samples in the same condition (AND,
    eq. 17); failing that, of those that share any of its states (OR, eq. 18); failing that, random.
    The state of a mode that has only one does not count as shared. ``start="random"`` is
    random throughout. The paper draws from [0, 1]; here each value is drawn from the range that it
    takes in the observed samples, which suits any unit.
    """
    if start not in STARTS:
        raise ValueError(f"start must be one of {STARTS}, not {start!r}")
    out = prepare(tensor, observed, overwrite)
    rng = np.random.default_rng(seed)
    grid = out.reshape(len(out), -1, out.shape[-1])  # (identity, condition, values)
    seen = observed.reshape(len(out), -1)
    counts = seen.sum(axis=0)
    sums = np.stack([grid[seen[:, c], c].sum(axis=0, dtype=np.float64) for c in range(len(counts))])
    conditions = observed.shape[1:]
    states = np.array(list(np.ndindex(conditions)))[:, np.array(conditions, int) > 1]
    extremes = None
    for condition in np.flatnonzero(counts < len(out)):
        missing = ~seen[:, condition]
        same = states == states[condition]
        donors = same.all(axis=1) if counts[condition] else same.any(axis=1)
        if start == "paper" and counts[donors].any():
            grid[missing, condition] = sums[donors].sum(axis=0) / counts[donors].sum()
            continue
        if extremes is None:
            where = seen[..., None]
            extremes = (
                grid.min((0, 1), where=where, initial=np.inf),
                grid.max((0, 1), where=where, initial=-np.inf),
            )
        grid[missing, condition] = rng.uniform(*extremes, (missing.sum(), grid.shape[-1]))
    return out
