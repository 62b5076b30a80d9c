"""Truncated higher-order SVD (paper, eq. 4-6), in blocks, so that a large tensor is never copied whole."""

from collections.abc import Sequence

import numpy as np

_BLOCK_VALUES = 2**22

Factors = list[np.ndarray | None]


def blocks(length: int, values_each: int) -> list[slice]:
    """Slices that cut an axis of ``length`` entries, each of ``values_each`` values, into a few MB."""
    step = max(16, _BLOCK_VALUES // max(values_each, 1))
    return [slice(start, start + step) for start in range(0, length, step)]


def float_type(tensor: np.ndarray) -> np.dtype:
    """float32 for float32 tensors and for bytes; float64 for anything wider."""
    return np.result_type(tensor.dtype, np.float32)


def mode_spectra(tensor: np.ndarray, modes: Sequence[int]) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each mode, the squared singular values of its unfolding, largest first, and its left vectors.

    They come from the mode's Gram matrix, so a mode should have at most a few thousand states.
    """
    last, dtype = tensor.ndim - 1, float_type(tensor)
    grams = {mode: np.zeros((tensor.shape[mode],) * 2) for mode in modes}
    for axis, served in ((last, [m for m in modes if m != last]), (0, [m for m in modes if m == last])):
        for block in blocks(tensor.shape[axis], tensor.size // tensor.shape[axis]) if served else ():
            part = np.ascontiguousarray(tensor[block] if axis == 0 else tensor[..., block], dtype)
            for mode in served:
                unfolded = np.moveaxis(part, mode, 0).reshape(part.shape[mode], -1)
                grams[mode] += unfolded @ unfolded.T
    spectra = []
    for mode in modes:
        energies, vectors = np.linalg.eigh(grams[mode])
        # A singular vector's sign is arbitrary; fixing it makes a build repeat across LAPACKs.
        vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(vectors))])
        spectra.append((energies[::-1].clip(min=0), vectors[:, ::-1]))
    return spectra


def multiply(tensor: np.ndarray, matrices: Sequence[np.ndarray | None]) -> np.ndarray:
    """The product of ``tensor`` with one (new size, size) matrix per mode (eq. 5); None skips a mode.

    ``multiply(core, factors)`` undoes `hosvd`.
    """
    dtype = float_type(tensor)
    *leading, final = [None if matrix is None else matrix.astype(dtype) for matrix in matrices]
    sizes = [size if m is None else len(m) for m, size in zip(leading, tensor.shape[:-1], strict=True)]
    out = np.empty((*sizes, tensor.shape[-1]), dtype)
    for block in blocks(tensor.shape[-1], max(tensor.size, out.size) // tensor.shape[-1]):
        part = np.ascontiguousarray(tensor[..., block], dtype)
        for mode, matrix in enumerate(leading):
            if matrix is not None:
                part = np.moveaxis(np.tensordot(matrix, part, (1, mode)), 0, mode)
        out[..., block] = part
    return out if final is None else out @ final.T


def hosvd(tensor: np.ndarray, ranks: Sequence[int | None]) -> tuple[np.ndarray, Factors]:
    """The core (eq. 6) and one orthonormal (size, rank) factor per mode.

    A mode of rank None is left alone: its factor is None and it stays merged in the core, as the
    texels do in eq. 15. A rank above a mode's size is cut to it. A uint8 tensor is read as float32.
    """
    if len(ranks) != tensor.ndim or any(rank is not None and rank < 1 for rank in ranks):
        raise ValueError(f"ranks must be {tensor.ndim} positive numbers or None, one per mode, not {ranks}")
    modes = [mode for mode, rank in enumerate(ranks) if rank is not None]
    factors: Factors = [None] * tensor.ndim
    for mode, (_, vectors) in zip(modes, mode_spectra(tensor, modes), strict=True):
        factors[mode] = np.ascontiguousarray(vectors[:, : ranks[mode]], float_type(tensor))
    return multiply(tensor, [None if factor is None else factor.T for factor in factors]), factors


def truncation_costs(tensor: np.ndarray, modes: Sequence[int] | None = None) -> list[np.ndarray]:
    """For each mode (default: all but the last), what cutting it alone costs.

    Entry ``r`` of a mode's array is the share of the tensor's sum of squares that rank ``r`` loses:
    1 at rank 0, 0 at full rank. Cutting several modes loses at most the sum of their shares.
    """
    costs = []
    for energies, _ in mode_spectra(tensor, range(tensor.ndim - 1) if modes is None else modes):
        lost = np.append(np.cumsum(energies[::-1])[::-1], 0.0)
        costs.append(lost / lost[0] if lost[0] > 0 else lost)
    return costs
