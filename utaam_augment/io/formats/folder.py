"""A folder of images beside ``.pts`` files, with an optional ``boxes.csv``."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...geometry.boxes import tight_box
from ...sample.keypoints import as_points
from ..embedded import VIDEO_SUFFIXES, embedded_name
from ..face import Face, checked_box, relative_name
from ..images import is_image
from ..paths import caseless, is_hidden, walk
from ..table import MissingHeaderError, Row, Table, hidden_cell, path_cell, write_table
from ..text import format_number, read_text
from .pts import read_pts, write_pts

BOXES = "boxes.csv"

_PARENTS_SEARCHED = 3
_TEXT_SUFFIX = ".txt"
_TEXT_ENDING = r"(?i)[-_.](ldmks|landmarks?|lmks?|pts|points|keypoints|kpts|\d{1,3})$"
_CORNERS = ("x_min", "y_min", "x_max", "y_max")
_FILE_COLUMNS = ("file", "image", "filename", "file_name")


def read(root: Path, image_root: Path | None = None) -> tuple[list[Face], list[Path], list[Path]]:
    """The faces under ``root``, the images with no ``.pts`` file, and the labels with no image.

    Each image lies beside its labels, or at the same place under ``image_root``, or directly in it.
    """
    faces: list[Face] = []
    unlabelled: list[Path] = []
    orphans: list[Path] = []
    tables = []
    listings: dict[Path, dict[str, list[str]]] = {}
    for folder, names in walk(root):
        tables += [folder / name for name in names if name.lower() == BOXES]
        place = folder if image_root is None else image_root / folder.relative_to(root)
        if image_root is not None and not place.is_dir():
            place = image_root
        if image_root is None and folder.name.lower() == "annot" and not any(map(is_image, names)):
            place = _frames_beside(folder)
        if place.is_file():
            numbered = (name for name in names if name.lower().endswith(".pts") and name[:-4].isdecimal())
            faces += [
                Face(embedded_name(place, int(n[:-4])), read_pts(folder / n), source=str(folder / n))
                for n in numbered
            ]
            continue
        if place not in listings:
            photos = sorted(name for name in os.listdir(place) if is_image(name) and not is_hidden(name))
            listings[place] = _by_stem(photos)
            unlabelled += [place / name for name in photos]
        for name in names:
            if name.lower().endswith(".pts"):
                path = os.path.join(folder, name)
                if (image := _image_of(path, listings[place])) is None:
                    orphans.append(Path(path))
                else:
                    faces.append(Face(place / image, read_pts(path), source=path))
    used = {face.image for face in faces}
    unlabelled = [path for path in unlabelled if path not in used]
    faces.sort(key=lambda face: face.source.split(os.sep))
    if faces:
        # Datasets keep one table above their split folders. A nearer table is read later, and wins.
        for parent in reversed(Path(os.path.abspath(root)).parents[:_PARENTS_SEARCHED]):
            if os.path.isfile(parent / BOXES):
                try:
                    _add_boxes(faces, _box_table(parent / BOXES))
                except MissingHeaderError:
                    # Outside the folder that was asked for, a table of other columns may be anybody's.
                    if _names_any(parent / BOXES, faces):
                        raise
        for own in tables:
            counted = {os.path.splitext(os.path.abspath(path))[0] for path in orphans}
            strays = _add_boxes(faces, _box_table(own))
            absent = (name for name in strays if not os.path.exists(name))
            orphans += [Path(name) for name in absent if os.path.splitext(name)[0] not in counted]
    return faces, unlabelled, orphans


def point_files(
    root: Path, image_root: Path | None
) -> tuple[list[tuple[Path, Path]], list[Path], list[Path]]:
    """Each text file under ``root`` that is named after an image, with that image; then as in `read`.

    The image lies beside the file, under ``image_root``, or in ``images`` beside the file's folder.
    """
    pairs, photos, orphans = [], set(), []
    for folder, names in walk(root):
        texts = [name for name in names if name.lower().endswith(_TEXT_SUFFIX)]
        places = [folder, folder.parent / "images"]
        if image_root is not None:
            places = [image_root / folder.relative_to(root), image_root]
        for place in filter(Path.is_dir, places if texts else ()):
            images = [name for name in os.listdir(place) if is_image(name) and not is_hidden(name)]
            by_stem = _by_stem(sorted(images))
            found = {folder / name: _image_of(str(folder / name), by_stem, _TEXT_ENDING) for name in texts}
            if any(found.values()):
                pairs += [(path, place / image) for path, image in found.items() if image]
                orphans += [path for path, image in found.items() if not image]
                photos |= {place / name for name in images}
                break
    return pairs, sorted(photos - {image for _, image in pairs}), orphans


def pts_paths(image: Path, n_faces: int) -> list[Path]:
    """``name.pts`` for a photo's only face, else ``name_1.pts``, ``name_2.pts``, ..., which sort in order."""
    if n_faces == 1:
        return [image.with_suffix(".pts")]
    digits = len(str(n_faces))
    return [image.with_name(f"{image.stem}_{i + 1:0{digits}}.pts") for i in range(n_faces)]


def write_points(faces: Sequence[Face]) -> None:
    """Save the faces of one photo beside it. Files that are there already are left as they are."""
    for face, path in zip(faces, pts_paths(faces[0].image, len(faces)), strict=True):
        if not path.exists():
            write_pts(path, face.coordinates("pts"))


def write_boxes(path: Path, faces: Iterable[Face]) -> None:
    """Save what ``.pts`` files cannot hold. The faces of one photo must come together."""

    def rows() -> Iterator[list[str]]:
        yield ["file", *_CORNERS, "hidden", "synthetic"]
        for image, group in itertools.groupby(faces, lambda face: face.image):
            photo = list(group)
            for face, file in zip(photo, pts_paths(image, len(photo)), strict=True):
                name = path_cell(relative_name(image if len(photo) == 1 else file, path.parent))
                box = [""] * 4 if face.box is None else map(format_number, face.box)
                yield [name, *box, hidden_cell(face.visible), str(int(face.synthetic))]

    write_table(path, rows())


def _frames_beside(annot: Path) -> Path:
    """For 300-VW's ``annot/``: the folder that its frames were extracted to, or else the video."""
    beside = sorted(path for path in annot.parent.iterdir() if not is_hidden(path.name))
    folders = [
        path for path in (annot.parent, *beside) if path.is_dir() and any(map(is_image, os.listdir(path)))
    ]
    return next(iter(folders or [path for path in beside if path.suffix.lower() in VIDEO_SUFFIXES]), annot)


def _by_stem(names: Iterable[str]) -> dict[str, list[str]]:
    by_stem: dict[str, list[str]] = {}
    for name in names:
        for stem in (os.path.splitext(name)[0], name):
            by_stem.setdefault(caseless(stem), []).append(name)
    return by_stem


def _names_any(table: Path, faces: Sequence[Face]) -> bool:
    text = caseless(read_text(table))
    files = (path for face in faces[:: 1 + len(faces) // 20] for path in (face.image, face.source))
    return any(caseless(os.path.basename(path)) in text for path in files)


def _image_of(path: str, by_stem: dict[str, list[str]], ending: str = r"_\d{1,3}$") -> str | None:
    """The image that a label file is named after, perhaps with such an ``ending`` added."""
    own, suffix = os.path.splitext(os.path.basename(path))
    for stem in (own, re.sub(ending, "", own)):
        names = by_stem.get(caseless(stem), [])
        names = [name for name in names if name.startswith(stem)] or names
        if len(names) > 1:
            raise ValueError(
                f"{path} could label {names[0]} or {names[1]}: move one away, or name it {names[0]}{suffix}"
            )
        if names:
            return names[0]
    return None


def _box_keys(keys: Sequence[str]) -> list[str]:
    """The file's and the corners' columns among ``keys``; fewer than five if some are missing."""
    files = [key for key in _FILE_COLUMNS if key in keys][:1]
    spellings = ([key for key in (corner, corner.replace("_", "")) if key in keys] for corner in _CORNERS)
    return files + [found[0] for found in spellings if found]


def _box_table(path: Path) -> Table:
    return Table(path, lambda keys: len(_box_keys(keys)) == 5, f"the columns file, {', '.join(_CORNERS)}")


def _add_boxes(faces: list[Face], table: Table) -> list[str]:
    """Give each face its row, which names its ``.pts`` file or its image. Returns the other rows' files."""
    file, *corners = _box_keys(table.keys)
    named: dict[str, list[int]] = {}
    for index, face in enumerate(faces):
        for path in {
            face.source,
            str(face.image),
            os.path.join(os.path.dirname(face.source), face.image.name),
        }:
            named.setdefault(caseless(os.path.abspath(path)), []).append(index)
    best: dict[int, float] = {}
    strays = []
    for row in table:
        name = os.path.abspath(os.path.join(table.path.parent, row.text(file).replace("\\", "/")))
        if not (candidates := named.get(caseless(name))):
            strays.append(name)
            continue
        box = _row_box(row, corners)
        # Where a photo has several faces or several rows, a box belongs to the face that it covers best.
        overlap, index = max((_overlap(box, faces[index].keypoints), index) for index in candidates)
        if (overlap > 0 or len(candidates) == 1) and overlap > best.get(index, -1):
            best[index], face = overlap, faces[index]
            visible, synthetic = row.visible(len(face.keypoints)), row.flag("synthetic", False)
            faces[index] = replace(face, box=box, visible=visible, synthetic=synthetic)
    return list(dict.fromkeys(strays))


def _row_box(row: Row, corners: Sequence[str]) -> np.ndarray | None:
    numbers = [row.number(key, math.nan) for key in corners]
    try:
        return checked_box(numbers)
    except ValueError as error:
        raise row.error(error) from None


def _overlap(box: np.ndarray | None, points: np.ndarray) -> float:
    """Intersection over union with the points' tight box."""
    if box is None:
        return 0.0
    (a, b, c, d), (e, f, g, h) = box.tolist(), tight_box(as_points(points)).tolist()
    shared = max(min(c, g) - max(a, e), 0) * max(min(d, h) - max(b, f), 0)
    return shared and shared / ((c - a) * (d - b) + (g - e) * (h - f) - shared)
