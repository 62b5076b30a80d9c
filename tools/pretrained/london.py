"""The London Set's photos on their grid of person x view x expression."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.io.formats.pts import read_pts
from utaam_augment.io.images import read_image

VIEWS = ("left_profile", "left_3quarter", "front", "right_3quarter", "right_profile")
EXPRESSIONS = ("neutral", "smiling")
WIDTH = 675


@dataclass(frozen=True)
class Photo:
    path: Path
    points: np.ndarray
    hidden: np.ndarray
    yaw: float
    flipped: bool = False

    def image(self) -> np.ndarray:
        image = read_image(self.path)
        return np.ascontiguousarray(image[:, ::-1]) if self.flipped else image

    def mirrored(self) -> "Photo":
        twins = resolve_scheme("68").mirror
        points = self.points[twins] * (-1, 1) + (WIDTH - 1, 0)
        return replace(self, points=points, hidden=self.hidden[twins], yaw=-self.yaw, flipped=True)


def read_people(folder: Path) -> dict[str, dict[tuple[int, int], Photo]]:
    """Each person's usable photos by (view, expression). A missing one is the opposite view, mirrored."""
    people: dict[str, dict[tuple[int, int], Photo]] = {}
    with open(folder / "samples.csv", newline="") as file:
        for row in csv.DictReader(file):
            if row["usable"] == "1":
                hidden = np.isin(np.arange(68), [int(point) for point in row["hidden"].split()])
                points = read_pts(folder / row["landmarks"]).astype(np.float64)
                cell = VIEWS.index(row["pose"]), EXPRESSIONS.index(row["expression"])
                photo = Photo(folder / row["image"], points, hidden, float(row["yaw"]))
                people.setdefault(row["identity"], {})[cell] = photo
    for photos in people.values():
        for (view, expression), photo in list(photos.items()):
            photos.setdefault((len(VIEWS) - 1 - view, expression), photo.mirrored())
    return dict(sorted(people.items()))
