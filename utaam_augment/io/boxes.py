"""The face boxes of photos that need not be labelled: what a detector is run on."""

import errno
import os
from dataclasses import replace
from pathlib import Path

from ..support.arguments import FilePath
from .annotations import read_file, read_folder
from .columns import Columns, ColumnsLike
from .face import NO_POINTS, Face
from .formats import folder
from .paths import FileFinder, files_under
from .table import MissingHeaderError


def read_boxes(path: FilePath, images: FilePath | None = None, columns: ColumnsLike = None) -> list[Face]:
    """Every face that has a box, or points to put one around, with or without its image.

    ``path`` is what ``read_annotations`` takes, or a table like ``boxes.csv``, or a folder that holds such
    tables and no ``.pts`` file.
    """
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if path.is_dir():
        records = read_folder(path, images, Columns.parse(columns)).records
        tables = [file for file in files_under(path) if file.name.lower() == folder.BOXES]
        boxed = {face.image for face in records}
        listed = (face for table in tables for face in _read_table(table, images))
        records += [face for face in listed if face.image not in boxed]
    else:
        try:
            records = read_file(path, images, Columns.parse(columns)).records
        except MissingHeaderError:
            records = _read_table(path, images)
    faces = [face for face in records if face.box is not None or face.labelled.any()]
    # A face that has points and is ignored was marked so by its file.
    return [replace(face, box=face.any_box) for face in faces if not (face.ignored and face.labelled.any())]


def _read_table(path: Path, images: FilePath | None) -> list[Face]:
    table, finder = folder._box_table(path), FileFinder()
    file, *corners = folder._box_keys(table.keys)
    root = path.parent if images is None else Path(images).expanduser().absolute()
    return [
        Face(finder.locate_image(root, name), NO_POINTS, folder._row_box(row, corners), source=row.source)
        for row in table
        if not (name := row.text(file)).lower().endswith(".pts")
    ]
