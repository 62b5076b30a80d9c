"""Reading the face boxes that a detector is run on. The photos need not have landmarks."""

import errno
import os
from dataclasses import replace
from pathlib import Path

from ..support.arguments import FilePath
from .annotations import read_file, read_folder
from .columns import Columns, ColumnsLike
from .face import NO_POINTS, Face
from .formats.folder import BOXES, BoxTable
from .paths import FileFinder, files_under
from .table import MissingHeaderError


def read_boxes(path: FilePath, images: FilePath | None = None, columns: ColumnsLike = None) -> list[Face]:
    """Read every face that has a box or labelled points, whether or not its image exists.

    ``path`` is anything that `read_annotations` takes, a table like ``boxes.csv``, or a folder that holds
    such tables and no ``.pts`` file. A face with no box gets the tight box of its points.
    """
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if path.is_dir():
        records = read_folder(path, images, Columns.parse(columns)).records
        tables = [file for file in files_under(path) if file.name.lower() == BOXES]
        boxed = {face.image for face in records}
        listed = (face for table in tables for face in _read_table(table, images))
        records += [face for face in listed if face.image not in boxed]
    else:
        try:
            records = read_file(path, images, Columns.parse(columns)).records
        except MissingHeaderError:
            records = _read_table(path, images)
    faces = [face for face in records if face.box is not None or face.labelled.any()]
    # `ignored` is also set on faces with no points. Leave out only those that their file marked as ignored.
    return [replace(face, box=face.any_box) for face in faces if not (face.ignored and face.labelled.any())]


def _read_table(path: Path, images: FilePath | None) -> list[Face]:
    """Read the rows of a box table that name an image rather than a ``.pts`` file."""
    table = BoxTable(path)
    finder = FileFinder()
    root = path.parent if images is None else Path(images).expanduser().absolute()
    faces = []
    for row in table:
        name = row.text(table.file_key)
        if not name.lower().endswith(".pts"):
            faces.append(Face(finder.locate_image(root, name), NO_POINTS, table.box(row), source=row.source))
    return faces
