"""Write copies of labelled photos in new head poses, some with a new light, expression or occluder.

They are written in the format that they came in.
Run the same command again to resume a stopped job.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from ..edit.plan import covered_share
from ..edit.recipes import ReposeRecipe
from ..geometry.schemes import SchemeLike
from ..io.annotations import WRITABLE
from ..io.fields import judge_fields
from ..io.formats import yolo
from ..io.formats.registry import FALLBACK
from ..io.photos import Photos
from ..model.utaam import UTAAM, resolve_model
from ..pose.crossed_sides import uncross_faces
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import shape_fitter
from ..sample.keys import Keys
from ..support.arguments import shortened
from . import options
from .jobs.copies import Copies, Turner
from .jobs.job import Job, check_outside, run_job, shared_settings
from .jobs.workers import one_thread


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", type=Path, help=options.SOURCE_HELP)
    parser.add_argument("out", metavar="OUT", type=Path, help="a new or empty folder, outside IN")
    parser.add_argument(
        "--copies", type=options.whole_number(1, 10_000), default=4, help="copies of each photo (default: 4)"
    )
    parser.add_argument("--originals", action="store_true", help="also write each photo unturned")
    options.add_look_arguments(parser)
    options.add_reading_arguments(parser)
    options.add_model_arguments(parser)
    options.add_angle_arguments(parser, "changes in")
    options.add_job_arguments(parser)


def run(args: argparse.Namespace) -> None:
    for source in filter(None, (args.source, args.images)):
        check_outside(args.out, source)
    annotations = options.read_labels(args.source, args.images, args.columns)
    keys, stale = judge_fields(annotations, dict(args.describes))
    if stale:
        print(
            f"dropped from turned faces, which they would not describe: {shortened(', '.join(stale))}",
            file=sys.stderr,
        )
    scheme = settle_scheme(Photos(annotations.faces), args.model, args.scheme)
    fitter = shape_fitter(args.model, scheme)
    uncross_faces(annotations, fitter)
    if isinstance(annotations.header, yolo.Header):
        notice = yolo.mend_flip(annotations.header, fitter.points.mirror)
        if notice:
            print(notice, file=sys.stderr)
    if annotations.format not in WRITABLE:
        print(
            f"{annotations.format} cannot be written, so the labels are in {FALLBACK} format", file=sys.stderr
        )
    with tempfile.TemporaryFile() as spool:
        copies = Copies(annotations, spool, args.out, args.copies, args.originals)
        del annotations  # The labels are in the spool now, so a long job need not hold them in memory.
        print(run_job(_job(args, copies, scheme, keys), args.seed, args.workers))


def repose_recipe(
    args: argparse.Namespace,
    model: UTAAM,
    scheme: SchemeLike,
    shapes: list[np.ndarray],
    n_faces: int,
    keys: Keys,
) -> ReposeRecipe:
    """Make the recipe that the arguments ask for, and say which changes the user's own fields rule out."""
    changes = {name: getattr(args, name) for name in ("yaw", "pitch", "max_yaw", "lighting", "expression")}
    occluders = covered_share(n_faces) if args.occluders is None else args.occluders
    recipe = ReposeRecipe(model, scheme, **changes, occluders=occluders, labelled_like=shapes, held=keys.held)
    for note in keys.notes(recipe.barred, "--describes '{}={}'"):
        print(note, file=sys.stderr)
    return recipe


def _job(args: argparse.Namespace, copies: Copies, scheme: SchemeLike, keys: Keys) -> Job:
    model = resolve_model(args.model)
    with one_thread():
        recipe = repose_recipe(args, model, scheme, list(copies.shapes), copies.n_faces, keys)
    # The keys are worded for the message "another job, whose <key> differs".
    settings = {
        "command": "augment",
        "input": copies.digest(),
        "number of copies": args.copies,
        "choice of --originals": args.originals,
        "max_yaw": args.max_yaw,
        "choice of --columns": args.columns,
        "lighting": args.lighting,
        "expression": args.expression,
        "choice of --occluders": args.occluders,
        "choice of --describes": keys.describes,
        **shared_settings(args.model, scheme, args.yaw, args.pitch),
    }
    return Job(
        out=args.out,
        settings=settings,
        tasks=copies.tasks,
        paint=Turner(recipe),
        format=copies.format,
        labels_name=copies.labels_name,
        fitter=recipe.editor.fitter,
        header=copies.header,
    )
