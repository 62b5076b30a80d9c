"""Which synthetic faces were made from held-out real ones, and so must be held out too."""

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
    return hasattr(samples, "source_indices") and (
        samples.dataset is real or _is_made_from(samples.dataset, real)
    )


def _origins(samples: Any, index: int, real: Samples) -> list[int]:
    if samples is real:
        return [index]
    return [
        origin for inner in samples.source_indices(index) for origin in _origins(samples.dataset, inner, real)
    ]


def copies_of(
    held_out: np.ndarray,
    real: CroppedFaces,
    source: CroppedFaces,
    mean_shape: np.ndarray,
    mirror: np.ndarray | None,
) -> np.ndarray:
    """Which faces of ``source`` come from those of ``real`` that are ``held_out``; both are bool masks.

    Our Datasets of the very same samples say so themselves, and virtual faces come from none. Any other
    face, say from a list or from the folder that ``augment`` wrote, is put down to the real face that looks
    most like it. If it is no copy at all, that costs only its absence while weights are tried.
    """
    samples, virtual = source.samples, np.array([crop.virtual for crop in source.crops], bool)
    if _is_made_from(samples, real.samples):
        held = set(real.indices[held_out].tolist())
        return np.array(
            [not held.isdisjoint(_origins(samples, i, real.samples)) for i in source.indices.tolist()], bool
        )
    virtual &= not any(crop.virtual for crop in real.crops)
    if virtual.all():
        return ~virtual

    # Every held-out face is a candidate; the others are there only so that not every face resembles one.
    candidates = np.argsort(~held_out, kind="stable")[:MAX_CANDIDATES]
    frame, features = ShapeFrame(mean_shape), ShapeFeatures(100, spread_sites(mean_shape, 68))

    def looks(crops: list[Crop], shapes: np.ndarray) -> np.ndarray:
        points = as_complex(shapes)
        return features(crops, points, frame.factors(points))[:, : len(features.sites) * DESCRIPTOR_SIZE]

    turns = [np.zeros(len(candidates), bool), np.ones(len(candidates), bool)][: 1 if mirror is None else 2]
    known = np.concatenate([looks(*real.mirrored(candidates, flips, mirror)) for flips in turns])
    mean = known.mean(axis=0)
    known -= mean
    known /= np.linalg.norm(known, axis=1, keepdims=True) + 1e-9
    nearest = np.empty(len(source), int)
    for first in range(0, len(source), BLOCK_ROWS):
        rows = slice(first, first + BLOCK_ROWS)
        nearest[rows] = ((looks(source.crops[rows], source.shapes[rows]) - mean) @ known.T).argmax(axis=1)
    return held_out[candidates[nearest % len(candidates)]] & ~virtual
