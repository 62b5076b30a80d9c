"""AFLW's turned, covered and pitched faces, with MERL-RAV's points. Nothing is trained on them."""

import csv
from functools import cache

import numpy as np

import utaam_augment as ua

from . import DATA

FOLDER = DATA / "aflw"
BANDS = {"0-30": (0, 30), "30-60": (30, 60), "60-90": (60, 180)}
HARD = ("covered", "pitched")
GROUPS = (*BANDS, *HARD)


@cache
def faces(split):
    """The samples of ``"tune"`` or ``"test"``, each with the ``yaw`` that AFLW2000-3D lists."""
    with open(FOLDER / f"{split}-poses.csv", newline="") as file:
        yaws = {name: float(yaw) for name, yaw, *_ in list(csv.reader(file))[1:]}
    dataset = ua.LandmarkDataset(FOLDER / split)
    names = [face.image.name for face in dataset.faces]
    return [sample | {"yaw": yaws[name]} for sample, name in zip(dataset, names, strict=True)]


def band(split, name):
    low, high = BANDS[name]
    return [face for face in faces(split) if low <= abs(face["yaw"]) < high]


@cache
def group(split, name):
    """The faces of ``"tune"`` or ``"test"`` in one of the `GROUPS`."""
    if name in HARD:
        return list(ua.LandmarkDataset(DATA / "aflw-hard" / f"{name}-{split}"))
    return band(split, name)


def box_error(points, face):
    """The mean error of the labelled points, in percent of the square root of the box's area."""
    left, top, right, bottom = face["box"]
    distances = np.linalg.norm(points - face["keypoints"], axis=1)
    return float(100 * np.nanmean(distances) / np.sqrt((right - left) * (bottom - top)))
