"""M²SA: Tucker completion by refilling the missing samples from a low-rank fit (paper, eq. 16)."""

from collections.abc import Iterator, Sequence

import numpy as np

from .hosvd import tensorly_on_numpy


def m2sa(start: np.ndarray, observed: np.ndarray, ranks: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield the tensor after each round, without end; each round overwrites the last one's array.

    ``start`` holds the observed samples and a first guess at the others. ``ranks`` has one rank for
    each mode but the last. A round takes off each condition's mean over mode 0, so that no rank is
    spent on what all people share, updates each factor in turn by a step of the power method, and
    copies the low-rank reconstruction into the missing samples.
    """
    filled = start.copy()
    missing = ~observed
    modes = [mode for mode, rank in enumerate(ranks) if rank < start.shape[mode]]
    factors: dict[int, np.ndarray] = {}
    while True:
        mean = filled.mean(axis=0)
        core = filled - mean
        with tensorly_on_numpy() as tl:
            for mode in modes:
                unfolded = tl.unfold(core, mode)
                gram = unfolded @ unfolded.T
                if mode in factors:
                    factors[mode] = np.linalg.qr(gram @ factors[mode])[0]
                else:
                    factors[mode] = np.linalg.eigh(gram)[1][:, -ranks[mode] :]
                core = tl.tenalg.mode_dot(core, factors[mode].T, mode)
            for mode in reversed(modes):
                core = tl.tenalg.mode_dot(core, factors[mode], mode)
        filled[missing] = (core + mean)[missing]
        yield filled
