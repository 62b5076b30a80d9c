"""Convert files that count pixels from 1, or in fractions of the image, and convert them back on writing."""

import warnings
from dataclasses import replace
from pathlib import Path

from .columns import Columns
from .face import Face, Units
from .formats import coco
from .images import image_exists, image_size

_WITH_OWN_UNITS = ("pts", "yolo", "mat")


def units_of(path: Path, format: str, columns: Columns, header: object = None) -> Units | None:
    """Return the units that the user or the file states, or None if they are the format's default."""
    if format in _WITH_OWN_UNITS and columns != Columns():
        raise ValueError(
            f"{path} is in the format {format}, which fixes its fields and units: leave columns out"
        )
    first = columns.first
    if isinstance(header, coco.Header):
        if first is None and header.first_pixel is None:
            warnings.warn(
                f"{path} seems to be 300-VW's, whose own points count from 1, and it cannot be told whether "
                'these do. They are read as counting from 0; give columns="first=1" or "first=0" to say',
                stacklevel=1,
            )
        first = header.first_pixel if first is None else first
        if first is not None:
            header.note_first_pixel(first)
    return Units(format, first or 0, columns.in_fractions) if first or columns.in_fractions else None


def in_pixels(face: Face, units: Units | None) -> Face:
    """Convert a face from its file's units to pixels that count from 0."""
    if units is None or (units.in_fractions and not image_exists(face.image)):
        return face
    scale = image_size(face.image, face.size) if units.in_fractions else 1
    return replace(face.mapped(scale, -units.first), units=units)


def in_its_units(face: Face, format: str) -> Face:
    """Undo `in_pixels` if the face is being written in the format that it came from."""
    units = face.units
    if units is None or units.format != format:
        return face
    width, height = image_size(face.image, face.size) if units.in_fractions else (1, 1)
    return face.mapped((1 / width, 1 / height), (units.first / width, units.first / height))
