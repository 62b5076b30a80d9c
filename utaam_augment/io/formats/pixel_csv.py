"""A table whose image column holds the pixels of a square grey image, as in Kaggle's facial keypoints."""

from dataclasses import replace
from pathlib import Path

from ..columns import Columns
from ..embedded import PIXEL_CELL, embedded_name
from ..face import Face
from . import landmark_csv

_CHARACTERS_SEARCHED = 2**18


def recognises(text: str) -> bool:
    return bool(PIXEL_CELL.search(text, endpos=_CHARACTERS_SEARCHED))


def read(path: Path, columns: Columns) -> tuple[list[Face], None]:
    faces, _ = landmark_csv.read(path, columns, lambda row, _: embedded_name(path, row.line))
    return [replace(face, extra=None) for face in faces], None
