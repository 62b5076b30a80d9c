"""Run a job: write its images in batches on several processes, and then write their labels."""

import hashlib
import itertools
import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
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

_MAX_TASKS_PER_BATCH = 8
_MIN_BATCHES_PER_WORKER = 4
_LABEL_KEYS = ("keypoints", "box", "visible", "synthetic")


class UnreadablePhoto(ValueError):
    """A task's photo cannot be read. The job finishes its other tasks before it fails."""


@dataclass(frozen=True)
class Task:
    """One image to write, and its faces as they are before painting. An ``original`` is not turned."""

    index: int
    image: Path
    faces: Sequence[Face]
    original: bool = False


Painter = Callable[[Task, np.random.Generator], tuple[np.ndarray, Sequence[Sample | None]]]
"""A function that returns a task's image and each face's new labels. None keeps a face's old labels."""


@dataclass(frozen=True)
class Job:
    """A set of images to write into the folder ``out``, with labels in ``format``.

    ``settings`` holds everything but the seed that decides the output; a job resumes only if they match.
    ``fitter`` estimates the faces' poses for the table of poses.
    """

    out: Path
    settings: dict[str, Any]
    tasks: Callable[[], Iterator[Task]]
    paint: Painter
    format: str
    labels_name: str
    fitter: ShapeFitter
    header: object = None

    @property
    def labels(self) -> Path:
        """The one file that describes all the images. It is written last."""
        return self.out / (folder.BOXES if self.format == "pts" else self.labels_name)


def shared_settings(model: str | None, scheme: SchemeLike, yaw: Any, pitch: Any) -> dict[str, Any]:
    """Return the settings that every job records.

    The model and scheme are identified by content, so a job resumes if they move but not if they change.
    """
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

        def remaining_tasks() -> Iterator[Task]:
            for task in job.tasks():
                lacks_labels = need_labels and journal.result(task.index) is None
                if lacks_labels or not _is_written(task, job.format):
                    yield task

        total = sum(1 for _ in job.tasks())
        n_left = sum(1 for _ in remaining_tasks())
        failures = _run_tasks(job, journal, remaining_tasks(), n_left, total, workers) if n_left else set()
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


def _run_tasks(
    job: Job, journal: Journal, tasks: Iterator[Task], n_left: int, total: int, workers: int | None
) -> set[str]:
    """Write the tasks' images and record their labels. Return the error of each unreadable photo."""
    workers = min(workers or core_count(), n_left)
    batch_size = max(1, min(_MAX_TASKS_PER_BATCH, n_left // (_MIN_BATCHES_PER_WORKER * workers)))
    batches = iter(lambda: list(itertools.islice(tasks, batch_size)), [])
    write_batch = partial(_write_batch, job.paint, job.format, journal.seed)
    failures: set[str] = set()
    warned = False
    with (
        tqdm(total=total, initial=total - n_left, unit="image") as progress,
        closing(map_unordered(write_batch, batches, workers)) as results,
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


def _write_batch(
    paint: Painter, format: str, seed: int, batch: list[Task]
) -> tuple[list[tuple[int, str]], list[str], list[str]]:
    """Write a batch's files. Return (task index, labels as JSON) pairs, the errors and the warnings."""
    results, errors, remarks = [], [], []
    for task in batch:
        try:
            with warnings.catch_warnings(record=True) as caught:
                image, samples = paint(task, np.random.default_rng([seed, task.index]))
        except UnreadablePhoto as error:
            errors.append(str(error))
            continue
        remarks += [f"{task.image}: {warning.message}" for warning in caught]
        height, width = image.shape[:2]
        changes = [sample and [np.asarray(sample[key]).tolist() for key in _LABEL_KEYS] for sample in samples]
        labels = json.dumps([(width, height), changes])
        results.append((task.index, labels))
        # Writes are atomic and repeatable, so an existing file already has the right bytes.
        if not task.image.exists():
            write_image(task.image, image)
        if format == "pts":
            folder.write_points(_painted_faces(task, labels))
    return results, errors, remarks


def _is_written(task: Task, format: str) -> bool:
    point_files = folder.pts_paths(task.image, len(task.faces)) if format == "pts" else ()
    return all(map(os.path.exists, [task.image, *point_files]))


def _painted_faces(task: Task, labels: str) -> list[Face]:
    """Return the task's faces on its new image, updated with the JSON ``labels`` from `_write_batch`."""
    size, changes = json.loads(labels)
    faces = []
    for face, change in zip(task.faces, changes, strict=True):
        face = replace(face, image=task.image, size=tuple(size), bits=None)
        if change:
            points, box, visible, synthetic = change
            face = replace(face, box=np.array(box, np.float32))
            if not face.ignored:
                points = np.array(points, np.float32)
                face = replace(face, keypoints=points, visible=np.array(visible), synthetic=synthetic)
        faces.append(face)
    return faces


def _write_labels(job: Job, journal: Journal) -> int:
    """Write the table of poses and the labels file. Return how many faces could not be turned."""
    unchanged = 0

    def written_faces() -> Iterator[tuple[Task, int, Face]]:
        for task in job.tasks():
            if labels := journal.result(task.index):
                for number, face in enumerate(_painted_faces(task, labels)):
                    yield task, number, face

    def pose(face: Face) -> np.ndarray:
        can_fit = len(face.keypoints) == job.fitter.points.n_points
        return job.fitter.poses([face.keypoints])[0] if can_fit else np.full(3, np.nan)

    def pose_rows() -> Iterator[list[str]]:
        nonlocal unchanged
        yield ["file", "face", "yaw", "pitch", "roll"]
        for task, number, face in written_faces():
            if not (face.synthetic or face.ignored or task.original):
                unchanged += 1
            angles = ("" if np.isnan(angle) else f"{angle:.1f}" for angle in pose(face))
            yield [path_cell(relative_name(face.image, job.out)), str(number), *angles]

    write_table(job.out / POSES, pose_rows())
    faces = (face for _, _, face in written_faces())
    if job.format == "wflw":
        faces = (wflw.with_pose(face, *pose(face)[:2]) if face.moved else face for face in faces)
    if job.format == "pts":
        folder.write_boxes(job.labels, faces)
    else:
        write_annotations(job.labels, faces, job.format, header=job.header, overwrite=True)
    return unchanged
