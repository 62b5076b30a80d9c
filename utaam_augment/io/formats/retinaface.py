"""RetinaFace's ``label.txt``: ``# name``, then a line for each face with its box and five flagged points.

The box is a corner and a size. SCRFD's version has the photo's size after its name, and a box of two corners.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..face import NO_POINTS, Face, checked_box, checked_points, stated_size
from ..text import line_error, parse_number, read_text, split_lines

_BOX, _WITH_POINTS = 4, 19  # How many numbers a line has, not counting an optional score.
_VISIBLE, _UNLABELLED = 0, -1
_NAME = re.compile(r"#+\s*+(.+?)(?: (\d{1,6}) +(\d{1,6}))?")


def recognises(text: str) -> bool:
    return bool(
        re.search(r"^#.*\.\w{2,5}( +\d+ +\d+)? *\n\s*[-\d][-+\d.,eE \t]*$", text[:10_000], re.MULTILINE)
    )


def read(path: Path) -> tuple[list[Face], None]:
    faces = []
    photo = None
    for number, line in enumerate(split_lines(read_text(path), path), 1):
        text = line.strip()
        # Every comment counts as a photo's name, so that a face is never assigned to the previous photo.
        if named := _NAME.fullmatch(text):
            photo = Face(Path(named[1].strip()), NO_POINTS, size=stated_size(named[2], named[3]))
        elif text and photo:
            try:
                faces.append(_face(photo, list(map(parse_number, text.split())), f"{path}, line {number}"))
            except ValueError as error:
                raise line_error(path, number, error) from None
    return faces, None


def _face(photo: Face, numbers: list[float], source: str) -> Face:
    if len(numbers) not in (_BOX, _BOX + 1, _WITH_POINTS, _WITH_POINTS + 1):
        raise ValueError(
            f"{len(numbers)} numbers; RetinaFace has 4 for the box, then 5 times x, y, flag, and a score"
        )
    left, top, right, bottom = numbers[:_BOX]
    if photo.size is None:
        right, bottom = left + right, top + bottom
    face = replace(photo, box=checked_box([left, top, max(right, left), max(bottom, top)]), source=source)
    if len(numbers) < _WITH_POINTS:
        return face
    rows = np.reshape(numbers[_BOX:_WITH_POINTS], (5, 3))
    points = checked_points(np.where(rows[:, 2:] == _UNLABELLED, np.nan, rows[:, :2]))
    if photo.size and (np.nanmin(points, axis=0, initial=np.inf) > np.add((right, bottom), 1)).any():
        raise ValueError(
            "the points lie outside the box; in a list with the photos' sizes, a box is two corners"
        )
    return replace(face, keypoints=points, visible=rows[:, 2] == _VISIBLE)
