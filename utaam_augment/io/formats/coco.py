"""COCO keypoints JSON, as MMPose's face datasets use it."""

import json
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...sample import tight_box
from ..atomic import atomic_write
from ..face import NO_POINTS, Face, checked_box, checked_points, relative_name, stated_size
from ..images import image_size
from ..text import check_file_size, format_number, line_error

_PIXELS_PER_SCALE = 200
"""MMPose's 300-W and WFLW loaders crop by ``center`` and ``scale``, a box's side in this unit."""


@dataclass
class Header:
    """Everything at the top level but the images and annotations."""

    fields: dict[str, Any]


@dataclass(slots=True)
class _Entry:
    """A face's image and annotation objects, and the tight box that its points had when it was read."""

    image: dict[str, Any]
    annotation: dict[str, Any]
    extent: np.ndarray | None = None
    flags: np.ndarray | None = None


def read(path: Path) -> tuple[list[Face], Header]:
    check_file_size(path)
    try:
        content = json.loads(path.read_bytes(), object_hook=_pack_keypoints)
    except json.JSONDecodeError as error:
        raise line_error(path, error.lineno, f"bad JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: bad JSON: {error}") from None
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
        raise ValueError(f"{where}: {problem}") from None
    # In COCO 1 means hidden and 2 visible, but MMPose's 300-W and WFLW files give every point a 1.
    if any((face.extra.flags >= 2).any() for face in faces):
        faces = [replace(face, visible=face.extra.flags >= 2) for face in faces]
    used = {face.extra.annotation["image_id"] for face in faces}
    return faces + [photo for key, photo in photos.items() if key not in used], Header(content)


def write(path: Path, faces: Iterable[Face], header: object = None) -> None:
    """Ids that were read are kept where they are still unique."""
    image_ids: dict[str, Any] = {}
    new_image_id, new_annotation_id = _Ids(), _Ids()
    n_points, comma = 0, ""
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
                file.write(f"{comma}\n{_dump(_annotation(face, entry) | ids)}".encode())
                n_points, comma = max(n_points, len(face.keypoints)), ","
        file.write(b'\n],\n"images": [')
        images.seek(0)
        shutil.copyfileobj(images, file)
        names = [f"kpt-{index}" for index in range(n_points)]
        category = {"id": 1, "name": "face", "supercategory": "person", "keypoints": names, "skeleton": []}
        fields = {"info": {}, "categories": [category]}
        fields |= header.fields if isinstance(header, Header) else {}
        file.write(f"\n],\n{_dump(fields)[1:]}\n".encode())


class _Ids:
    """Hands out the id that is wished for if it is free, else the lowest free number."""

    def __init__(self) -> None:
        self._lowest, self._taken = 1, set[Any]()

    def __call__(self, wish: Any) -> Any:
        if wish is None or wish in self._taken or (isinstance(wish, int) and 0 < wish < self._lowest):
            wish = self._lowest
        self._taken.add(wish)
        while self._lowest in self._taken:
            self._taken.remove(self._lowest)
            self._lowest += 1
        return wish


def _dump(value: Any) -> str:
    return json.dumps(value, default=np.ndarray.tolist)


def _pack_keypoints(entry: dict[str, Any]) -> dict[str, Any]:
    """As Python floats, a large file's points would take four times the memory."""
    values = entry.get("keypoints")
    if "image_id" in entry and isinstance(values, list) and set(map(type, values)) <= {int, float}:
        entry["keypoints"] = np.array(values)
    return entry


def _face(photo: Face, annotation: dict[str, Any], where: str) -> Face:
    values = annotation.pop("keypoints", None)
    values = np.array([] if values is None else values, np.float64)
    if values.size % 3 or not np.isin(values.ravel()[2::3], (0, 1, 2, 3)).all():
        raise ValueError("keypoints must be x, y, v for each point, with v = 0, 1 or 2")
    triples = values.reshape(-1, 3)
    points = checked_points(np.where(triples[:, 2:] > 0, triples[:, :2], np.nan))
    box = None
    if annotation.get("bbox"):
        x, y, width, height = map(float, annotation["bbox"])
        box = checked_box([x, y, x + width, y + height])
    if isinstance(annotation.get("id"), list | dict):
        raise ValueError("an id must be a number or a string")
    return replace(
        photo,
        keypoints=points,
        box=box,
        synthetic=bool(annotation.pop("synthetic", False)),
        ignored=bool(float(annotation.get("iscrowd") or 0)),
        source=where,
        extra=_Entry(photo.extra.image, annotation, tight_box(points), triples[:, 2].astype(np.uint8)),
    )


def _annotation(face: Face, entry: _Entry) -> dict[str, Any]:
    labelled = face.labelled
    if face.visible is not None:
        flags = np.where(face.visible, 2, 1)
    elif entry.flags is not None and len(entry.flags) == len(labelled):
        flags = entry.flags
    else:
        flags = np.full(len(labelled), 2)
    rows = zip(np.nan_to_num(face.keypoints), (labelled * np.maximum(flags, 1)).tolist(), strict=True)
    fields = dict(entry.annotation)
    extent, (left, top, right, bottom) = tight_box(face.keypoints), _numbers(face.any_box)
    width, height = round(right - left, 9), round(bottom - top, 9)
    from_box = {"bbox": [left, top, width, height], "area": round(width * height, 3)}
    if entry.extent is None:
        centre = [round((left + right) / 2, 3), round((top + bottom) / 2, 3)]
        crop = {"center": centre, "scale": round(max(width, height) / _PIXELS_PER_SCALE, 6)}
        fields |= from_box | crop
    elif not np.array_equal(extent, entry.extent):
        fields |= from_box | _moved_crop(fields, entry.extent, extent)
        fields.pop("segmentation", None)
    elif face.box is not None:
        x, y, width, height = map(float, fields.get("bbox") or [0] * 4)
        if not np.array_equal(np.array([x, y, x + width, y + height], np.float32), face.box):
            fields |= from_box
    fields["num_keypoints"] = int(labelled.sum())
    fields["keypoints"] = [value for point, flag in rows for value in (*_numbers(point), flag)]
    if face.synthetic:
        fields["synthetic"] = True
    return {"id": None, "image_id": None, "category_id": 1, "iscrowd": int(face.ignored)} | fields


def _moved_crop(fields: dict[str, Any], before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
    """MMPose's ``center`` and ``scale``, carried along with the points' tight box."""
    old, new = before.reshape(2, 2).astype(float), after.reshape(2, 2).astype(float)
    moved = {}
    if fields.get("center"):
        moved["center"] = np.round(fields["center"] + new.mean(axis=0) - old.mean(axis=0), 3).tolist()
    if fields.get("scale") and (side := np.ptp(old, axis=0).max()):
        moved["scale"] = np.round(np.multiply(fields["scale"], np.ptp(new, axis=0).max() / side), 6).tolist()
    return moved


def _numbers(values: np.ndarray) -> list[float]:
    return [float(format_number(value)) for value in values]
