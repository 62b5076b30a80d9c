"""Ultralytics' YOLO-pose: ``data.yaml``, and a ``labels/`` text file for each photo of ``images/``.

Its coordinates are shares of the image, from the first pixel's edge.
"""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...arguments import shortened
from ...geometry.recognition import recognise_scheme, upright_mean
from ...sample import on_image
from ..atomic import atomic_write, refuse_existing
from ..face import NO_POINTS, Face, checked_box, checked_points, relative_name
from ..images import copy_image, image_size, is_image
from ..paths import files_under, readable
from ..text import line_error, parse_number, read_text, split_lines

MAX_YAML_BYTES = 2**20
_OTHER_SPLITS = ("val", "test")
_UNLABELLED_XY = "-0.001 -0.001"
"""With no flags, Ultralytics skips a negative point, and refuses a file with one below -0.01."""


@dataclass
class Header:
    """The settings of ``data.yaml``, with ``val`` and ``test`` as absolute paths."""

    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Class:
    number: int = 0


def settings_above(folder: Path) -> Path | None:
    """The ``data.yaml`` of a dataset that ``folder`` is a part of, as ``images/val`` is."""
    near = [parent / "data.yaml" for parent in folder.parents[:3]]
    return (
        next(filter(Path.is_file, near), None)
        if {"images", "labels"} & {*folder.parts[-2:]} or (folder / "labels").is_dir()
        else None
    )


def read(path: Path, folder: Path | None = None) -> tuple[list[Face], Header]:
    """The faces under ``folder``, or else the training split's, so that no other is augmented."""
    try:
        fields = yaml.safe_load(read_text(path, MAX_YAML_BYTES))
        n_points, n_values = map(int, fields["kpt_shape"])
        splits = {name: _places(path, fields, name) for name in ("train", *_OTHER_SPLITS) if fields.get(name)}
        photos = list(_photos([_swapped(folder, "labels", "images")] if folder else splits["train"]))
    except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not a YOLO-pose data.yaml: {shortened(problem)}") from None
    faces = [face for photo in photos for face in _faces(photo, n_points, n_values)]
    kept = {key: value for key, value in fields.items() if key not in ("path", "download", "train")}
    return faces, Header(
        kept | {name: list(map(str, splits[name])) for name in _OTHER_SPLITS if name in splits}
    )


def _places(path: Path, fields: dict[str, Any], split: str) -> list[Path]:
    root = path.parent / str(fields.get("path") or "")
    names = fields[split] if isinstance(fields[split], list) else [fields[split]]
    # Roboflow writes ../train/images for train/images, which Ultralytics allows for.
    options = (
        [base / name for base in (root, path.parent) for name in (n, n.removeprefix("../"))] for n in names
    )
    return [Path(os.path.abspath(next(filter(Path.exists, places), places[0]))) for places in options]


def _photos(places: list[Path]) -> Iterator[Path]:
    for place in places:
        if place.is_dir():
            yield from filter(is_image, files_under(place))
        else:
            yield from (place.parent / line.strip() for line in read_text(place).split("\n") if line.strip())


def _swapped(path: Path, old: str, new: str) -> Path:
    """The path with its last folder named ``old`` renamed."""
    parts = list(path.parts)
    if old in parts:
        parts[-1 - parts[::-1].index(old)] = new
    return Path(*parts)


def _label_file(photo: Path) -> Path:
    return _swapped(photo.parent, "images", "labels") / f"{photo.stem}.txt"


def _faces(photo: Path, n_points: int, n_values: int) -> Iterator[Face]:
    path = _label_file(photo)
    if not path.is_file():
        yield Face(photo, NO_POINTS)
        return
    try:
        size = np.array(image_size(photo))
    except (ValueError, OSError):
        yield Face(photo, NO_POINTS)  # With no size its shares mean nothing. It is reported as unlabelled.
        return
    for number, line in enumerate(split_lines(read_text(path), path), 1):
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            values = np.array(list(map(parse_number, words)))
            if len(values) not in (5, 5 + n_points * n_values):
                raise ValueError(f"{len(values)} numbers, but kpt_shape makes {5 + n_points * n_values}")
            rows = values[5:].reshape(-1, n_values)
            if np.abs(rows[:, :2]).max(initial=0) > 2 or values[1:5].max() > 2:
                raise ValueError("YOLO's coordinates are shares of the image, and these look like pixels")
            box = checked_box(((values[1:3] + [[-0.5], [0.5]] * values[3:5]) * size - 0.5).ravel().tolist())
            labelled = rows[:, 2] > 0 if n_values > 2 else (rows.min(axis=1) >= 0) & (rows.max(axis=1) > 0)
            points = checked_points(np.where(labelled[:, None], rows[:, :2] * size - 0.5, np.nan))
            visible = rows[:, 2] >= 2 if n_values > 2 and (rows[:, 2] >= 2).any() else None
            yield Face(
                photo, points, box, visible, source=f"{path}, line {number}", extra=_Class(int(values[0]))
            )
        except ValueError as error:
            raise line_error(path, number, error) from None


def write(path: Path, faces: Iterable[Face], header: object = None) -> None:
    """Photos that are not under an ``images`` folder beside ``path`` are copied to ``images/train``."""
    root, fields = (
        Path(os.path.abspath(path.parent)),
        dict(header.fields) if isinstance(header, Header) else {},
    )
    folders: set[Path] = set()
    shapes: list[np.ndarray] = []
    for image, group in itertools.groupby(faces, lambda face: Path(os.path.abspath(face.image))):
        photo = [face for face in group if not face.bare and not (face.ignored and face.labelled.any())]
        if not (counts := [len(face.keypoints) for face in photo if len(face.keypoints)]):
            continue
        if photo[0].size not in (None, image_size(image)):
            raise ValueError(f"{image} was labelled without its EXIF rotation, which YOLO cannot say")
        if not (image.is_relative_to(root) and "images" in image.relative_to(root).parts):
            copy = root / "images" / "train" / readable(image.name)
            refuse_existing(copy)
            copy_image(image, copy)
            image = copy
        shape = fields.setdefault("kpt_shape", [counts[0], 3])
        text = "".join(_line(face, np.array(image_size(image)), *shape) for face in photo).encode()
        if not _label_file(image).exists() or _label_file(image).read_bytes() != text:
            refuse_existing(_label_file(image))
            with atomic_write(_label_file(image)) as file:
                file.write(text)
        folders.add(image.parent)
        shapes += [
            face.keypoints
            for face in photo
            if len(shapes) < 200 and len(face.keypoints) and face.labelled.all()
        ]
    if "flip_idx" not in fields and shapes and (scheme := recognise_scheme(upright_mean(np.stack(shapes)))):
        fields["flip_idx"] = np.asarray(scheme.mirror).tolist()
    train = relative_name(Path(os.path.commonpath(folders or [root])), root)
    fields = {"train": train, "val": train, "names": {0: "face"}} | fields
    with atomic_write(path) as file:
        file.write(
            yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, allow_unicode=True).encode()
        )


def _line(face: Face, size: np.ndarray, n_points: int, n_values: int) -> str:
    low, high = ((face.any_box.reshape(2, 2) + 0.5) / size).clip(0, 1)
    words = [str(face.extra.number if isinstance(face.extra, _Class) else 0)]
    words += [f"{value:.6f}" for value in (*(low + high) / 2, *(high - low))]
    points = face.keypoints if len(face.keypoints) else np.full((n_points, 2), np.nan)
    visible = np.ones(n_points, bool) if face.visible is None or not len(face.visible) else face.visible
    for (x, y), inside, shown in zip(
        (points + 0.5) / size, on_image(points, tuple(size[::-1])), visible, strict=True
    ):
        if n_values == 2:
            words.append(f"{x:.6f} {y:.6f}" if inside else _UNLABELLED_XY)
        else:
            words.append(f"{x:.6f} {y:.6f} {1 + shown:d}" if inside else "0 0 0")
    return " ".join(words) + "\n"
