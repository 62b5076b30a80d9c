"""A CSV table with one face per row: the image's name, and an x and a y column for each point."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...sample.keypoints import updated_flags
from ...sample.keys import NOTHING, PER_POINT
from ...sample.sequences import spaced_indices
from ..columns import CORNERS, IMAGE, SKIP, Columns
from ..face import (
    CONFIDENCE,
    MODEL_LABELLED,
    Face,
    Field,
    checked_box,
    checked_points,
    relative_name,
    stated_size,
)
from ..guard import MOST_RECORDS, guess_fields
from ..table import Row, Table, column_keys, hidden_cell, path_cell, write_table
from ..text import format_number, is_number, line_error, parse_number
from .records import check_guess, read_flags

_IMAGE_COLUMNS = (
    *("image", "file", "filename", "file_name", "image_name", "imagename", "image_path", "image_file"),
    *("path", "file_path", "filepath", "img", "img_name", "img_path", "photo", "image_id", "name"),
)
_SIZE_COLUMNS = (("image_width", "image_height"), ("img_width", "img_height"))
_CENTRE_X_COLUMNS = ("center_x", "center_w", "centre_x", "centre_w")
_CENTRE_Y_COLUMNS = ("center_y", "center_h", "centre_y", "centre_h")
_CROP_COLUMNS = ("scale", *_CENTRE_X_COLUMNS, *_CENTRE_Y_COLUMNS)
# Each way to name a box's columns, and whether the last two are its size rather than its far corner.
_BOX_COLUMNS = [
    (tuple(prefix + key for key in keys.split()), sized)
    for prefix in ("", "box_", "bbox_", "face_", "rect_")
    for keys, sized in [
        ("x_min y_min x_max y_max", False),
        ("xmin ymin xmax ymax", False),
        ("left top right bottom", False),
        ("left top width height", True),
        ("x y width height", True),
        ("x y w h", True),
        *([("x_1 y_1 x_2 y_2", False)] if prefix in ("box_", "bbox_", "rect_") else []),
    ]
]


class Header:
    """The layout of a table: the keys of the columns that hold the image, points, flags, box and size."""

    def __init__(self, titles: Sequence[str], separator: str = ",") -> None:
        self.titles = list(titles)
        self.separator = separator
        self.decimal_mark = "."
        self.has_cocos_flags = False
        self.keys = column_keys(titles)
        self.present = present = set(self.keys)
        self.image = next((key for key in _IMAGE_COLUMNS if key in present), "image")
        self.size = next((keys for keys in _SIZE_COLUMNS if present.issuperset(keys)), ())
        boxes = (box for box in _BOX_COLUMNS if present.issuperset(box[0]))
        self.box, self.sized_box = next(boxes, ((), False))
        xs = self._x_keys()
        self.points = [(key, _twin(key, "y")) for key in xs]
        if numbered_pairs := _numbered_pairs(self.keys):
            self.points = numbered_pairs
            self.image = self.image if self.image in present else self.keys[0]
        flag_columns = ([_twin(key, word) for key in xs] for word in ("v", "vis", "visible", "visibility"))
        self.flags = next((keys for keys in flag_columns if len(present & {*keys}) > len(keys) / 2), [])
        self.own = {self.image, *self.size, *self.box, *itertools.chain(*self.points), "hidden", "synthetic"}
        self.others = self._other_columns()

    def _x_keys(self) -> list[str]:
        """Find the columns of the points' x coordinates, in the points' order."""
        xs = [key for key in self.keys if "x" in key.split("_") and key not in self.box]
        numbered = {key: int(found[-1][:9]) for key in xs if (found := re.findall(r"\d+", key))}
        if len(set(map(_series, numbered))) == 1 and len(numbered) > len(xs) / 2:
            # One numbered series: its numbers give the order, and a center_x beside it is not a landmark.
            return sorted(numbered, key=numbered.__getitem__)
        return [key for key in xs if _twin(key, "y") in self.present]

    def _other_columns(self) -> dict[int, str | None]:
        """Map the index of each of the user's own columns to its role, or to None if that is unknown."""
        understood = {*self.own, *self.flags, *_CROP_COLUMNS}
        series = {index: _series(key) for index, key in enumerate(self.keys) if key not in understood}
        lengths = Counter(series.values())
        roles = {}
        for index, name in series.items():
            is_row_counter = index == 0 and name in ("", "unnamed_")
            is_per_point = lengths[name] == len(self.points) > 1
            is_ours = name in (MODEL_LABELLED, CONFIDENCE)
            roles[index] = NOTHING if is_row_counter or is_ours else PER_POINT if is_per_point else None
        return roles


@dataclass(frozen=True, slots=True)
class _Cells:
    """The row's other cells, by column index, and its points' flags."""

    cells: dict[int, str]
    flags: np.ndarray


def read(
    path: Path, columns: Columns, image_of: Callable[[Row, str], Path] = lambda row, key: Path(row.text(key))
) -> tuple[list[Face], Header]:
    """Read a table's faces. ``image_of(row, key)`` gives a row's image from the image column's key."""

    def is_header(keys: list[str]) -> bool:
        header = Header(keys)
        return header.image in keys and len(header.points) > 1

    table = Table(
        path,
        is_header,
        "an image column and x and y columns, such as image, x0, y0, x1, y1; "
        "columns= or --columns can state them",
    )
    header = Header(table.titles, table.separator)
    xs, ys = zip(*header.points, strict=True)
    # Each x column needs its y, and any further column in the series of the y's needs its x.
    y_series = set(map(_series, ys))
    needed = [*ys, *(_twin(key, "x", of="y") for key in {*table.keys} - {*ys} if _series(key) in y_series)]
    if lacking := [key for key in needed if key not in table.columns]:
        raise line_error(path, table.header_line, f"the column {min(lacking)} is missing")
    width = 1 + max(table.columns[key] for key in xs + ys)
    faces = [_face(row, image_of(row, header.image), header, width) for row in table]
    header.decimal_mark = table.decimal_mark
    _check_points(path, faces, header, columns)
    if header.flags:
        faces, header.has_cocos_flags = read_flags(faces)
    return faces, header


def _check_points(path: Path, faces: list[Face], header: Header, columns: Columns) -> None:
    """Refuse a table in which some columns that are titled like points hold something else."""
    if not faces:
        return
    some = [faces[index].keypoints.ravel() for index in spaced_indices(len(faces), MOST_RECORDS)]
    guess = guess_fields(np.array(some))
    box = ("left", "top", "width", "height") if header.sized_box else CORNERS
    named = dict(zip(itertools.chain(*header.points), guess.fields, strict=True))
    named |= dict.fromkeys(header.flags, "v") | {header.image: IMAGE}
    named |= dict(zip(header.box, [SKIP] * 4 if "left" in guess.fields else box, strict=False))
    # In the suggested columns=, a short key such as "x" or "v" would be mistaken for a point's field.
    fields = [named.get(key) or (key if len(key) > 3 else SKIP) for key in header.keys]
    if "v" in guess.fields and not header.flags:
        guess.findings.append("flags")
    check_guess(path, guess, fields, columns)


def write(path: Path, faces: Iterable[Face], header: object = None) -> None:
    """Write a table. Given the ``header`` of a file that was read, write exactly that file's columns."""
    faces = (face for face in faces if not face.ignored or isinstance(face.extra, _Cells))
    first = list(itertools.islice(faces, 1))
    if not isinstance(header, Header):
        points = [f"{axis}{index}" for face in first for index in range(len(face.keypoints)) for axis in "xy"]
        marks = ["hidden", "synthetic", *(name for face in first for name in face.provenance())]
        header = Header(["image", *points, *_BOX_COLUMNS[0][0], *_SIZE_COLUMNS[0], *marks])
    rows = (_cells(face, header, path.parent) for face in itertools.chain(first, faces))
    write_table(path, itertools.chain([header.titles], rows), header.separator)


def fields(face: Face, header: Header) -> dict[str, Field]:
    cells = face.extra.cells if isinstance(face.extra, _Cells) else {}
    return {header.titles[i]: Field(cells[i], role) for i, role in header.others.items() if i in cells}


def _moved_crop(face: Face, header: Header, others: dict[int, str]) -> dict[str, str]:
    """Return the cells of HRNet's centre and scale, updated to follow the moved points."""
    shift, factor = face.crop_change
    moved = {}
    for index, cell in others.items():
        key = header.keys[index]
        if key in _CROP_COLUMNS and is_number(cell):
            value = parse_number(cell)
            axis = 0 if key in _CENTRE_X_COLUMNS else 1
            moved[key] = format_number(value * factor if key == "scale" else value + shift[axis])
    return moved


def _numbered_pairs(keys: Sequence[str]) -> list[tuple[str, str]]:
    """Pair columns titled 0, 1, 2, ... as (x, y), if they follow a column of names as pandas writes them."""
    numbers = [key for key in keys if key.isdecimal()]
    counted = any(numbers == [str(k) for k in range(first, first + len(numbers))] for first in (0, 1))
    usable = (
        counted
        and len(numbers) >= 6
        and len(numbers) % 2 == 0
        and keys[0] in ("", "unnamed_0", *_IMAGE_COLUMNS)
    )
    return list(zip(numbers[::2], numbers[1::2], strict=True)) if usable else []


def _series(key: str) -> str:
    """Strip the numbers from a key, so that ``x_1`` and ``x_2`` compare equal."""
    return re.sub(r"\d+", "", key)


def _twin(key: str, word: str, of: str = "x") -> str:
    """Replace the word ``of`` in a key by ``word``: the "y" twin of ``nose_x`` is ``nose_y``."""
    return "_".join(word if part == of else part for part in key.split("_"))


def _face(row: Row, image: Path, header: Header, width: int) -> Face:
    if len(row.cells) < width:
        raise row.error(f"only {len(row.cells)} cells under {len(header.keys)} columns")
    points = np.array([[row.number(key, math.nan) for key in pair] for pair in header.points])
    visible = row.visible(len(points))
    flags = np.array(
        [row.number(key, math.nan) if key in header.present else math.nan for key in header.flags]
    )
    corners = [row.number(key, math.nan) for key in header.box]
    if header.sized_box:
        corners[2:] = corners[0] + corners[2], corners[1] + corners[3]
    size = stated_size(*(row.number(key, 0) for key in header.size)) if header.size else None
    others = {i: cell for i, cell in enumerate(row.cells) if cell and header.keys[i] not in header.own}
    synthetic = row.flag("synthetic", False)
    try:
        points = checked_points(points)
        box = checked_box(corners) if corners else None
    except ValueError as error:
        raise row.error(error) from None
    return Face(image, points, box, visible, size, synthetic, source=row.source, extra=_Cells(others, flags))


def _cells(face: Face, header: Header, folder: Path) -> list[str]:
    numbers = dict(zip(itertools.chain(*header.points), face.coordinates("csv").ravel(), strict=True))
    cells = {key: format_number(value) for key, value in numbers.items() if not math.isnan(value)}
    if face.box is not None:
        corners = [format_number(value) for value in face.box]
        if header.sized_box:
            corners[2:] = (f"{float(corners[i + 2]) - float(corners[i]):.12g}" for i in (0, 1))
        cells |= zip(header.box, corners, strict=False)
    others = face.extra.cells if isinstance(face.extra, _Cells) else {}
    if face.moved:
        cells |= _moved_crop(face, header, others)
        cells |= {
            key: "" for key, title in zip(header.keys, header.titles, strict=True) if title in face.stale
        }
    cells = {key: text.replace(".", header.decimal_mark) for key, text in cells.items()}
    cells |= zip(header.size, map(str, face.size or ()), strict=False)
    if face.visible is not None and header.flags:
        old = face.extra.flags if isinstance(face.extra, _Cells) else np.ones(len(header.flags))
        new = updated_flags(old, face.visible, header.has_cocos_flags)
        cells |= {
            key: f"{flag:g}" for key, flag, was in zip(header.flags, new, old, strict=True) if flag != was
        }
    cells[header.image] = path_cell(relative_name(face.image, folder))
    cells |= {"hidden": hidden_cell(face.visible), "synthetic": str(int(face.synthetic))}
    cells |= {name: f"{value:g}" for name, value in face.provenance().items()}
    return [cells.get(key, others.get(index, "")) for index, key in enumerate(header.keys)]
