"""Truncated higher-order SVD (paper, eq. 4-6), on tensorly.

`hosvd` is for shapes. A texture tensor may fill most of the memory, so `blocked_hosvd` reads it a few
megabytes at a time and never copies it whole.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

_BLOCK_VALUES = 2**22


@contextmanager
def tensorly_on_numpy() -> Iterator[Any]:
    """Yield the ``tensorly`` module with its backend set to numpy in this thread, then restore the user's.

    It is imported here because it takes half a second to load, and editing a photo does not need it.
    """
    import tensorly

    users_backend = tensorly.get_backend()
    tensorly.set_backend("numpy", local_threadsafe=True)
    try:
        yield tensorly
    finally:
        tensorly.set_backend(users_backend, local_threadsafe=True)


def blocks(length: int, values_each: int) -> list[slice]:
    """Cut an axis of ``length`` entries, each of ``values_each`` values, into slices of a few megabytes."""
    step = max(16, _BLOCK_VALUES // max(values_each, 1))
    return [slice(start, start + step) for start in range(0, length, step)]


def float_type(tensor: np.ndarray) -> np.dtype:
    """Choose float32 for a tensor of float32 or of bytes, and float64 for anything wider."""
    return np.result_type(tensor.dtype, np.float32)


def hosvd(tensor: np.ndarray, ranks: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Decompose the leading modes of a tensor, one for each of ``ranks``.

    Returns
    -------
    core : ndarray
        The core tensor of eq. 6. The modes that are not decomposed keep their size.
    factors : list of ndarray
        An orthonormal (size, rank) matrix for each mode. A rank is capped at the largest that is possible.
    """
    ranks = _limited(ranks, [min(size, tensor.size // size) for size in tensor.shape])
    with tensorly_on_numpy() as tl:
        modes = list(range(len(ranks)))
        (core, factors), _ = tl.decomposition.partial_tucker(tensor, ranks, modes, n_iter_max=0)
    return core, factors


def blocked_hosvd(tensor: np.ndarray, ranks: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Do what `hosvd` does, for a tensor whose last mode is very long and is not decomposed (eq. 15)."""
    ranks = _limited(ranks, tensor.shape[:-1])
    spectra = _mode_spectra(tensor, len(ranks))
    dtype = float_type(tensor)
    factors = [vectors[:, :rank].astype(dtype) for (_, vectors), rank in zip(spectra, ranks, strict=True)]
    core = np.empty((*ranks, *tensor.shape[len(ranks) :]), dtype)
    with tensorly_on_numpy() as tl:
        for block, part in _parts(tensor):
            core[..., block] = tl.tenalg.multi_mode_dot(part, factors, transpose=True)
    return core, factors


def truncation_costs(tensor: np.ndarray) -> list[np.ndarray]:
    """Find, for each mode but the last, what truncating that mode alone would lose.

    Entry ``r`` of a mode's array is the share of the tensor's sum of squares that rank ``r`` loses:
    1 at rank 0, and 0 at full rank. Truncating several modes loses at most the sum of their shares.
    """
    costs = []
    for energies, _ in _mode_spectra(tensor, tensor.ndim - 1):
        lost = np.append(np.cumsum(energies[::-1])[::-1], 0.0)
        costs.append(lost / lost[0] if lost[0] > 0 else lost)
    return costs


def _limited(ranks: Sequence[int], sizes: Sequence[int]) -> list[int]:
    if len(ranks) > len(sizes) or min(ranks) < 1:
        raise ValueError(f"ranks must be at most {len(sizes)} positive numbers, one per mode, not {ranks}")
    return [min(rank, size) for rank, size in zip(ranks, sizes, strict=False)]


def _parts(tensor: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield blocks of the last mode, each with its values as floats."""
    for block in blocks(tensor.shape[-1], tensor.size // tensor.shape[-1]):
        yield block, np.ascontiguousarray(tensor[..., block], float_type(tensor))


def _mode_spectra(tensor: np.ndarray, n_modes: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Find each leading mode's squared singular values, largest first, and its left singular vectors.

    They come from the Gram matrix of the mode's unfolding, which can be summed block by block.
    """
    grams = [np.zeros((size, size)) for size in tensor.shape[:n_modes]]
    with tensorly_on_numpy() as tl:
        for _, part in _parts(tensor):
            for mode, gram in enumerate(grams):
                unfolded = tl.unfold(part, mode)
                gram += unfolded @ unfolded.T
    spectra = []
    for gram in grams:
        energies, vectors = np.linalg.eigh(gram)
        # A singular vector's sign is arbitrary. Fixing it gives the same model with every LAPACK.
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(vectors))])
        spectra.append((energies[::-1].clip(min=0), vectors[:, ::-1]))
    return spectra
