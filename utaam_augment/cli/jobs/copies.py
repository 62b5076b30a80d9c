"""The copies that ``augment`` writes: their file names, and how the faces in each are turned."""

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
"""The number of shapes sampled to learn a dataset's annotation bias."""

_JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif")

# dlib does not decode XML entities in a file name, and the loaders of lists split lines at spaces.
_UNSAFE_CHARACTERS = {"dlib": r"[&<>'\"\x00-\x1f]", "wflw": r"\s", "list": r"\s"}
_WITH_BACKGROUNDS = ("dlib", "coco", "yolo")
"""The formats that can list photos with no face, which their trainers use as negative examples."""


class Copies:
    """The images to write for each photo, named like ``OUT/folder/name-pose1.jpg`` after the input's path.

    The labels wait in ``spool``, a scratch file, so that a long job does not hold them in memory.
    """

    def __init__(
        self, annotations: Annotations, spool: IO[bytes], out: Path, copies: int, originals: bool
    ) -> None:
        self.format = annotations.format
        self.header = annotations.header
        self.labels_name = annotations.path.name
        if self.format not in WRITABLE:
            self.format = FALLBACK
            self.labels_name = f"faces{FORMATS[FALLBACK]}"
        self._spool = spool
        self._out = out
        self._numbers = range(0 if originals else 1, copies + 1)  # Copy 0 is the unturned photo.
        self._digits = len(str(copies))
        faces = annotations.faces
        self.n_faces = len(faces)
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
            suffix = ".jpg" if faces[0].image.suffix.lower() in _JPEG_SUFFIXES else ".png"
            for number in [0] if faces[0].bare else self._numbers:
                copy = self._out / f"{stem}-pose{number:0{self._digits}}{suffix}"
                yield Task(next(index), copy, faces, original=number == 0)

    def digest(self) -> str:
        """Hash the names and labels. Pixels are left out, so a job can resume after a photo is repaired."""
        return digest(
            f"{stem} {face.keypoints.tobytes().hex()} {None if face.box is None else face.box.tolist()}"
            for stem, faces in self._photos()
            for face in faces
        )

    def _photos(self) -> Iterator[tuple[str, list[Face]]]:
        """Read each photo's stem and faces from the spool. Each iterator keeps its own file position."""
        position = 0
        for _ in range(self._n_photos):
            self._spool.seek(position)
            entry = pickle.load(self._spool)
            position = self._spool.tell()
            yield entry

    def _stems(self, images: list[Path], root: Path) -> Iterator[str]:
        """Give each image a unique relative path, without a suffix, that the output format can hold."""
        folders = {os.path.abspath(image.parent) for image in images}
        inside = all(Path(folder).is_relative_to(os.path.abspath(root)) for folder in folders)
        base = root if inside else os.path.commonpath(folders)
        taken = set()
        for image in images:
            stem = readable(os.path.splitext(os.path.relpath(image, base))[0])
            if is_embedded(image):  # Its "folder" is a video or a table, whose suffix would mislead.
                stem = os.path.join(os.path.dirname(stem).replace(".", "_"), image.stem)
            if self.format == "yolo" and "images" not in Path(stem).parts[:-1]:
                stem = os.path.join("images", stem)
            if self.format in _UNSAFE_CHARACTERS:
                stem = re.sub(_UNSAFE_CHARACTERS[self.format], "_", stem)
            name = stem
            numbers = itertools.count(2)
            while caseless(name) in taken:
                name = f"{stem}~{next(numbers)}"
            taken.add(caseless(name))
            yield name


class Turner:
    """The `Painter` of ``augment``. It turns a photo's faces one at a time, holding the others in place."""

    def __init__(self, recipe: ReposeRecipe) -> None:
        self._recipe = recipe
        self._decoded: dict[Path, np.ndarray] = {}

    def __call__(self, task: Task, rng: np.random.Generator) -> tuple[np.ndarray, list[Sample | None]]:
        image = self._photo(task)
        points = [face.keypoints for face in task.faces]
        samples: list[Sample | None] = [None] * len(points)
        # A box with no points may belong to a face whose points are in another record, so it moves too.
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
            image = sample["image"]
            points[index] = sample["keypoints"]
            samples[index] = {key: value for key, value in sample.items() if key != "image"}
        for place, box in boxes.items():
            samples[place] = {"keypoints": points[place], "box": box, "visible": None, "synthetic": False}
        return image, samples

    def _photo(self, task: Task) -> np.ndarray:
        """Read the task's photo. The last one is cached, because a photo's copies are consecutive tasks."""
        face = task.faces[0]
        if face.image not in self._decoded:
            try:
                self._decoded = {face.image: face.read_photo()}
            except (ValueError, OSError) as error:
                raise UnreadablePhoto(str(error)) from error
        return self._decoded[face.image].copy()
