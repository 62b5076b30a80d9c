"""The texture model (paper, eq. 15)."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import dct

from ...support.compiled import kernel
from ...support.shared import SharesArrays
from ...tensor.hosvd import blocked_hosvd
from .modes import Views, touched_cells
from .texture_vector import vector_length

MAX_TEXTURE_VALUES = 2**31
"""The most values that a texture tensor may hold: nearly three times the paper's."""

_TILE = 8
_COSINES = dct(np.eye(_TILE, dtype=np.float32), norm="ortho", axis=0)
_TILE_BASIS = np.kron(_COSINES, _COSINES)


@dataclass(frozen=True, eq=False)
class TextureTensor(SharesArrays):
    """Texture vectors over identity x pose x illumination x expression, as a truncated HOSVD.

    The texel mode's matrix is a cosine transform of 8 x 8 tiles, in which the core is sparse. The core is
    rounded to multiples of ``step`` and kept deflated, one strip of tiles at a time.
    """

    mean: np.ndarray
    """(D,) mean texture vector."""
    strips: tuple[np.ndarray, ...]
    step: float
    factors: tuple[np.ndarray, ...]
    """The four mode matrices, one row for each state."""
    views: Views
    size: tuple[int, int]
    large = ("strips", "slices")

    @classmethod
    def from_samples(
        cls, textures: np.ndarray, views: Views, size: tuple[int, int], ranks: Sequence[int], step: float
    ) -> "TextureTensor":
        """Decompose a complete float32 (I, P, L, E, D) grid, which is centred in place to spare a copy.

        The four ``ranks`` are upper limits. Rounding adds noise of at most ``step / 3.5`` grey levels.
        """
        mean = textures.mean(axis=(0, 1, 2, 3), dtype=np.float64).astype(np.float32)
        textures -= mean
        core, factors = blocked_hosvd(textures, ranks)
        core = core.reshape(-1, textures.shape[-1])
        # Widen the step if a rounded coefficient could overflow int16.
        step = max(step, float(max(core.max(), -core.min())) * _TILE / 32_000)
        strips = []
        for start in range(0, core.shape[1], _TILE * size[1]):
            rows = core[:, start : start + _TILE * size[1]].reshape(len(core), _TILE, -1, _TILE)
            tiles = rows.transpose(0, 2, 1, 3).reshape(-1, _TILE**2)
            # Keeping each frequency's coefficients together compresses best.
            rounded = np.rint(_TILE_BASIS @ tiles.T / step).astype("<i2")
            strips.append(np.frombuffer(zlib.compress(rounded.tobytes()), np.uint8))
        return cls(mean, tuple(strips), step, tuple(factors), views, size)

    @property
    def ranks(self) -> tuple[int, ...]:
        return tuple(factor.shape[1] for factor in self.factors)

    @property
    def states(self) -> tuple[int, ...]:
        return tuple(len(factor) for factor in self.factors)

    def rounded_strip(self, index: int) -> np.ndarray:
        """Decompress one strip of the core, as int16 with one row for each frequency."""
        length = math.prod(self.ranks) * _TILE * self.size[1] * 2
        inflater = zlib.decompressobj()
        data = inflater.decompress(self.strips[index].data, length + 1)
        if len(data) != length or not inflater.eof:
            raise ValueError("the texture core has the wrong length")
        return np.frombuffer(data, "<i2").reshape(_TILE**2, -1)

    @cached_property
    def slices(self) -> np.ndarray:
        """(I, P, L, E, D) uint8: the core with its factors multiplied in, computed on first use.

        Contracting the whole core for each face would be limited by memory bandwidth, whereas a blend of a
        few states reads only a few of these slices.
        """
        out = np.empty((*self.states, vector_length(self.size)), np.uint8)
        span = _TILE * self.size[1]
        for index in range(len(self.strips)):
            part = self.rounded_strip(index).T.astype(np.float32) @ (_TILE_BASIS * self.step)
            for mode, factor in enumerate(self.factors):
                part = factor @ part.reshape(math.prod(self.states[:mode]), factor.shape[1], -1)
            tiles = part.reshape(-1, self.size[1] // _TILE, _TILE, _TILE)
            part = tiles.transpose(0, 2, 1, 3).reshape(-1, span)
            columns = slice(index * span, (index + 1) * span)
            part += self.mean[columns] + 0.5
            out[..., columns] = np.clip(part, 0, 255, out=part).reshape(*self.states, span)
        return out

    def instance(
        self, identity: np.ndarray, pose: np.ndarray, illumination: np.ndarray, expression: np.ndarray
    ) -> np.ndarray:
        """Compute a (D,) float32 texture from weights over each mode's states (the paper's b in eq. 15)."""
        out = np.zeros(len(self.mean), np.float32)
        cells, shares = touched_cells(identity, pose, illumination, expression)
        _add_slices(self.slices.reshape(-1, len(out)), cells, shares, out)
        return out


@kernel(fastmath=True)
def _add_slices(slices: np.ndarray, cells: np.ndarray, shares: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(cells)):
        values = slices[cells[k]]
        share = shares[k]
        for i in range(len(out)):
            out[i] += share * np.float32(values[i])
