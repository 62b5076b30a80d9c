"""Write copies of labelled photos in new head poses, in the format that they came in.

Run the same command again to resume a stopped job.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from ..io.annotations import read_annotations
from ..jobs.copies import Copies, Turner
from ..jobs.job import Job, check_outside, run_job, shared_settings
from ..jobs.workers import one_thread
from ..model.utaam import resolve_model
from ..recipes import ReposeRecipe
from .options import add_images_argument, add_job_arguments, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="IN", type=Path, help="a folder of .pts files, or an annotation file"
    )
    parser.add_argument("out", metavar="OUT", type=Path, help="a new or empty folder, outside IN")
    parser.add_argument(
        "--copies", type=whole_number(1, 10_000), default=4, help="of each photo (default: 4)"
    )
    parser.add_argument("--originals", action="store_true", help="also write each photo unturned")
    add_images_argument(parser)
    add_job_arguments(parser, "changes in", "by the dataset's point count")


def run(args: argparse.Namespace) -> None:
    for source in filter(None, (args.source, args.images)):
        check_outside(args.out, source)
    annotations = read_annotations(args.source, args.images)
    if report := annotations.report():
        print(f"left out: {report}", file=sys.stderr)
    with tempfile.TemporaryFile() as spool:
        copies = Copies(annotations, spool, args.out, args.copies, args.originals)
        del annotations  # The model takes their place in memory.
        print(_write(copies, args))


def _write(copies: Copies, args: argparse.Namespace) -> str:
    model = resolve_model(args.model)
    scheme = copies.scheme(model, args.scheme)
    with one_thread():
        recipe = ReposeRecipe(
            model, scheme, args.yaw, args.pitch, args.max_yaw, labelled_like=list(copies.shapes)
        )
    settings = {"command": "augment", "input": copies.digest(), "number of copies": args.copies}
    settings |= {"choice of --originals": args.originals, "max_yaw": args.max_yaw}
    settings |= shared_settings(args.model, scheme, args.yaw, args.pitch)
    job = Job(
        args.out, settings, copies.tasks, Turner(recipe), copies.format, copies.path.name, copies.header
    )
    return run_job(job, args.seed, args.workers)
