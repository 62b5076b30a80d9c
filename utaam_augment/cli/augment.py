"""Write copies of labelled photos in new head poses, some with a new light or expression.

They are written in the format that they came in.
Run the same command again to resume a stopped job.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..arguments import shortened
from ..io.annotations import read_annotations, stale_fields
from ..io.face import Face
from ..io.formats import wflw
from ..jobs.copies import Copies, Turner
from ..jobs.job import Job, check_outside, run_job, shared_settings
from ..jobs.workers import one_thread
from ..model.utaam import resolve_model
from ..pose.fit import ShapeFitter
from ..pose.layout import required_scheme
from ..recipes import ReposeRecipe
from .options import add_images_argument, add_job_arguments, add_look_arguments, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="IN", type=Path, help="a folder of .pts files, or an annotation file"
    )
    parser.add_argument("out", metavar="OUT", type=Path, help="a new or empty folder, outside IN")
    parser.add_argument(
        "--copies", type=whole_number(1, 10_000), default=4, help="of each photo (default: 4)"
    )
    parser.add_argument("--originals", action="store_true", help="also write each photo unturned")
    add_look_arguments(parser)
    add_images_argument(parser)
    add_job_arguments(parser, "changes in", "told from the points")


def run(args: argparse.Namespace) -> None:
    for source in filter(None, (args.source, args.images)):
        check_outside(args.out, source)
    annotations = read_annotations(args.source, args.images)
    if report := annotations.report():
        print(f"left out: {report}", file=sys.stderr)
    if stale := stale_fields(annotations):
        print(
            f"dropped from turned faces, which they would not describe: {shortened(', '.join(stale))}",
            file=sys.stderr,
        )
    with tempfile.TemporaryFile() as spool:
        copies = Copies(annotations, spool, args.out, args.copies, args.originals)
        del annotations  # The model takes their place in memory.
        print(_write(copies, args))


def _write(copies: Copies, args: argparse.Namespace) -> str:
    model = resolve_model(args.model)
    scheme = required_scheme(copies.shapes, model, args.scheme)
    with one_thread():
        recipe = ReposeRecipe(
            model,
            scheme,
            args.yaw,
            args.pitch,
            args.max_yaw,
            args.lighting,
            args.expression,
            labelled_like=list(copies.shapes),
        )
    settings = {"command": "augment", "input": copies.digest(), "number of copies": args.copies}
    settings |= {"choice of --originals": args.originals, "max_yaw": args.max_yaw}
    settings |= {"lighting": args.lighting, "expression": args.expression}
    settings |= shared_settings(args.model, scheme, args.yaw, args.pitch)
    job = Job(
        args.out, settings, copies.tasks, Turner(recipe), copies.format, copies.path.name, copies.header
    )
    if copies.format == "wflw":
        job = replace(job, finish=partial(_with_pose, recipe.editor.fitter))
    return run_job(job, args.seed, args.workers)


def _with_pose(fitter: ShapeFitter, face: Face) -> Face:
    return wflw.with_pose(face, *fitter.poses([face.keypoints])[0, :2]) if face.moved else face
