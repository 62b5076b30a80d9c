"""RetinaFace's ``label.txt``: ``# name``, then a line for each face with its box and five flagged points."""

import re
from pathlib import Path

import numpy as np

from ..face import NO_POINTS, Face, checked_box, checked_points
from ..images import is_image
from ..text import line_error, parse_number, read_text, split_lines

_BOX, _WITH_POINTS = 4, 19
_VISIBLE, _UNLABELLED = 0, -1


def recognises(text: str) -> bool:
    return bool(re.search(r"^#.*\.\w{3,4} *\n\s*[-\d][-+\d.,eE \t]*$", text[:10_000], re.MULTILINE))


def read(path: Path) -> tuple[list[Face], None]:
    faces, photo = [], None
    for number, line in enumerate(split_lines(read_text(path), path), 1):
        text = line.strip()
        if text.startswith("#"):
            photo = Path(text[1:].strip()) if is_image(text) else photo
        elif text and photo:
            try:
                faces.append(_face(photo, list(map(parse_number, text.split())), f"{path}, line {number}"))
            except ValueError as error:
                raise line_error(path, number, error) from None
    return faces, None


def _face(photo: Path, numbers: list[float], source: str) -> Face:
    if len(numbers) not in (_BOX, _WITH_POINTS, _WITH_POINTS + 1):
        raise ValueError(
            f"{len(numbers)} numbers; RetinaFace has 4 for the box, then 5 times x, y, flag, and a score"
        )
    x, y, width, height = numbers[:_BOX]
    box = checked_box([x, y, x + max(width, 0), y + max(height, 0)])
    if len(numbers) == _BOX:
        return Face(photo, NO_POINTS, box, source=source)
    rows = np.reshape(numbers[_BOX:_WITH_POINTS], (5, 3))
    points = checked_points(np.where(rows[:, 2:] == _UNLABELLED, np.nan, rows[:, :2]))
    return Face(photo, points, box, rows[:, 2] == _VISIBLE, source=source)
