"""Reading the face boxes that a detector is run on. The photos need not have landmarks."""

import errno
import os
import sys
from dataclasses import replace
from pathlib import Path

from ..support.arguments import FilePath, shortened
from .annotations import read_file, read_folder
from .columns import Columns, ColumnsLike
from .face import NO_POINTS, Face
from .formats.folder import BOXES, BoxTable
from .images import image_exists, is_image
from .paths import FileFinder, files_under
from .table import MissingHeaderError


def faces_to_label(path: FilePath, images: FilePath | None = None, columns: ColumnsLike = None) -> list[Face]:
    """Read the faces that a detector is to be run on. Say on standard error if some photos are missing.

    ``path`` is anything that `read_annotations` takes, a table like ``boxes.csv``, a folder that holds such
    tables, or one image. A face with points and no box gets their tight box. If nothing has a box or points,
    each photo is listed as one face, with no box.
    """
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    records = _records(path, images, Columns.parse(columns))
    placed = [face for face in records if face.box is not None or face.labelled.any()]
    # `ignored` is also set on faces with no points. Leave out only those that their file marked as ignored.
    listed = [
        replace(face, box=face.any_box) for face in placed if not (face.ignored and face.labelled.any())
    ]
    if not placed:
        listed = list({face.image: Face(face.image, NO_POINTS, size=face.size) for face in records}.values())
    missing = {face.image for face in listed if not image_exists(face.image)}
    faces = [face for face in listed if face.image not in missing]
    if not faces:
        reason = f"; {shortened(min(missing))} is missing" if missing else ""
        raise ValueError(f"{path} has no photo to label{reason}")
    if missing:
        print(f"left out: {len(missing)} missing images (first: {shortened(min(missing))})", file=sys.stderr)
    return faces


def _records(path: Path, images: FilePath | None, columns: Columns) -> list[Face]:
    if path.is_dir():
        records = read_folder(path, images, columns).records
        files = files_under(path)
        boxed = {face.image for face in records}
        listed = (face for file in files if file.name.lower() == BOXES for face in _read_table(file, images))
        records += [face for face in listed if face.image not in boxed]
        return records or [Face(file, NO_POINTS) for file in files if is_image(file)]
    if is_image(path):
        return [Face(path, NO_POINTS)]
    try:
        return read_file(path, images, columns).records
    except MissingHeaderError:
        return _read_table(path, images)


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
