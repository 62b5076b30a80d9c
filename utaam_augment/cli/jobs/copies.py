"""The copies that ``augment`` makes: what they are called, and how a photo's faces are turned."""

import itertools
import os
import pickle
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from ...edit.recipes import ReposeRecipe
from ...io.annotations import FORMATS, WRITABLE, Annotations, Face, by_photo
from ...io.embedded import is_embedded
from ...io.formats.registry import FALLBACK
from ...io.images import image_exists
from ...io.paths import caseless, readable
from ...sample.sample import Sample, make_sample
from .job import Task, UnreadablePhoto, digest

_SHAPES_KEPT = 2000
"""Enough to learn a dataset's annotation bias."""

# dlib does not decode entities in a file name, and the loaders of lists split lines at spaces.
_UNSAFE = {"dlib": r"[&<>'\"\x00-\x1f]", "wflw": r"\s", "list": r"\s"}
_WITH_BACKGROUNDS = ("dlib", "coco", "yolo")
"""The formats that list photos with no face, which their tools train on."""


class Copies:
    """``OUT/folder/name-pose1.jpg`` and so on for each photo, in the input's folder structure.

    The labels wait in ``spool``, a scratch file, so that a long job does not hold them in memory.
    """

    def __init__(
        self, annotations: Annotations, spool: IO[bytes], out: Path, copies: int, originals: bool
    ) -> None:
        self.format, self.header = annotations.format, annotations.header
        self.labels_name = annotations.path.name
        if self.format not in WRITABLE:
            self.format, self.labels_name = FALLBACK, f"faces{FORMATS[FALLBACK]}"
        self._spool, self._out = spool, out
        self._numbers, self._digits = range(0 if originals else 1, copies + 1), len(str(copies))
        faces = annotations.faces
        picks = np.random.default_rng(0).permutation(len(faces))[:_SHAPES_KEPT]
        self.shapes = np.stack([faces[index].keypoints for index in picks])
        wanted = {face.image for face in faces}
        photos = by_photo(face for face in annotations.records if face.image in wanted and not face.bare)
        if originals and self.format in _WITH_BACKGROUNDS:
            for image, records in by_photo(annotations.records).items():
                if all(face.bare for face in records) and image_exists(image):
                    photos[image] = records[:1]
        self._n_photos = len(photos)
        for entry in zip(self._stems(list(photos), annotations.root), photos.values(), strict=True):
            pickle.dump(entry, spool)

    def tasks(self) -> Iterator[Task]:
        index = itertools.count()
        for stem, faces in self._photos():
            lossy = faces[0].image.suffix.lower() in (".jpg", ".jpeg", ".jpe", ".jfif")
            for number in [0] if faces[0].bare else self._numbers:
                copy = self._out / f"{stem}-pose{number:0{self._digits}}{'.jpg' if lossy else '.png'}"
                yield Task(next(index), copy, faces, original=number == 0)

    def digest(self) -> str:
        """Of the names and labels. Not of the pixels, so that a job resumes once a photo is repaired."""
        return digest(
            f"{stem} {face.keypoints.tobytes().hex()} {None if face.box is None else face.box.tolist()}"
            for stem, faces in self._photos()
            for face in faces
        )

    def _photos(self) -> Iterator[tuple[str, list[Face]]]:
        place = 0
        for _ in range(self._n_photos):
            self._spool.seek(place)
            entry = pickle.load(self._spool)
            place = self._spool.tell()
            yield entry

    def _stems(self, images: list[Path], root: Path) -> Iterator[str]:
        folders = {os.path.abspath(image.parent) for image in images}
        inside = all(Path(folder).is_relative_to(os.path.abspath(root)) for folder in folders)
        base = root if inside else os.path.commonpath(folders)
        taken = set()
        for image in images:
            stem = readable(os.path.splitext(os.path.relpath(image, base))[0])
            if is_embedded(image):  # No folder is named like a video or a table.
                stem = os.path.join(os.path.dirname(stem).replace(".", "_"), image.stem)
            if self.format == "yolo" and "images" not in Path(stem).parts[:-1]:
                stem = os.path.join("images", stem)
            if self.format in _UNSAFE:
                stem = re.sub(_UNSAFE[self.format], "_", stem)
            name, numbers = stem, itertools.count(2)
            while caseless(name) in taken:
                name = f"{stem}~{next(numbers)}"
            taken.add(caseless(name))
            yield name


class Turner:
    """Turns a photo's faces one after the other, each with the others held in place."""

    def __init__(self, recipe: ReposeRecipe) -> None:
        self._recipe = recipe
        self._last: tuple[Path, np.ndarray] | None = None

    def __call__(self, task: Task, rng: np.random.Generator) -> tuple[np.ndarray, list[Sample | None]]:
        image = self._photo(task)
        points = [face.keypoints for face in task.faces]
        samples: list[Sample | None] = [None] * len(points)
        # A box with no points of its own may be that of a face whose points are another record.
        boxes = {
            place: face.box
            for place, face in enumerate(task.faces)
            if face.box is not None and not face.labelled.any()
        }
        for index, face in enumerate(task.faces):
            if face.ignored or task.original:
                continue
            others = points[:index] + points[index + 1 :]
            others = [
                shape for shape in others if len(shape) == len(face.keypoints) and np.isfinite(shape).any()
            ]
            sample = make_sample(image, face.keypoints, face.box, face.visible, face.synthetic)
            if change := self._recipe.change(sample, rng, np.stack(others) if others else None):
                sample = change.sample(sample)
                for place in boxes:
                    boxes[place] = change.boxes(boxes[place][None])[0]
            image, points[index] = sample["image"], sample["keypoints"]
            samples[index] = {key: value for key, value in sample.items() if key != "image"}
        for place, box in boxes.items():
            samples[place] = {"keypoints": points[place], "box": box, "visible": None, "synthetic": False}
        return image, samples

    def _photo(self, task: Task) -> np.ndarray:
        """A photo's copies follow each other, so it is decoded once for all of a batch."""
        face = task.faces[0]
        if self._last is None or self._last[0] != face.image:
            try:
                self._last = face.image, face.read_photo()
            except (ValueError, OSError) as error:
                raise UnreadablePhoto(str(error)) from error
        return self._last[1].copy()
