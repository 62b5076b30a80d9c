"""Examine labelled photos: what they lack, which labels are probably wrong, and what a test set shares."""

import argparse
from pathlib import Path

from ..io.atomic import new_file
from ..io.photos import Photos
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", type=Path, help=options.SOURCE_HELP)
    parser.add_argument(
        "--test", type=Path, help="labelled test faces; photos that are in both sets are named"
    )
    parser.add_argument(
        "--sheet", type=Path, metavar="FILE", help="a new .png or .pdf that shows the suspects"
    )
    parser.add_argument("--seed", type=options.whole_number(0, options.MAX_SEED), default=0)
    options.add_scheme_argument(parser)
    options.add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from ..datasets import LandmarkDataset
    from ..diagnosis import check

    options.check_plot_path(args.sheet)
    faces = LandmarkDataset(args.source, scheme=args.scheme, images=args.images, columns=args.columns)
    test = None
    if args.test:
        test = Photos(options.read_labels(args.test, None, options.columns_for(args.test, args)).faces)
    report = check(faces, test, args.seed)
    print(report)
    if args.sheet:
        with new_file(args.sheet) as path:
            report.save(path)
        print(f"wrote {args.sheet}")
    elif report.suspects:
        print("To look at the suspects, add --sheet suspects.png.")
