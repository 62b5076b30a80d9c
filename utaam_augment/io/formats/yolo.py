"""Ultralytics' YOLO-pose: ``data.yaml``, and a ``labels/`` text file for each photo of ``images/``.

Its coordinates are fractions of the image's size, measured from the outer edge of the first pixel.
"""

import contextlib
import itertools
import json
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ...geometry.scheme_recognition import recognise_scheme, upright_mean
from ...geometry.schemes import MAX_POINTS
from ...sample.images import on_image
from ...support.arguments import shortened
from ..atomic import atomic_write, refuse_existing
from ..face import NO_POINTS, Face, checked_box, checked_points, relative_name
from ..images import copy_image, image_exists, image_size, is_image
from ..paths import files_under, readable
from ..text import line_error, parse_number, read_text, split_lines

MAX_YAML_BYTES = 2**20
_OTHER_SPLITS = ("val", "test")
_SHAPES_FOR_SCHEME = 200
_UNLABELLED_XY = "-0.001 -0.001"
"""An unlabelled point without a flag. Ultralytics skips negative points but refuses any below -0.01."""


@dataclass
class Header:
    """The settings of ``data.yaml``, with ``val`` and ``test`` as absolute paths."""

    fields: dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Class:
    number: int


def settings_above(folder: Path) -> Path | None:
    """Find the dataset's ``data.yaml`` if ``folder`` is a part of one, such as ``images/val``."""
    if not ({"images", "labels"} & {*folder.parts[-2:]} or (folder / "labels").is_dir()):
        return None
    return next(filter(Path.is_file, (parent / "data.yaml" for parent in folder.parents[:3])), None)


def read(path: Path, folder: Path | None = None) -> tuple[list[Face], Header]:
    """Read the faces under ``folder``, or else only the training split, so that no other is augmented."""
    try:
        fields = yaml.safe_load(read_text(path, MAX_YAML_BYTES))
        n_points, n_values = map(int, fields["kpt_shape"])
        if not (0 < n_points <= MAX_POINTS and n_values in (2, 3)):
            raise ValueError("kpt_shape must be the number of points, then 2 or 3")
        if "val" not in fields and "validation" in fields:
            fields["val"] = fields.pop("validation")
        splits = {name: _places(path, fields, name) for name in ("train", *_OTHER_SPLITS) if fields.get(name)}
        places = [_swapped(folder, "labels", "images")] if folder else splits["train"]
    except (
        yaml.YAMLError,
        KeyError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} cannot be read as a YOLO-pose data.yaml: {shortened(problem)}") from None
    faces = [face for photo in _photos(places, path) for face in _faces(photo, n_points, n_values)]
    kept = {key: value for key, value in fields.items() if key not in ("path", "download", "train")}
    kept |= {name: list(map(str, splits[name])) for name in _OTHER_SPLITS if name in splits}
    return faces, Header(kept)


def _places(path: Path, fields: dict[str, Any], split: str) -> list[Path]:
    """Find the folders and image lists that make up a split.

    Ultralytics resolves ``path:`` against the working folder, or else its datasets folder. Most people
    mean the folder of ``data.yaml``, so all three are tried.
    """
    stated = str(fields.get("path") or "")
    bases = [path.parent, Path.cwd(), _datasets_folder()] if stated else [path.parent]
    roots = [base / stated for base in bases]
    places = []
    for name in fields[split] if isinstance(fields[split], list) else [fields[split]]:
        # Roboflow writes ../train/images for train/images, which Ultralytics allows for.
        options = [_existing(root / name, root / name.removeprefix("../")) for root in (*roots, path.parent)]
        found = {os.path.realpath(option): option for option in options[:-1] if option}
        if len(found) > 1:
            raise ValueError(f"{split} could be {' or '.join(found)}; make path: absolute")
        places.append(next(filter(None, options), Path(os.path.abspath(roots[0] / name))))
    return places


def _existing(*paths: Path) -> Path | None:
    return next((Path(os.path.abspath(path)) for path in paths if os.path.exists(path)), None)


def _datasets_folder() -> Path:
    """Return the datasets folder from Ultralytics' settings, or else its default."""
    settings = {"win32": "AppData/Roaming", "darwin": "Library/Application Support"}.get(sys.platform)
    base = Path.home() / settings if settings else os.environ.get("XDG_CONFIG_HOME", Path.home() / ".config")
    file = Path(os.environ.get("YOLO_CONFIG_DIR") or base).expanduser() / "Ultralytics" / "settings.json"
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return Path(json.loads(file.read_bytes())["datasets_dir"])
    return Path.cwd() / "datasets"


def _photos(places: list[Path], settings: Path) -> Iterator[Path]:
    for place in places:
        if os.path.isdir(place):
            yield from filter(is_image, files_under(place))
        elif not os.path.isfile(place):
            raise ValueError(f"{settings} names {shortened(place)}, which is not there")
        elif is_image(place):
            yield place
        else:
            for name in filter(None, map(str.strip, read_text(place).split("\n"))):
                # Darknet's and CVAT's lists start each name with the list's own folder, data/.
                options = place.parent / name, Path(name), place.parent.joinpath(*Path(name).parts[1:])
                yield _existing(*options) or options[0]


def mend_flip(header: Header, mirror: np.ndarray | None) -> str | None:
    """Replace a ``flip_idx`` that swaps no points, as Roboflow's, by ``mirror``. Return a notice if so."""
    given = header.fields.get("flip_idx")
    if mirror is None or given != list(range(len(mirror))) or given == mirror.tolist():
        return None
    header.fields["flip_idx"] = mirror.tolist()
    return f"flip_idx swapped no points, so a flip would cross left and right; it is now {mirror.tolist()}"


def _swapped(path: Path, old: str, new: str) -> Path:
    """Rename the last folder in ``path`` that is called ``old``."""
    parts = list(path.parts)
    if old in parts:
        parts[-1 - parts[::-1].index(old)] = new
    return Path(*parts)


def label_file(photo: Path) -> Path:
    return _swapped(photo.parent, "images", "labels") / f"{photo.stem}.txt"


def _faces(photo: Path, n_points: int, n_values: int) -> Iterator[Face]:
    """Yield a photo's faces. A background photo, which has none, yields one record with no points."""
    path = label_file(photo)
    if not os.path.isfile(photo):
        # The labels cannot be read without the photo's size. Dummy points get it reported as missing.
        yield Face(photo, np.ones((n_points, 2), np.float32))
        return
    lines = list(split_lines(read_text(path), path)) if os.path.isfile(path) else []
    rows = [line.partition("#")[0].split() for line in lines]
    if not any(rows):
        yield Face(photo, NO_POINTS)
        return
    try:
        size = np.array(image_size(photo))
    except (ValueError, OSError) as error:
        warnings.warn(f"left out, since its labels are shares of its size: {error}", stacklevel=1)
        return
    for number, words in enumerate(rows, 1):
        if not words:
            continue
        try:
            yield _face(photo, words, size, n_points, n_values, f"{path}, line {number}")
        except ValueError as error:
            raise line_error(path, number, error) from None


def _face(photo: Path, words: list[str], size: np.ndarray, n_points: int, n_values: int, source: str) -> Face:
    """Parse one line: the class, the box's centre and size, then ``n_values`` numbers for each point."""
    values = np.array(list(map(parse_number, words)))
    if len(values) not in (5, 5 + n_points * n_values):
        raise ValueError(f"{len(values)} numbers, but kpt_shape makes {5 + n_points * n_values}")
    rows = values[5:].reshape(-1, n_values)
    if np.abs(rows[:, :2]).max(initial=0) > 2 or values[1:5].max() > 2:
        raise ValueError("YOLO's coordinates are shares of the image, and these look like pixels")
    corners = values[1:3] + [[-0.5], [0.5]] * values[3:5]
    box = checked_box((corners * size - 0.5).ravel().tolist())
    has_flags = n_values == 3
    labelled = rows[:, 2] > 0 if has_flags else (rows.min(axis=1) >= 0) & (rows.max(axis=1) > 0)
    points = checked_points(np.where(labelled[:, None], rows[:, :2] * size - 0.5, np.nan))
    visible = rows[:, 2] >= 2 if has_flags and (rows[:, 2] >= 2).any() else None
    return Face(photo, points, box, visible, source=source, extra=_Class(int(values[0])))


def write(path: Path, faces: Iterable[Face], header: object = None) -> None:
    """Write a dataset. Photos not in an ``images`` folder beside ``path`` are copied to ``images/train``."""
    root = Path(os.path.abspath(path.parent))
    fields = dict(header.fields) if isinstance(header, Header) else {}
    folders: set[Path] = set()
    shapes: list[np.ndarray] = []
    for image, group in itertools.groupby(faces, lambda face: Path(os.path.abspath(face.image))):
        records = list(group)
        photo = [face for face in records if not face.bare and not (face.ignored and face.labelled.any())]
        counts = [len(face.keypoints) for face in photo if len(face.keypoints)]
        is_background = all(face.bare for face in records) and image_exists(image)
        if not (counts or is_background):
            continue
        if photo and photo[0].size not in (None, image_size(image)):
            raise ValueError(f"{image} was labelled without its EXIF rotation, which YOLO cannot say")
        if not (image.is_relative_to(root) and "images" in image.relative_to(root).parts):
            copy = root / "images" / "train" / readable(image.name)
            refuse_existing(copy)
            copy_image(image, copy)
            image = copy
        shape = fields.setdefault("kpt_shape", [counts[0], 3]) if counts else ()
        text = "".join(_line(face, np.array(image_size(image)), *shape) for face in photo).encode()
        labels = label_file(image)
        if not labels.exists() or labels.read_bytes() != text:
            refuse_existing(labels)
            with atomic_write(labels) as file:
                file.write(text)
        folders.add(image.parent)
        if len(shapes) < _SHAPES_FOR_SCHEME:
            shapes += [face.keypoints for face in photo if len(face.keypoints) and face.labelled.all()]
    if "flip_idx" not in fields and shapes and (scheme := recognise_scheme(upright_mean(np.stack(shapes)))):
        fields["flip_idx"] = np.asarray(scheme.mirror).tolist()
    train = relative_name(Path(os.path.commonpath(folders or [root])), root)
    names = {} if "nc" in fields else {"names": {0: "face"}}
    fields = {"train": train, "val": train} | names | fields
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
    fractions = (points + 0.5) / size
    for (x, y), inside, shown in zip(fractions, on_image(points, tuple(size[::-1])), visible, strict=True):
        if n_values == 2:
            words.append(f"{x:.6f} {y:.6f}" if inside else _UNLABELLED_XY)
        else:
            words.append(f"{x:.6f} {y:.6f} {2 if shown else 1}" if inside else "0 0 0")
    return " ".join(words) + "\n"
