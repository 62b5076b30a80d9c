"""COCO keypoints JSON, as MMPose's face datasets use it."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...sample.keys import GEOMETRY
from ...support.arguments import shortened
from ..atomic import atomic_write
from ..face import (
    MODEL_LABELLED,
    NO_POINTS,
    Face,
    Field,
    checked_box,
    checked_points,
    relative_name,
    stated_size,
)
from ..images import image_size
from ..text import format_number, line_error, read_text

_PIXELS_PER_SCALE = 200
"""MMPose's 300-W and WFLW loaders crop by ``center`` and ``scale``, a box's side in this unit."""
# The keys of a face's points and box, in plain COCO and in COCO-WholeBody.
_PLAIN = ("keypoints", "bbox")
_WHOLE_BODY = ("face_kpts", "face_box")
_UPDATED_WITH_POINTS = ("center", "scale", "num_keypoints")
_SCORE = "score"
_BOOKKEEPING = ("id", "image_id", "category_id", "iscrowd", "area", "face_valid", _SCORE, MODEL_LABELLED)
_BODY = ("keypoints", "bbox", "segmentation", "foot", "lefthand", "righthand")
_HEAD_POINTS = 5
_FIRST_PIXEL = "first_pixel"
_HIDDEN, _VISIBLE = 1, 2


@dataclass
class Header:
    """The top-level entries of a COCO file, other than its images and annotations."""

    fields: dict[str, Any]
    marks_hidden: bool = True
    """False if every labelled point has the flag 1, in which case a 1 does not mean hidden."""
    first_pixel: int | None = 0
    """The coordinate of the first pixel, or None if the file may count from either 0 or 1."""

    def note_first_pixel(self, first: int) -> None:
        """Record the first pixel's coordinate under ``info``, unless a reader would assume it anyway."""
        info = self.fields.get("info")
        if first or self.first_pixel != 0:
            self.fields["info"] = (info if isinstance(info, dict) else {}) | {_FIRST_PIXEL: first}


@dataclass(slots=True)
class _Entry:
    """A face's JSON objects and its points' flags. ``keys`` are the JSON keys of its points and box."""

    image: dict[str, Any]
    annotation: dict[str, Any]
    flags: np.ndarray | None = None
    keys: tuple[str, str] = _PLAIN


def read(path: Path) -> tuple[list[Face], Header]:
    text = read_text(path)
    try:
        content = json.loads(text, object_hook=_pack_keypoints)
    except json.JSONDecodeError as error:
        raise line_error(path, error.lineno, f"bad JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: bad JSON: {error}") from None
    del text
    if not isinstance(content, dict) or not all(
        isinstance(content.get(key), list) for key in ("images", "annotations")
    ):
        raise ValueError(f"{path} is not a COCO file: it needs the lists 'images' and 'annotations'")
    photos: dict[Any, Face] = {}
    faces = []
    try:
        for index, image in enumerate(content.pop("images")):
            where = f"{path}, images[{index}]"
            if image["id"] in photos:
                raise ValueError(f"two images have the id {image['id']}")
            size = stated_size(image.get("width"), image.get("height"))
            name = Path(image["file_name"])
            photos[image["id"]] = Face(name, NO_POINTS, size=size, ignored=True, extra=_Entry(image, {}))
        for index, annotation in enumerate(content.pop("annotations")):
            where = f"{path}, annotations[{index}]"
            if annotation["image_id"] not in photos:
                raise ValueError(f"no image has the id {annotation['image_id']}")
            faces.append(_face(photos[annotation["image_id"]], annotation, where))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{where}: {shortened(problem)}") from None
    # In COCO 1 means hidden and 2 visible, but MMPose's 300-W and WFLW files give every point a 1.
    marks_hidden = any((face.extra.flags >= _VISIBLE).any() for face in faces)
    if marks_hidden:
        faces = [replace(face, visible=face.extra.flags >= _VISIBLE) for face in faces]
    header = Header(content, marks_hidden or not faces, _first_pixel(path, content, faces))
    used = {face.extra.annotation["image_id"] for face in faces}
    return faces + [photo for key, photo in photos.items() if key not in used], header


def _first_pixel(path: Path, content: dict[str, Any], faces: list[Face]) -> int | None:
    """Find the coordinate of the file's first pixel, or return None if it is in doubt.

    MMPose's converter for 300-VW copies the numbers of the ``.pts`` files, which count from 1.
    """
    info = content.get("info")
    if isinstance(info, dict) and info.get(_FIRST_PIXEL) in (0, 1):
        return int(info[_FIRST_PIXEL])

    def is_converted(face: Face) -> bool:
        is_frame = re.search(r"\d{3}[/\\]imgs[/\\]\d{6}\.png$", str(face.image))
        return bool(is_frame and face.box is None and "center" in face.extra.annotation)

    if faces and all(map(is_converted, faces)):
        return 1
    names = path.name, path.parent.name, *(str(face.image) for face in faces[:1])
    return None if any(re.search(r"300[-_ ]?vw", name, re.IGNORECASE) for name in names) else 0


def write(path: Path, faces: Iterable[Face], header: object = None) -> None:
    """Write a COCO file. Images and annotations keep the ids they were read with, if still unique."""
    header = header if isinstance(header, Header) else Header({})
    image_ids: dict[str, Any] = {}
    new_image_id, new_annotation_id = _Ids(), _Ids()
    n_points = 0
    comma = ""
    with atomic_write(path) as file, tempfile.TemporaryFile(dir=path.parent) as images:
        file.write(b'{"annotations": [')
        for face in faces:
            entry = face.extra if isinstance(face.extra, _Entry) else _Entry({}, {})
            name = relative_name(face.image, path.parent)
            if name not in image_ids:
                images.write(b",\n" if image_ids else b"\n")
                image_ids[name] = new_image_id(entry.image.get("id"))
                width, height = face.size or image_size(face.image)
                known = {"id": image_ids[name], "file_name": name, "width": width, "height": height}
                images.write(_dump(entry.image | known).encode())
            if entry.annotation or not face.bare:
                ids = {"id": new_annotation_id(entry.annotation.get("id")), "image_id": image_ids[name]}
                file.write(f"{comma}\n{_dump(_annotation(face, entry, header) | ids)}".encode())
                n_points = max(n_points, len(face.keypoints))
                comma = ","
        file.write(b'\n],\n"images": [')
        images.seek(0)
        shutil.copyfileobj(images, file)
        names = [f"kpt-{index}" for index in range(n_points)]
        category = {"id": 1, "name": "face", "supercategory": "person", "keypoints": names, "skeleton": []}
        rest = {"info": {}, "categories": [category]} | header.fields
        file.write(f"\n],\n{_dump(rest)[1:]}\n".encode())


class _Ids:
    """A source of unique ids. A call returns the wanted id if it is free, else the lowest free number."""

    def __init__(self) -> None:
        self._lowest = 1  # Every number from 1 up to this one is taken, without being stored.
        self._taken: set[Any] = set()

    def __call__(self, wanted: Any) -> Any:
        if wanted is None or wanted in self._taken or (isinstance(wanted, int) and 0 < wanted < self._lowest):
            wanted = self._lowest
        self._taken.add(wanted)
        while self._lowest in self._taken:
            self._taken.remove(self._lowest)
            self._lowest += 1
        return wanted


def _dump(value: Any) -> str:
    return json.dumps(value, default=np.ndarray.tolist)


def _pack_keypoints(entry: dict[str, Any]) -> dict[str, Any]:
    """Turn lists of points into arrays while parsing. Python floats would take four times the memory."""
    for key in _PLAIN[0], _WHOLE_BODY[0]:
        values = entry.get(key)
        if "image_id" in entry and isinstance(values, list) and set(map(type, values)) <= {int, float}:
            entry[key] = np.array(values)
    return entry


def _face(photo: Face, annotation: dict[str, Any], where: str) -> Face:
    keys = _WHOLE_BODY if _WHOLE_BODY[0] in annotation else _PLAIN
    points_key, box_key = keys
    values = annotation.pop(points_key, None)
    values = np.array([] if values is None else values, np.float64)
    if values.size % 3 or not np.isin(values.ravel()[2::3], (0, 1, 2, 3)).all():
        raise ValueError("keypoints must be x, y, v for each point, with v = 0, 1 or 2")
    triples = values.reshape(-1, 3)
    points = checked_points(np.where(triples[:, 2:] > 0, triples[:, :2], np.nan))
    box = None
    if annotation.get(box_key):
        x, y, width, height = map(float, annotation[box_key])
        box = checked_box([x, y, x + width, y + height])
    if isinstance(annotation.get("id"), list | dict):
        raise ValueError("an id must be a number or a string")
    return replace(
        photo,
        keypoints=points,
        box=box,
        synthetic=bool(annotation.pop("synthetic", False)),
        ignored=bool(float(annotation.get("iscrowd") or 0)) or not annotation.get("face_valid", True),
        source=where,
        extra=_Entry(photo.extra.image, annotation, triples[:, 2].astype(np.uint8), keys),
        placeholders=None if triples[:, 2].all() else ("coco", checked_points(triples[:, :2])),
    )


def fields(face: Face, header: object = None) -> dict[str, Field]:
    """Return the annotation's other values. In COCO-WholeBody, a turn leaves all but the head in place."""
    if not isinstance(face.extra, _Entry):
        return {}
    ours = *face.extra.keys, *_UPDATED_WITH_POINTS, *_BOOKKEEPING
    found = {name: Field(value) for name, value in face.extra.annotation.items() if name not in ours}
    if face.extra.keys == _PLAIN:
        return found
    found = {name: field for name, field in found.items() if not name.startswith(_BODY)}
    return found | {"the body's nose, eyes and ears": Field(None, GEOMETRY)}


def _flags(face: Face, entry: _Entry, header: Header) -> np.ndarray:
    """Return the (N,) visibility flags to write."""
    given = entry.flags if entry.flags is not None and len(entry.flags) == len(face.keypoints) else None
    if not header.marks_hidden:
        flags = np.ones(len(face.keypoints), int)
    elif face.visible is not None:
        flags = np.where(face.visible, _VISIBLE, _HIDDEN)
    else:
        flags = np.full(len(face.keypoints), _VISIBLE) if given is None else np.maximum(given, _HIDDEN)
    if given is None or face.read_as is None:
        return np.where(face.labelled, flags, 0)
    # A point that was read as a placeholder keeps the flag that its file gave it.
    unlabelled_flags = np.where(np.isnan(face.read_as[:, 0]), given, 0)
    return np.where(face.labelled, flags, unlabelled_flags)


def _annotation(face: Face, entry: _Entry, header: Header) -> dict[str, Any]:
    """Build a face's annotation object. The caller fills in its ids."""
    entries = dict(entry.annotation)
    points_key, box_key = entry.keys
    left, top, right, bottom = _numbers(face.any_box)
    width, height = round(right - left, 9), round(bottom - top, 9)
    from_box: dict[str, Any] = {box_key: [left, top, width, height]}
    if entry.keys == _PLAIN:
        from_box["area"] = round(width * height, 3)
        entries["num_keypoints"] = int(face.labelled.sum())
    if entry.flags is None:
        centre = [round((left + right) / 2, 3), round((top + bottom) / 2, 3)]
        entries |= from_box | {"center": centre, "scale": round(max(width, height) / _PIXELS_PER_SCALE, 6)}
    elif face.moved:
        entries = {name: value for name, value in entries.items() if name not in face.stale} | from_box
        entries |= _moved_crop(entries, face) if entry.keys == _PLAIN else _unlabelled_head(entries)
    elif face.box is not None:
        x, y, width, height = map(float, entries.get(box_key) or [0] * 4)
        if not np.array_equal(np.array([x, y, x + width, y + height], np.float32), face.box):
            entries = {name: value for name, value in entries.items() if name not in face.stale} | from_box
    rows = zip(np.nan_to_num(face.coordinates("coco")), _flags(face, entry, header).tolist(), strict=True)
    entries[points_key] = [value for point, flag in rows for value in (*_numbers(point), flag)]
    if face.synthetic:
        entries["synthetic"] = True
    entries |= face.provenance(_SCORE)
    crowd = face.ignored and entries.get("face_valid", True)
    return {"id": None, "image_id": None, "category_id": 1, "iscrowd": int(crowd)} | entries


def _moved_crop(entries: dict[str, Any], face: Face) -> dict[str, Any]:
    """Return MMPose's ``center`` and ``scale``, updated to follow the moved points."""
    shift, factor = face.crop_change
    moved = {}
    if entries.get("center"):
        moved["center"] = np.round(entries["center"] + shift, 3).tolist()
    if entries.get("scale"):
        moved["scale"] = np.round(np.multiply(entries["scale"], factor), 6).tolist()
    return moved


def _unlabelled_head(entries: dict[str, Any]) -> dict[str, Any]:
    """Mark the nose, eyes and ears among a whole body's ``keypoints`` as unlabelled, since they moved."""
    body = np.array(entries.get("keypoints", []))
    body[: 3 * _HEAD_POINTS] = 0
    return {"keypoints": body, "num_keypoints": int(np.count_nonzero(body[2::3]))}


def _numbers(values: np.ndarray) -> list[float]:
    return [float(format_number(value)) for value in values]
