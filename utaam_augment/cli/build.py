"""Build a model from a table of your own multi-view photos."""

import argparse
import os
from contextlib import nullcontext
from pathlib import Path

from ..io.atomic import new_file
from ..model.build.builder import Builder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        type=Path,
        metavar="SAMPLES.csv",
        help="columns: image, landmarks, identity, yaw; "
        "optionally pitch, pose, expression, illumination, usable, hidden",
    )
    parser.add_argument("output", type=Path, metavar="MODEL.npz")
    parser.add_argument(
        "--completion", choices=("m2sa", "cp-wopt"), default="m2sa", help="what fills the gaps"
    )
    parser.add_argument("--start", choices=("paper", "random"), default="paper", help="how completion starts")
    parser.add_argument("--scheme", help="a built-in name or a JSON file (default: inferred from the photos)")
    parser.add_argument(
        "--mirror", type=_indices, metavar="I,J,...", help="the 0-based index of each point's mirror image"
    )
    parser.add_argument(
        "--resolution", type=int, help="the texture's side, a multiple of 32 (default: up to 256)"
    )
    parser.add_argument(
        "--rank",
        type=_rank,
        action="append",
        default=[],
        metavar="MODE=N",
        help="the highest rank to keep for identity, pose, illumination or expression; may be repeated",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--overwrite", action="store_true", help="replace MODEL.npz if it exists")


def run(args: argparse.Namespace) -> None:
    output: Path = args.output
    if output.suffix.lower() != ".npz" or output.is_dir():
        raise ValueError(f"{output}: the model must be a file whose name ends in .npz")
    if output.exists() and not args.overwrite:
        raise ValueError(f"{output} exists: choose another name, or pass --overwrite")
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise ValueError(f"cannot write {output}: {folder} is not a folder that you may write to")
    names = ("completion", "start", "scheme", "mirror", "resolution", "seed")
    builder = Builder(ranks=dict(args.rank), **{name: getattr(args, name) for name in names})
    model, report = builder.build(args.table)
    print(report)
    with nullcontext(output) if args.overwrite else new_file(output) as path:
        model.save(path)
    print(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB)")


def _indices(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not all(word.isdecimal() for word in words):
        raise argparse.ArgumentTypeError("give point numbers, separated by commas")
    return [int(word) for word in words]


def _rank(text: str) -> tuple[str, int]:
    mode, _, rank = text.partition("=")
    if not rank.isdecimal():
        raise argparse.ArgumentTypeError("give a mode and a number, such as identity=40")
    return mode.lower(), int(rank)
