"""Write copies of labelled photos in new head poses, some with a new light or expression.

They are written in the format that they came in.
Run the same command again to resume a stopped job.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from ..edit.recipes import ReposeRecipe
from ..geometry.schemes import SchemeLike
from ..io.annotations import WRITABLE, read_annotations
from ..io.fields import judge_fields
from ..io.formats import yolo
from ..io.formats.registry import FALLBACK
from ..io.photos import Photos
from ..model.utaam import resolve_model
from ..pose.crossed_sides import uncross_faces
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import shape_fitter
from ..sample.keys import Keys
from ..support.arguments import shortened
from .jobs.copies import Copies, Turner
from .jobs.job import Job, check_outside, run_job, shared_settings
from .jobs.workers import one_thread
from .options import (
    DESCRIBES_OPTION,
    add_job_arguments,
    add_look_arguments,
    add_reading_arguments,
    whole_number,
)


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
    add_reading_arguments(parser)
    add_job_arguments(parser, "changes in", "told from the points")


def run(args: argparse.Namespace) -> None:
    for source in filter(None, (args.source, args.images)):
        check_outside(args.out, source)
    annotations = read_annotations(args.source, args.images, args.columns)
    if report := annotations.report():
        print(f"left out: {report}", file=sys.stderr)
    keys, stale = judge_fields(annotations, dict(args.describes))
    if stale:
        print(
            f"dropped from turned faces, which they would not describe: {shortened(', '.join(stale))}",
            file=sys.stderr,
        )
    scheme = settle_scheme(Photos(annotations.faces), args.model, args.scheme)
    fitter = shape_fitter(args.model, scheme)
    uncross_faces(annotations, fitter)
    if isinstance(annotations.header, yolo.Header) and (
        mended := yolo.mend_flip(annotations.header, fitter.points.mirror)
    ):
        print(mended, file=sys.stderr)
    if annotations.format not in WRITABLE:
        print(
            f"{annotations.format} cannot be written, so the labels are in {FALLBACK} format", file=sys.stderr
        )
    with tempfile.TemporaryFile() as spool:
        copies = Copies(annotations, spool, args.out, args.copies, args.originals)
        del annotations  # A long job does not hold them in memory.
        print(_write(copies, scheme, keys, args))


def _write(copies: Copies, scheme: SchemeLike, keys: Keys, args: argparse.Namespace) -> str:
    model = resolve_model(args.model)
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
            held=keys.held,
        )
    for note in keys.notes(recipe.barred, DESCRIBES_OPTION):
        print(note, file=sys.stderr)
    settings = {"command": "augment", "input": copies.digest(), "number of copies": args.copies}
    settings |= {"choice of --originals": args.originals, "max_yaw": args.max_yaw}
    settings |= {
        "choice of --columns": args.columns,
        "lighting": args.lighting,
        "expression": args.expression,
        "choice of --describes": keys.describes,
    }
    settings |= shared_settings(args.model, scheme, args.yaw, args.pitch)
    labels = copies.format, copies.labels_name, recipe.editor.fitter, copies.header
    return run_job(Job(args.out, settings, copies.tasks, Turner(recipe), *labels), args.seed, args.workers)
