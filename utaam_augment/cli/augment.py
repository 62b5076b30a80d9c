"""Write copies of labelled photos in new head poses, in the format that they came in.

Run the same command again to resume a stopped job.
"""

import argparse
import sys
from pathlib import Path

from .options import add_job_arguments, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="IN", type=Path, help="a folder of .pts files, or an annotation file"
    )
    parser.add_argument("out", metavar="OUT", type=Path, help="a new or empty folder, outside IN")
    parser.add_argument(
        "--copies", type=whole_number(1, 10_000), default=4, help="of each photo (default: 4)"
    )
    parser.add_argument("--originals", action="store_true", help="also write each photo unturned")
    parser.add_argument(
        "--images", type=Path, metavar="FOLDER", help="where an annotation file's images are, if not near it"
    )
    add_job_arguments(parser, "changes in", "by the dataset's point count")


def run(args: argparse.Namespace) -> None:
    from ..io.annotations import read_annotations
    from ..model.storage import resolve_model
    from ..synthesis.recipes import ReposeRecipe
    from .copies import Copies, Turner, dataset_scheme
    from .jobs import Job, check_outside, run_job, shared_settings
    from .workers import one_thread

    for source in filter(None, (args.source, args.images)):
        check_outside(args.out, source)
    annotations = read_annotations(args.source, args.images)
    if report := annotations.report():
        print(f"left out: {report}", file=sys.stderr)
    model = resolve_model(args.model)
    scheme = dataset_scheme(annotations, model, args.scheme)
    recipe = ReposeRecipe(model=model, scheme=scheme, yaw=args.yaw, pitch=args.pitch)
    with one_thread():
        recipe.adapt([face.keypoints for face in annotations.faces])
    copies = Copies(annotations, args.out, args.copies, args.originals)
    settings = {"command": "augment", "input": copies.digest(), "number of copies": args.copies}
    settings |= {"choice of --originals": args.originals}
    settings |= shared_settings(args.model, scheme, args.yaw, args.pitch)
    name, header = annotations.path.name, annotations.header
    job = Job(args.out, settings, copies.tasks, Turner(recipe), annotations.format, name, header)
    print(run_job(job, args.seed, args.workers))
