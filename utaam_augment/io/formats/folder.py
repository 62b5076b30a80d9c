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
# What a label file's name may add to its image's stem.
_PTS_ENDING = r"_\d{1,3}$"
_TEXT_ENDING = r"(?i)[-_.](ldmks|landmarks?|lmks?|pts|points|keypoints|kpts|\d{1,3})$"
_CORNERS = ("x_min", "y_min", "x_max", "y_max")
_FILE_COLUMNS = ("file", "image", "filename", "file_name")


class BoxTable(Table):
    """A table like ``boxes.csv``, whose rows each name a file and give the corners of a box."""

    def __init__(self, path: Path) -> None:
        wanted = f"the columns file, {', '.join(_CORNERS)}"
        super().__init__(path, lambda keys: len(_box_keys(keys)) == 5, wanted)
        self.file_key, *self._corner_keys = _box_keys(self.keys)

    def box(self, row: Row) -> np.ndarray | None:
        """Return a row's (4,) box, or None if it is blank."""
        corners = [row.number(key, math.nan) for key in self._corner_keys]
        try:
            return checked_box(corners)
        except ValueError as error:
            raise row.error(error) from None


def read(root: Path, image_root: Path | None) -> tuple[list[Face], list[Path], list[Path]]:
    """Return the faces under ``root``, the images with no ``.pts`` file, and the labels with no image.

    An image lies beside its labels, at the same relative path under ``image_root``, or directly in it.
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
        if place.is_file():  # It is a video, and each .pts file is named after a frame's number.
            for name in names:
                if name.lower().endswith(".pts") and name[:-4].isdecimal():
                    frame = embedded_name(place, int(name[:-4]))
                    faces.append(Face(frame, read_pts(folder / name), source=str(folder / name)))
            continue
        if place not in listings:
            photos = _image_names(place)
            listings[place] = _by_stem(photos)
            unlabelled += [place / name for name in photos]
        for name in names:
            if name.lower().endswith(".pts"):
                path = os.path.join(folder, name)
                image = _image_of(path, listings[place], _PTS_ENDING)
                if image is None:
                    orphans.append(Path(path))
                else:
                    faces.append(Face(place / image, read_pts(path), source=path))
    used = {face.image for face in faces}
    unlabelled = [path for path in unlabelled if path not in used]
    faces.sort(key=lambda face: face.source.split(os.sep))
    if faces:
        _add_boxes_from_above(faces, root)
        for own in tables:
            counted = {os.path.splitext(os.path.abspath(path))[0] for path in orphans}
            strays = _add_boxes(faces, BoxTable(own))
            absent = (name for name in strays if not os.path.exists(name))
            orphans += [Path(name) for name in absent if os.path.splitext(name)[0] not in counted]
    return faces, unlabelled, orphans


def point_files(
    root: Path, image_root: Path | None
) -> tuple[list[tuple[Path, Path]], list[Path], list[Path]]:
    """Pair the ``.txt`` files under ``root`` with the images that they are named after.

    An image lies beside its file, under ``image_root``, or in ``images`` beside the file's folder.
    Returns the (file, image) pairs, the images with no file, and the files with no image.
    """
    pairs = []
    photos = set()
    orphans = []
    for folder, names in walk(root):
        texts = [folder / name for name in names if name.lower().endswith(".txt")]
        if not texts:
            continue
        places = [folder, folder.parent / "images"]
        if image_root is not None:
            places = [image_root / folder.relative_to(root), image_root]
        for place in filter(Path.is_dir, places):
            images = _image_names(place)
            by_stem = _by_stem(images)
            found = {path: _image_of(str(path), by_stem, _TEXT_ENDING) for path in texts}
            if any(found.values()):
                pairs += [(path, place / image) for path, image in found.items() if image]
                orphans += [path for path, image in found.items() if not image]
                photos |= {place / name for name in images}
                break
    return pairs, sorted(photos - {image for _, image in pairs}), orphans


def pts_paths(image: Path, n_faces: int) -> list[Path]:
    """Name a photo's label files: ``name.pts``, or for several faces ``name_1.pts``, ``name_2.pts``, ..."""
    if n_faces == 1:
        return [image.with_suffix(".pts")]
    digits = len(str(n_faces))  # Leading zeros make the names sort in order.
    return [image.with_name(f"{image.stem}_{i + 1:0{digits}}.pts") for i in range(n_faces)]


def write_points(faces: Sequence[Face]) -> None:
    """Save the faces of one photo as ``.pts`` files beside it. Existing files are left as they are."""
    for face, path in zip(faces, pts_paths(faces[0].image, len(faces)), strict=True):
        if not path.exists():
            write_pts(path, face.coordinates("pts"))


def write_boxes(path: Path, faces: Iterable[Face]) -> None:
    """Save the boxes and flags that ``.pts`` files cannot hold. A photo's faces must be consecutive."""

    faces = iter(faces)
    first = list(itertools.islice(faces, 1))

    def rows() -> Iterator[list[str]]:
        yield [
            "file",
            *_CORNERS,
            "hidden",
            "synthetic",
            *(name for face in first for name in face.provenance()),
        ]
        for image, group in itertools.groupby(itertools.chain(first, faces), lambda face: face.image):
            photo = list(group)
            for face, file in zip(photo, pts_paths(image, len(photo)), strict=True):
                name = path_cell(relative_name(image if len(photo) == 1 else file, path.parent))
                box = [""] * 4 if face.box is None else map(format_number, face.box)
                marks = (f"{value:g}" for value in face.provenance().values())
                yield [name, *box, hidden_cell(face.visible), str(int(face.synthetic)), *marks]

    write_table(path, rows())


def _frames_beside(annot: Path) -> Path:
    """Find the frames that 300-VW's ``annot/`` labels: a folder of extracted images, or else the video."""
    beside = sorted(path for path in annot.parent.iterdir() if not is_hidden(path.name))
    for path in (annot.parent, *beside):
        if path.is_dir() and any(map(is_image, os.listdir(path))):
            return path
    return next((path for path in beside if path.suffix.lower() in VIDEO_SUFFIXES), annot)


def _image_names(folder: Path) -> list[str]:
    return sorted(name for name in os.listdir(folder) if is_image(name) and not is_hidden(name))


def _by_stem(names: Iterable[str]) -> dict[str, list[str]]:
    """Index file names by their caseless form, both with and without the suffix."""
    by_stem: dict[str, list[str]] = {}
    for name in names:
        for stem in (os.path.splitext(name)[0], name):
            by_stem.setdefault(caseless(stem), []).append(name)
    return by_stem


def _image_of(path: str, by_stem: dict[str, list[str]], ending: str) -> str | None:
    """Find the image that a label file is named after. The name may add the pattern ``ending``."""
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
    """Find the keys of the file column and the four corner columns. Missing ones are left out."""
    files = [key for key in _FILE_COLUMNS if key in keys][:1]
    spellings = ([key for key in (corner, corner.replace("_", "")) if key in keys] for corner in _CORNERS)
    return files + [found[0] for found in spellings if found]


def _add_boxes_from_above(faces: list[Face], root: Path) -> None:
    """Apply the box tables that datasets keep above their split folders. The nearest table wins."""
    for parent in reversed(Path(os.path.abspath(root)).parents[:_PARENTS_SEARCHED]):
        if os.path.isfile(parent / BOXES):
            try:
                _add_boxes(faces, BoxTable(parent / BOXES))
            except MissingHeaderError:
                # A table with other columns may be unrelated. It is an error only if it names our files.
                text = caseless(read_text(parent / BOXES))
                some_faces = faces[:: 1 + len(faces) // 20]
                files = (path for face in some_faces for path in (face.image, face.source))
                if any(caseless(os.path.basename(path)) in text for path in files):
                    raise


def _add_boxes(faces: list[Face], table: BoxTable) -> list[str]:
    """Update each face from the row that names its ``.pts`` file or image. Return the unmatched files."""
    named: dict[str, list[int]] = {}
    for index, face in enumerate(faces):
        beside_labels = os.path.join(os.path.dirname(face.source), face.image.name)
        for path in {face.source, str(face.image), beside_labels}:
            named.setdefault(caseless(os.path.abspath(path)), []).append(index)
    best: dict[int, float] = {}
    strays = []
    for row in table:
        name = os.path.abspath(os.path.join(table.path.parent, row.text(table.file_key).replace("\\", "/")))
        candidates = named.get(caseless(name))
        if not candidates:
            strays.append(name)
            continue
        box = table.box(row)
        # Where a photo has several faces or several rows, a box belongs to the face that it covers best.
        overlap, index = max((_overlap(box, faces[index].keypoints), index) for index in candidates)
        if (overlap > 0 or len(candidates) == 1) and overlap > best.get(index, -1):
            best[index] = overlap
            visible = row.visible(len(faces[index].keypoints))
            synthetic = row.flag("synthetic", False)
            faces[index] = replace(faces[index], box=box, visible=visible, synthetic=synthetic)
    return list(dict.fromkeys(strays))


def _overlap(box: np.ndarray | None, points: np.ndarray) -> float:
    """Return the intersection over union of a box and the points' tight box."""
    if box is None:
        return 0.0
    left, top, right, bottom = box.tolist()
    x_min, y_min, x_max, y_max = tight_box(as_points(points)).tolist()
    shared = max(min(right, x_max) - max(left, x_min), 0) * max(min(bottom, y_max) - max(top, y_min), 0)
    union = (right - left) * (bottom - top) + (x_max - x_min) * (y_max - y_min) - shared
    return shared / union if shared else 0.0
