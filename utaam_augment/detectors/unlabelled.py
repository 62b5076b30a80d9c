"""Read faces that have no labels, and let a detector label them."""

import os
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from ..geometry.boxes import box_centre, box_size, face_size
from ..geometry.scheme_recognition import mirror_image
from ..geometry.similarity import transform_points
from ..io.boxes import faces_to_label
from ..io.photos import UnlabelledPhotos
from ..sample.images import as_rgb
from ..sample.sample import Sample
from ..sample.sequences import Samples, spaced_indices
from ..support.arguments import FilePath
from ..support.threads import map_in_threads
from .confidence import LOST_ERROR, LOW_CONFIDENCE
from .features.crops import SEARCH_SIZE, check_box, crop_at
from .search import Search

MOST_UNLABELLED = 3000
"""Of more faces than this, only this many are read, evenly spaced. It bounds both time and memory."""
_UNBOXED_SIDE = 256
"""A photo with no box is shrunk until its shorter side has this many pixels."""


class UnlabelledFace(NamedTuple):
    """A small grey ``image`` of one face, and the face's (4,) ``box`` in it if that is known."""

    image: np.ndarray
    box: np.ndarray | None


def read_unlabelled(faces: Samples | FilePath, progress: bool) -> list[UnlabelledFace]:
    """Read a sequence of images, or of dicts with ``image`` and perhaps ``box``, or a folder or box file.

    A face whose photo or box is bad is left out with a warning.
    """
    if isinstance(faces, str | os.PathLike):
        faces = UnlabelledPhotos(faces_to_label(faces))
    indices = spaced_indices(len(faces), MOST_UNLABELLED)
    found = []
    problems = []
    for index in tqdm(indices, desc="reading unlabelled faces", unit="face", disable=not progress):
        try:
            found.append(_shrunk(faces[index]))
        except (ValueError, OSError) as error:
            problems.append(f"face {index}: {error}")
    if problems:
        message = f"{len(problems)} of the {len(indices)} unlabelled faces cannot be used ({problems[0]})"
        if not found:
            raise ValueError(message)
        warnings.warn(message, stacklevel=3)
    return found


def _shrunk(item: Any) -> UnlabelledFace:
    item = item if isinstance(item, Mapping) else {"image": item}
    if isinstance(item.get("image"), str | os.PathLike | tuple | None):
        raise ValueError("give an image, or a dict with 'image' and perhaps 'box'")
    image = as_rgb(item["image"])
    if item.get("box") is None:
        scale = min(1.0, _UNBOXED_SIDE / min(image.shape[:2]))
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        return UnlabelledFace(cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), None)
    box = np.asarray(item["box"], float).ravel()
    check_box(box, image.shape)
    x, y = box_centre(box).tolist()
    crop, matrix = crop_at(image, x, y, float(box_size(box)), SEARCH_SIZE)
    return UnlabelledFace(crop.pixels, transform_points(matrix, box.reshape(2, 2)).ravel())


def model_labelled(search: Search, faces: list[UnlabelledFace], progress: bool) -> list[Sample]:
    """Label the faces, and return those whose labels are likely to be right."""
    labels = map_in_threads(partial(_label, search), faces)
    shown = tqdm(labels, "labelling", len(faces), unit="face", disable=not progress)
    pairs = zip(faces, shown, strict=True)
    return [{"image": face.image, "keypoints": points} for face, points in pairs if points is not None]


def _label(search: Search, face: UnlabelledFace) -> np.ndarray | None:
    """Average the points of a face and of its mirror image. Return None if they are unsure or disagree."""
    points, confidence = _refined(search, face)
    mirror = search.runner.space.mirror
    if mirror is None or confidence < LOW_CONFIDENCE:
        return points if confidence >= LOW_CONFIDENCE else None
    last_column = face.image.shape[1] - 1
    box = None if face.box is None else face.box[[2, 1, 0, 3]] * (-1, 1, -1, 1) + (last_column, 0) * 2
    mirrored, _ = _refined(search, UnlabelledFace(cv2.flip(face.image, 1), box))
    second = mirror_image(mirrored, mirror) + np.array([last_column, 0], np.float32)
    agree = np.linalg.norm(second - points, axis=1).mean() < LOST_ERROR * face_size(points)
    return (points + second) / 2 if agree else None


def _refined(search: Search, face: UnlabelledFace) -> tuple[np.ndarray, float]:
    points, _ = search.in_crop(face.image) if face.box is None else search.in_box(face.image, face.box)
    return search.from_points(face.image, points)
