"""What a stage sees of a face: HOG around its current points, after undoing their scale and roll."""

from collections.abc import Sequence

import cv2
import numpy as np

from .crops import Crop, face_size
from .hog import DESCRIPTOR_SIZE, REACH, hog

SHAPE_GAIN = 4.0
"""Brings the sites' positions to the spread of the descriptors, since one ridge serves both."""


def as_complex(shapes: np.ndarray) -> np.ndarray:
    """(..., N) ``x + iy`` from (..., N, 2) points, so that a scale and roll is one product."""
    return np.ascontiguousarray(shapes, np.float32).view(np.complex64)[..., 0]


def as_pairs(points: np.ndarray) -> np.ndarray:
    """The inverse of ``as_complex``."""
    return np.ascontiguousarray(points, np.complex64)[..., None].view(np.float32)


class ShapeFrame:
    """Where a shape has the position, size and roll of ``reference``. The unit is a face's width."""

    def __init__(self, reference: np.ndarray) -> None:
        self.reference = ((reference - reference.mean(axis=0)) / face_size(reference)).astype(np.float32)
        points = as_complex(self.reference)
        self._projector = points.conj() / np.vdot(points, points).real

    def factors(self, points: np.ndarray) -> np.ndarray:
        """(B, 1) complex scale and roll from this frame to each of the (B, N) complex shapes."""
        factors = (points @ self._projector)[:, None]
        return np.where(abs(factors) > 1e-3, factors, np.complex64(1e-3))


def spread_sites(reference: np.ndarray, count: int) -> np.ndarray:
    """Up to ``count`` places that cover the (N, 2) shape evenly, as (S, 2) pairs of point indices.

    A site lies midway between its two points. They are the same point, unless the shape has too few.
    """
    own = np.arange(len(reference)).repeat(2).reshape(-1, 2)
    sites = _farthest_first(reference, own, own[:0], count)
    if len(own) < min(count, 24):
        between = np.transpose(np.triu_indices(len(reference), 1))
        sites = _farthest_first(reference, between, sites, min(count, 24))
    return sites


def _farthest_first(shape: np.ndarray, candidates: np.ndarray, chosen: np.ndarray, count: int) -> np.ndarray:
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

    Neighbouring descriptors overlap at a small width, so coarse stages lose little by using fewer sites,
    and training costs the square of their number.
    """

    def __init__(self, frame: ShapeFrame, width: float, sites: np.ndarray) -> None:
        self.frame, self.width, self.sites = frame, width, sites
        self.size = len(sites) * (DESCRIPTOR_SIZE + 2)

    def __call__(self, crops: Sequence[Crop], shapes: np.ndarray) -> np.ndarray:
        """(B, size) float32 for (B, N, 2) shapes in their crops' pixels."""
        points = as_complex(shapes)
        factors, centres = self.frame.factors(points), points.mean(axis=1, keepdims=True)
        sites = as_pairs((points[:, self.sites].sum(axis=2) / 2 - centres) / factors)
        n_hog = len(self.sites) * DESCRIPTOR_SIZE
        features = np.empty((len(points), self.size), np.float32)
        features[:, n_hog:] = SHAPE_GAIN * sites.reshape(len(points), -1)

        # Resample only what the descriptors read, and a bounded area even if a shape has gone astray.
        sites = sites.clip(-1.5, 1.5) * self.width
        corners = sites.min(axis=1, keepdims=True) - REACH
        sites -= corners
        extents = (sites.max(axis=1) + REACH + 1).astype(int).tolist()
        factors /= self.width
        origins = centres + factors * as_complex(corners)
        for crop, factor, origin, extent, places, row in zip(
            crops, factors[:, 0].tolist(), origins[:, 0].tolist(), extents, sites, features, strict=True
        ):
            hog(_resample(crop, factor, origin, extent), places, row[:n_hog].reshape(-1, DESCRIPTOR_SIZE))
        return features


class CompactFeatures:
    """``features`` with each site's descriptor reduced to K principal components: (S, 72, K) ``bases``.

    Under half of the components carry nearly all that ridge regression uses, at a fraction of the training.
    """

    def __init__(self, features: ShapeFeatures, bases: np.ndarray) -> None:
        if bases.ndim != 3 or bases.shape[:2] != (len(features.sites), DESCRIPTOR_SIZE):
            raise ValueError("the descriptors' bases do not match their sites")
        self.features, self.bases = features, np.ascontiguousarray(bases, np.float32)
        self.size = len(bases) * (bases.shape[2] + 2)

    @classmethod
    def learn(
        cls, features: ShapeFeatures, crops: Sequence[Crop], shapes: np.ndarray, components: int
    ) -> "CompactFeatures":
        """From the descriptors at these (B, N, 2) shapes."""
        descriptors, _ = _split(features(crops, shapes), len(features.sites))
        centred = descriptors - descriptors.mean(axis=1, keepdims=True)
        return cls(features, np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)[1][:, :, -components:])

    def __call__(self, crops: Sequence[Crop], shapes: np.ndarray) -> np.ndarray:
        descriptors, positions = _split(self.features(crops, shapes), len(self.bases))
        return np.hstack([(descriptors @ self.bases).transpose(1, 0, 2).reshape(len(shapes), -1), positions])


def _split(features: np.ndarray, n_sites: int) -> tuple[np.ndarray, np.ndarray]:
    """The (S, B, 72) descriptors and (B, 2S) positions in ``ShapeFeatures``' result."""
    descriptors = features[:, : -2 * n_sites].reshape(len(features), n_sites, DESCRIPTOR_SIZE)
    return descriptors.transpose(1, 0, 2), features[:, -2 * n_sites :]


def _resample(crop: Crop, factor: complex, origin: complex, extent: list[int]) -> np.ndarray:
    """The image of size ``extent`` whose pixel z shows the crop's ``factor * z + origin``."""
    pixels = crop.pixels
    matrix = np.array([[factor.real, -factor.imag, origin.real], [factor.imag, factor.real, origin.imag]])
    if crop.mirrored:
        matrix[0] = -factor.real, factor.imag, pixels.shape[1] - 1 - origin.real
    if abs(factor) > 1.8:
        pixels, matrix = cv2.pyrDown(pixels), matrix / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, matrix, extent, flags=flags, borderMode=cv2.BORDER_REPLICATE)
