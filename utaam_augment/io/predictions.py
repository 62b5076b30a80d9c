"""Read a file of predicted points, and match its faces to the labelled ones."""

import os
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ..geometry.boxes import tight_box
from .annotations import Annotations, by_photo, read_annotations
from .columns import ColumnsLike
from .face import Face


def read_predictions(path: Path, truth: Annotations, columns: ColumnsLike = None) -> np.ndarray:
    """Read the (M, N, 2) points that a file or folder predicts for the faces of ``truth``.

    A face with no prediction gets NaN. The faces within one photo are paired by their places.
    """
    predicted = _by_labelled_photo(path, truth, columns)
    expected = truth.faces[0].keypoints.shape
    count = len(next(iter(predicted.values()))[0].keypoints)
    if count != expected[0]:
        raise ValueError(f"{truth.path} has {expected[0]} points per face, but {path} has {count}")
    found: dict[Face, np.ndarray] = {}
    for photo, faces in by_photo(truth.faces).items():
        if guesses := predicted.get(photo.resolve()):
            rows, partners = linear_sum_assignment(cdist(_boxes(faces), _boxes(guesses)))
            found |= {faces[row]: guesses[other].keypoints for row, other in zip(rows, partners, strict=True)}
    missing = np.full(expected, np.nan, np.float32)
    return np.stack([found.get(face, missing) for face in truth.faces])


def _by_labelled_photo(path: Path, truth: Annotations, columns: ColumnsLike) -> dict[Path, list[Face]]:
    """Group the predictions by photo. Names may be relative to their file, or to the labelled photos."""
    labelled = {face.image.resolve() for face in truth.faces}
    photo_folder = Path(os.path.commonpath([face.image.parent for face in truth.faces]))
    folders = dict.fromkeys([None, truth.root, photo_folder])
    refusals = []
    for folder in folders:
        try:
            photos = by_photo(read_annotations(path, folder, columns).faces)
        except ValueError as error:
            refusals.append(error)
            continue
        if found := {
            photo.resolve(): faces for photo, faces in photos.items() if photo.resolve() in labelled
        }:
            return found
    if len(refusals) == len(folders):
        raise refusals[0]
    raise ValueError(f"{path} has no prediction for any photo of {truth.path}")


def _boxes(faces: list[Face]) -> np.ndarray:
    return np.stack([tight_box(face.keypoints) for face in faces])
