"""Write virtual faces with their landmarks.

It needs no photos and no network. Run the same command again to resume a stopped job.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ..edit.recipes import VirtualRecipe
from ..io.annotations import FORMATS
from ..io.face import NO_POINTS, Face
from ..io.formats import yolo
from ..io.paths import files_under
from ..pose.fit import shape_fitter
from ..sample.sample import Sample
from .jobs.job import Job, Task, check_outside, digest, run_job, shared_settings
from .options import (
    add_angle_arguments,
    add_job_arguments,
    add_model_arguments,
    add_occluders_argument,
    whole_number,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", type=Path, help="a new or empty folder")
    parser.add_argument("--count", type=whole_number(1, 10**7), default=1000, help="faces (default: 1000)")
    parser.add_argument("--size", type=int, default=256, help="side of the images, pixels (default: 256)")
    add_occluders_argument(parser, default=0.0)
    parser.add_argument("--backgrounds", type=Path, metavar="FOLDER", help="photos with no faces in them")
    parser.add_argument("--format", choices=FORMATS, default="pts", help="the labels' format (default: pts)")
    parser.add_argument("--image-format", choices=("jpg", "png"), default="jpg", help="(default: jpg)")
    add_model_arguments(parser, scheme="the model's own points")
    add_angle_arguments(parser, "absolute")
    add_job_arguments(parser)


def run(args: argparse.Namespace) -> None:
    options = {key: getattr(args, key) for key in ("size", "occluders", "max_yaw")}
    shared = {key: getattr(args, key) for key in ("model", "scheme", "yaw", "pitch")}
    settings = {"command": "generate", "count": args.count, "image format": args.image_format}
    settings |= {**options, **shared_settings(**shared), "set of backgrounds": None}
    if args.backgrounds:
        check_outside(args.out, args.backgrounds)
        files = files_under(args.backgrounds)
        settings["set of backgrounds"] = digest(f"{file.name} {file.stat().st_size}" for file in files)
    recipe = VirtualRecipe(backgrounds=args.backgrounds, **options, **shared)

    folder = args.out
    labels_name = f"faces{FORMATS[args.format]}"
    header = None
    if args.format == "yolo":
        mirror = recipe.people.points.mirror
        header = yolo.Header({} if mirror is None else {"flip_idx": mirror.tolist()})
        folder = args.out / "images" / "train"
        labels_name = "data.yaml"

    def tasks() -> Iterator[Task]:
        digits = max(6, len(str(args.count - 1)))
        for index in range(args.count):
            image = folder / f"{index:0{digits}}.{args.image_format}"
            yield Task(index, image, [Face(image, NO_POINTS)])

    fitter = shape_fitter(args.model, args.scheme)
    job = Job(args.out, settings, tasks, partial(_paint, recipe), args.format, labels_name, fitter, header)
    print(run_job(job, args.seed, args.workers))


def _paint(recipe: VirtualRecipe, task: Task, rng: np.random.Generator) -> tuple[np.ndarray, list[Sample]]:
    sample = recipe(rng)
    return sample["image"], [sample]
