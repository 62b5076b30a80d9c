"""M²SA: Tucker completion by refilling the missing samples from a low-rank fit (paper, eq. 16)."""

from collections.abc import Iterator, Sequence

import numpy as np


def m2sa(start: np.ndarray, observed: np.ndarray, ranks: Sequence[int]) -> Iterator[np.ndarray]:
    """Yield the tensor after each round, without end; each round overwrites the last one's array.

    ``start`` holds the observed samples and a first guess at the others. ``ranks`` has one rank for
    each mode but the last. A round takes off each condition's mean over mode 0, so that no rank is
    spent on what all people share, updates each factor in turn by a step of the power method, and
    copies the low-rank reconstruction into the missing samples.
    """
    filled, missing = start.copy(), ~observed
    modes = [mode for mode, rank in enumerate(ranks) if rank < start.shape[mode]]
    factors: dict[int, np.ndarray] = {}
    while True:
        mean = filled.mean(axis=0)
        core = filled - mean
        for mode in modes:
            slabs = _slabs(core, mode)
            gram = (slabs @ slabs.transpose(0, 2, 1)).sum(axis=0)
            if mode in factors:
                factors[mode] = np.linalg.qr(gram @ factors[mode])[0]
            else:
                factors[mode] = np.linalg.eigh(gram)[1][:, -ranks[mode] :]
            core = _mode_product(core, factors[mode].T, mode)
        for mode in reversed(modes):
            core = _mode_product(core, factors[mode], mode)
        core += mean
        filled[missing] = core[missing]
        yield filled


def _slabs(tensor: np.ndarray, mode: int) -> np.ndarray:
    # Unlike an unfolding, this is a view, and this loop runs thousands of times in a rank search.
    return tensor.reshape(int(np.prod(tensor.shape[:mode])), tensor.shape[mode], -1)


def _mode_product(tensor: np.ndarray, matrix: np.ndarray, mode: int) -> np.ndarray:
    product = np.ascontiguousarray(matrix) @ _slabs(tensor, mode)
    return product.reshape(*tensor.shape[:mode], len(matrix), *tensor.shape[mode + 1 :])
