"""Find the synthetic faces that were made from held-out real ones, and so must be held out too."""

from typing import Any

import numpy as np

from ..geometry.similarity import as_complex
from ..sample.sequences import Samples
from .features.cropped_faces import CroppedFaces
from .features.crops import Crop
from .features.shape_indexed import ShapeFeatures, ShapeFrame, spread_sites
from .regression.hog import DESCRIPTOR_SIZE
from .regression.training import BLOCK_ROWS

MAX_CANDIDATES = 2500


def _is_made_from(samples: Any, real: Samples) -> bool:
    if not hasattr(samples, "source_indices"):
        return False
    return samples.dataset is real or _is_made_from(samples.dataset, real)


def _origins(samples: Any, index: int, real: Samples) -> list[int]:
    """Trace ``samples[index]`` through nested Datasets to the indices in ``real`` that it was made from."""
    if samples is real:
        return [index]
    inner_indices = samples.source_indices(index)
    return [origin for inner in inner_indices for origin in _origins(samples.dataset, inner, real)]


def copies_of(
    held_out: np.ndarray,
    real: CroppedFaces,
    source: CroppedFaces,
    mean_shape: np.ndarray,
    mirror: np.ndarray | None,
) -> np.ndarray:
    """Return a bool mask of the faces in ``source`` that come from the ``held_out`` faces of ``real``.

    This library's Datasets record which samples each face was made from, and virtual faces come from none.
    Any other face, say from a list or from a folder that ``augment`` wrote, is attributed to the real face
    that looks most like it. A wrong guess only leaves that face out while weights are tried.
    """
    if _is_made_from(source.samples, real.samples):
        held = set(real.indices[held_out].tolist())
        origins = (_origins(source.samples, index, real.samples) for index in source.indices.tolist())
        return np.array([not held.isdisjoint(indices) for indices in origins], bool)
    # If the "real" faces include virtual ones, then a virtual face can be a copy too.
    real_has_virtual = any(crop.virtual for crop in real.crops)
    may_be_copy = np.array([real_has_virtual or not crop.virtual for crop in source.crops], bool)
    if not may_be_copy.any():
        return may_be_copy

    # Every held-out face is a candidate; the others are there only so that not every face resembles one.
    candidates = np.argsort(~held_out, kind="stable")[:MAX_CANDIDATES]
    frame = ShapeFrame(mean_shape)
    features = ShapeFeatures(width=100, sites=spread_sites(mean_shape, 68))

    def describe(crops: list[Crop], shapes: np.ndarray) -> np.ndarray:
        points = as_complex(shapes)
        return features(crops, points, frame.factors(points))[:, : len(features.sites) * DESCRIPTOR_SIZE]

    flips = [False] if mirror is None else [False, True]
    views = (real.mirrored(candidates, np.full(len(candidates), flip), mirror) for flip in flips)
    known = np.concatenate([describe(crops, shapes) for crops, shapes in views])
    mean = known.mean(axis=0)
    known -= mean
    known /= np.linalg.norm(known, axis=1, keepdims=True) + 1e-9
    nearest = np.empty(len(source), int)
    for first in range(0, len(source), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        likeness = (describe(source.crops[rows], source.shapes[rows]) - mean) @ known.T
        nearest[rows] = likeness.argmax(axis=1)
    return held_out[candidates[nearest % len(candidates)]] & may_be_copy
