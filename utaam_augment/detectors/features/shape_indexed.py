"""Shape-indexed features: HOG around a face's current points, after undoing their scale and roll."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...geometry.boxes import face_size
from ...geometry.similarity import as_complex
from ...support.compiled import kernel
from ..regression.hog import DESCRIPTOR_SIZE, REACH, describe
from .crops import Crop, check_width
from .resampling import resampled

SHAPE_GAIN = 4.0
"""A factor that gives the sites' positions the spread of the descriptors, since one ridge serves both."""
_COMPONENTS = 36
_MAX_SITE_OFFSET = 1.5
"""In face widths from the centre. It bounds the resampled area even if a shape has gone astray."""
_HALVE_ABOVE = 1.8
"""If resampling shrinks a crop by more than this factor, it starts from the crop at half size."""
_FAR = 1e6
"""A shape that lies this many pixels off, or is this large, has gone astray."""


class ShapeFrame:
    """The frame in which a shape has the position and roll of ``reference``, and a face size of 1."""

    def __init__(self, reference: np.ndarray) -> None:
        self.reference = ((reference - reference.mean(axis=0)) / face_size(reference)).astype(np.float32)
        points = as_complex(self.reference)
        self.projector = points.conj() / np.vdot(points, points).real

    def factors(self, points: np.ndarray) -> np.ndarray:
        """Return the (B,) complex scale and roll from this frame to each of the (B, N) complex shapes."""
        return points @ self.projector


def spread_sites(reference: np.ndarray, count: int) -> np.ndarray:
    """Choose up to ``count`` descriptor sites that cover the (N, 2) shape evenly, as (S, 2) point indices.

    A site lies midway between its two points. Both are the same point, unless the shape has too few points.
    """
    on_points = np.arange(len(reference)).repeat(2).reshape(-1, 2)
    sites = _farthest_first(reference, on_points, on_points[:0], count)
    least_sites = min(count, 24)
    if len(on_points) < least_sites:
        between = np.transpose(np.triu_indices(len(reference), 1))
        sites = _farthest_first(reference, between, sites, least_sites)
    return sites


def _farthest_first(shape: np.ndarray, candidates: np.ndarray, chosen: np.ndarray, count: int) -> np.ndarray:
    """Extend the ``chosen`` sites to ``count``, each time by the candidate that is farthest from them all."""
    places = as_complex(shape[candidates].mean(axis=1))
    gaps = abs(places[:, None] - as_complex(shape[chosen].mean(axis=1))).min(axis=1, initial=np.inf)
    picks: list[int] = []
    while len(picks) < min(count - len(chosen), len(candidates)):
        picks.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, abs(places - places[picks[-1]]))
        gaps[picks[-1]] = -1
    return np.concatenate([chosen, candidates[sorted(picks)]])


class ShapeFeatures:
    """HOG at ``sites`` with the face resampled upright and ``width`` pixels wide, then the sites' positions.

    Coarse stages use fewer sites, because the cost of training grows with the square of their number. They
    lose little by it, since neighbouring descriptors overlap at a small width.
    """

    def __init__(self, width: float, sites: np.ndarray) -> None:
        self.width = float(width)
        self.sites = np.ascontiguousarray(sites, np.int64)
        self.size = len(sites) * (DESCRIPTOR_SIZE + 2)

    @classmethod
    def load(
        cls, arrays: Mapping[str, np.ndarray], stage: int, width: float, n_points: int
    ) -> "ShapeFeatures":
        """Rebuild one stage's features from `to_arrays`."""
        sites = arrays[f"sites{stage}"]
        if sites.shape[1:] != (2,) or not len(sites) or not np.isin(sites, np.arange(n_points)).all():
            raise ValueError("its features lie at points that it does not have")
        return cls(check_width(width), sites)

    def to_arrays(self, stage: int) -> dict[str, np.ndarray]:
        return {f"sites{stage}": self.sites}

    def __call__(self, crops: Sequence[Crop], points: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Compute (B, size) float32 features from (B, N) complex shapes and their (B,) scale and roll."""
        features = np.empty((len(points), self.size), np.float32)
        factors = factors.astype(np.complex64)
        for crop, shape, factor, row in zip(crops, points, factors, features, strict=True):
            halved = crop.at_half_size() if _reads_halved(factor, self.width) else crop.pixels
            describe_shape(crop.pixels, halved, shape, factor, self.sites, self.width, crop.mirrored, row)
        return features


@kernel()
def _reads_halved(factor: complex, width: float) -> bool:
    return abs(factor) > _HALVE_ABOVE * width


@kernel()
def describe_shape(
    pixels: np.ndarray,
    halved: np.ndarray,
    points: np.ndarray,
    factor: complex,
    sites: np.ndarray,
    width: float,
    mirrored: bool,
    out: np.ndarray,
) -> None:
    """Write one face's `ShapeFeatures` at the start of ``out``, given its crop at full and at half size."""
    n_hog = len(sites) * DESCRIPTOR_SIZE
    centre = points.sum() / len(points)
    # These tests catch NaN too. The kernels below check no bounds.
    if not (1e-3 < abs(factor) < _FAR and abs(centre) < _FAR):
        centre, factor = 0j, 1e-3 + 0j
    places = np.empty((len(sites), 2), np.float32)
    for s in range(len(sites)):
        site = ((points[sites[s, 0]] + points[sites[s, 1]]) / 2 - centre) / factor
        for axis, value in enumerate((site.real, site.imag)):
            out[n_hog + 2 * s + axis] = SHAPE_GAIN * value
            if not abs(value) < _MAX_SITE_OFFSET:
                value = _MAX_SITE_OFFSET if value > 0 else -_MAX_SITE_OFFSET
            places[s, axis] = width * value
    left, top = places[:, 0].min() - REACH, places[:, 1].min() - REACH
    for s in range(len(sites)):
        places[s, 0] -= left
        places[s, 1] -= top
    columns, rows = int(places[:, 0].max() + REACH) // 2 + 1, int(places[:, 1].max() + REACH) // 2 + 1

    step = factor / width
    origin = centre + step * complex(left, top)
    sign, shift = (-1, len(pixels) - 1) if mirrored else (1, 0)
    to_x = sign * step.real, -sign * step.imag, sign * origin.real + shift
    matrix = np.array((to_x, (step.imag, step.real, origin.imag)))
    if _reads_halved(factor, width):
        pixels, matrix = halved, matrix / 2
    describe(resampled(pixels, matrix, rows, columns), places, out[:n_hog].reshape(-1, DESCRIPTOR_SIZE))


class CompactFeatures:
    """`ShapeFeatures` with each site's descriptor reduced to K principal components by (S, 72, K) ``bases``.

    Half of the components carry nearly all that ridge regression uses, and they train much faster.
    """

    def __init__(self, features: ShapeFeatures, bases: np.ndarray) -> None:
        if bases.ndim != 3 or bases.shape[:2] != (len(features.sites), DESCRIPTOR_SIZE):
            raise ValueError("the descriptors' bases do not match their sites")
        self.features = features
        self.width = features.width
        self.sites = features.sites
        self.bases = np.ascontiguousarray(bases, np.float32)
        self.size = len(bases) * (bases.shape[2] + 2)

    @classmethod
    def learn(cls, features: ShapeFeatures, examples: np.ndarray) -> "CompactFeatures":
        """Learn each site's principal components from ``examples``, which are rows that ``features`` gave."""
        descriptors, _ = _split(examples, len(features.sites))
        centred = descriptors - descriptors.mean(axis=1, keepdims=True)
        _, components = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
        return cls(features, components[:, :, -_COMPONENTS:])

    @classmethod
    def load(
        cls, arrays: Mapping[str, np.ndarray], stage: int, width: float, n_points: int
    ) -> "CompactFeatures":
        """Rebuild one stage's features from `to_arrays`."""
        return cls(ShapeFeatures.load(arrays, stage, width, n_points), arrays[f"bases{stage}"])

    def to_arrays(self, stage: int) -> dict[str, np.ndarray]:
        return self.features.to_arrays(stage) | {f"bases{stage}": self.bases}

    def __call__(self, crops: Sequence[Crop], points: np.ndarray, factors: np.ndarray) -> np.ndarray:
        descriptors, positions = _split(self.features(crops, points, factors), len(self.bases))
        reduced = (descriptors @ self.bases).transpose(1, 0, 2).reshape(len(points), -1)
        return np.hstack([reduced, positions])

    def expand(self, matrix: np.ndarray) -> np.ndarray:
        """Convert a regression matrix on these features to one on the full features. Extra rows are kept."""
        n_sites, _, components = self.bases.shape
        reduced = matrix[: n_sites * components].reshape(n_sites, components, -1)
        return np.vstack([np.concatenate(self.bases @ reduced), matrix[n_sites * components :]])


def _split(features: np.ndarray, n_sites: int) -> tuple[np.ndarray, np.ndarray]:
    """Split the output of `ShapeFeatures` into (S, B, 72) descriptors and (B, 2S) positions."""
    descriptors = features[:, : -2 * n_sites].reshape(len(features), n_sites, DESCRIPTOR_SIZE)
    return descriptors.transpose(1, 0, 2), features[:, -2 * n_sites :]
