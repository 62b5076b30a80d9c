"""Long jobs: write many labelled images, on all cores, and carry on after a kill."""

import hashlib
import itertools
import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ... import __version__
from ...geometry.schemes import SchemeLike, resolve_scheme
from ...io.annotations import POSES, Face, write_annotations
from ...io.face import relative_name
from ...io.formats import folder, wflw, yolo
from ...io.images import write_image
from ...io.table import path_cell, write_table
from ...pose.fit import ShapeFitter
from ...sample.sample import Sample
from .journal import Journal, open_journal
from .workers import core_count, map_unordered

_TASKS_PER_BATCH = 8


class UnreadablePhoto(ValueError):
    """One task's input is bad. The job does its other tasks before it fails."""


@dataclass(frozen=True)
class Task:
    """One image to write. ``faces`` are the records that its labels start from."""

    index: int
    image: Path
    faces: Sequence[Face]
    original: bool = False


Painter = Callable[[Task, np.random.Generator], tuple[np.ndarray, Sequence[Sample | None]]]
"""Makes a task's image and, for each of its faces, the new labels, or None to keep those it has."""


@dataclass(frozen=True)
class Job:
    """``settings`` cover whatever decides the output, bar the seed: they say which job a folder holds."""

    out: Path
    settings: dict[str, Any]
    tasks: Callable[[], Iterator[Task]]
    paint: Painter
    format: str
    labels_name: str
    fitter: ShapeFitter
    """Gives the faces' poses."""
    header: object = None

    @property
    def labels(self) -> Path:
        """The one file that describes all the images. It is written last."""
        return self.out / (folder.BOXES if self.format == "pts" else self.labels_name)


def shared_settings(model: str | None, scheme: SchemeLike, yaw: Any, pitch: Any) -> dict[str, Any]:
    """Files count by their content, so that a job resumes from anywhere but never with another model."""
    if model and os.path.isfile(model):
        with open(model, "rb") as file:
            model = hashlib.file_digest(file, "sha256").hexdigest()
    layout = None if scheme is None else digest([json.dumps(resolve_scheme(scheme).to_dict())])
    return {"version": __version__, "model": model, "scheme": layout, "yaw": yaw, "pitch": pitch}


def digest(parts: Iterable[str]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part.encode(errors="surrogateescape") + b"\0")
    return total.hexdigest()


def check_outside(out: Path, source: Path) -> None:
    if out.resolve().is_relative_to(source.resolve()):
        raise ValueError(f"{out} is inside the input, {source}; choose a folder outside it")


def run_job(job: Job, seed: int | None, workers: int | None) -> str:
    """Do what is left of ``job``, and return a line that says what was done."""
    with open_journal(job.out, {**job.settings, "format": job.format}, seed) as journal:
        need_labels = not (journal.finished and job.labels.exists())
        if job.format == "yolo":
            need_labels |= not all(yolo.label_file(task.image).exists() for task in job.tasks())

        def left() -> Iterator[Task]:
            for task in job.tasks():
                unknown = need_labels and journal.result(task.index) is None
                if unknown or not all(map(os.path.exists, _files(task, job.format))):
                    yield task

        total, n_left = (sum(1 for _ in tasks) for tasks in (job.tasks(), left()))
        failures = _work_through(job, journal, left(), n_left, total, workers) if n_left else set()
        unchanged = _write_labels(job, journal) if need_labels else 0
        if failures:
            raise ValueError(
                f"{len(failures)} unreadable photo(s) left out of {job.out}; the rest is written. "
                f"Repair and run again to add them. First: {min(failures)}"
            )
        journal.finish()
    earlier = f", {total - n_left} of them from an earlier run" if n_left < total else ""
    kept = f"; {unchanged} face(s) could not be turned and are as they were" if unchanged else ""
    return f"{total} images in {job.out}{earlier}{kept} (seed {journal.seed})"


def _work_through(
    job: Job, journal: Journal, tasks: Iterator[Task], n_left: int, total: int, workers: int | None
) -> set[str]:
    workers = min(workers or core_count(), n_left)
    size = max(1, min(_TASKS_PER_BATCH, n_left // (4 * workers)))
    batches = iter(lambda: list(itertools.islice(tasks, size)), [])
    failures: set[str] = set()
    warned = False
    with (
        tqdm(total=total, initial=total - n_left, unit="image") as progress,
        closing(map_unordered(_Worker(job.paint, job.format, journal.seed), batches, workers)) as results,
    ):
        for labels, errors, remarks in results:
            journal.record(labels)
            failures.update(errors)
            progress.update(len(labels) + len(errors))
            if remarks and not warned:
                warned = True
                progress.clear()
                warnings.warn(remarks[0], stacklevel=1)
    return failures


@dataclass(frozen=True)
class _Worker:
    paint: Painter
    format: str
    seed: int

    def __call__(self, batch: list[Task]) -> tuple[list[tuple[int, str]], list[str], list[str]]:
        """Write a batch's files. Returns its labels as JSON, its errors and its warnings."""
        labels, errors, remarks = [], [], []
        for task in batch:
            try:
                with warnings.catch_warnings(record=True) as caught:
                    image, samples = self.paint(task, np.random.default_rng([self.seed, task.index]))
            except UnreadablePhoto as error:
                errors.append(str(error))
                continue
            remarks += [f"{task.image}: {warning.message}" for warning in caught]
            keys = ("keypoints", "box", "visible", "synthetic")
            faces = [sample and [np.asarray(sample[key]).tolist() for key in keys] for sample in samples]
            labels.append((task.index, json.dumps([image.shape[1::-1], faces])))
            # A file that is there is whole, and this task would give it the same bytes.
            if not task.image.exists():
                write_image(task.image, image)
            if self.format == "pts":
                folder.write_points(_faces(task, labels[-1][1]))
        return labels, errors, remarks


def _files(task: Task, format: str) -> list[Path]:
    return [task.image, *(folder.pts_paths(task.image, len(task.faces)) if format == "pts" else ())]


def _faces(task: Task, labels: str) -> list[Face]:
    size, changes = json.loads(labels)
    faces = []
    for face, change in zip(task.faces, changes, strict=True):
        face = replace(face, image=task.image, size=tuple(size), bits=None)
        if change:
            points, box = (np.array(values, np.float32) for values in change[:2])
            face = replace(face, box=box)
            if not face.ignored:
                face = replace(face, keypoints=points, visible=np.array(change[2]), synthetic=change[3])
        faces.append(face)
    return faces


def _write_labels(job: Job, journal: Journal) -> int:
    """Returns how many faces were meant to change and did not."""
    unchanged = 0

    def faces() -> Iterator[Face]:
        nonlocal unchanged
        for task in job.tasks():
            if labels := journal.result(task.index):
                for face in _faces(task, labels):
                    unchanged += not (face.synthetic or face.ignored or task.original)
                    yield (
                        wflw.with_pose(face, *pose(face)[:2]) if job.format == "wflw" and face.moved else face
                    )

    def pose(face: Face) -> np.ndarray:
        fitted = len(face.keypoints) == job.fitter.points.n_points
        return job.fitter.poses([face.keypoints])[0] if fitted else np.full(3, np.nan)

    def pose_rows() -> Iterator[list[str]]:
        yield ["file", "face", "yaw", "pitch", "roll"]
        for image, photo in itertools.groupby(faces(), lambda face: face.image):
            for number, face in enumerate(photo):
                angles = ("" if np.isnan(angle) else f"{angle:.1f}" for angle in pose(face))
                yield [path_cell(relative_name(image, job.out)), str(number), *angles]

    write_table(job.out / POSES, pose_rows())
    unchanged = 0
    if job.format == "pts":
        folder.write_boxes(job.labels, faces())
    else:
        write_annotations(job.labels, faces(), job.format, header=job.header, overwrite=True)
    return unchanged
