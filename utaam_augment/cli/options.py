"""Arguments that several commands share, and the reading of the labels that they name."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from ..edit.occluders.kinds import VIRTUAL_SHARE, Occluders
from ..edit.random_edits import EXPRESSION_SHARE, LIGHTING_SHARE
from ..io.annotations import Annotations, read_annotations
from ..io.atomic import refuse_existing
from ..model.multilinear.weights import MAX_YAW
from ..sample.keys import DESCRIPTIONS

MAX_SEED = 2**64 - 1
PLOT_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")
SOURCE_HELP = "a folder of .pts files, or an annotation file"
UNLABELLED_HELP = "a folder with a boxes.csv, an annotation file with boxes, or a folder of crops of one face"
_INFERRED = "inferred from the points"


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    """Make an argparse type for an integer from ``lowest`` to ``highest``, inclusive."""

    def parse(text: str) -> int:
        # The length is checked first because int() has its own error for a very long number.
        if not (text.isdecimal() and len(text) < 40 and lowest <= int(text) <= highest):
            raise argparse.ArgumentTypeError(
                f"give a whole number from {lowest} to {highest:,}, not {text!r}"
            )
        return int(text)

    return parse


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--columns", metavar="FIELDS", help="a list's or table's columns, such as 'image box xy:68 first=1'"
    )
    parser.add_argument(
        "--images", type=Path, metavar="FOLDER", help="where the images are, if not near their labels"
    )


def read_labels(source: Path, images: Path | None, columns: str | None) -> Annotations:
    """Read annotations, and say on standard error which records were left out."""
    annotations = read_annotations(source, images, columns)
    if report := annotations.report():
        print(f"left out: {report}", file=sys.stderr)
    return annotations


def columns_for(other: Path, args: argparse.Namespace) -> str | None:
    """Return --columns if a second set of labels comes in the same kind of file as IN, and else None."""
    return args.columns if other.suffix.lower() == args.source.suffix.lower() else None


def check_plot_path(path: Path | None) -> None:
    """Refuse, before any long work, a picture that exists or that matplotlib cannot write."""
    if path:
        refuse_existing(path)
        if path.suffix.lower() not in PLOT_SUFFIXES:
            raise ValueError(f"{path}: a plot's name must end in one of {', '.join(PLOT_SUFFIXES)}")


def add_scheme_argument(parser: argparse.ArgumentParser, default: str = _INFERRED) -> None:
    """Add --scheme. ``default`` describes the default scheme in the help."""
    parser.add_argument(
        "--scheme",
        help=f"a built-in scheme, such as 68, wflw, lapa or 478, or a JSON file (default: {default})",
    )


def add_model_arguments(parser: argparse.ArgumentParser, scheme: str = _INFERRED) -> None:
    """Add --model, --scheme and --max-yaw. ``scheme`` describes the default scheme in the help."""
    parser.add_argument("--model", help="a model file or a pretrained name (default: the bundled model)")
    add_scheme_argument(parser, scheme)
    parser.add_argument(
        "--max-yaw",
        type=float,
        default=MAX_YAW,
        metavar="DEGREES",
        help=f"lower it if you never see profiles (default: {MAX_YAW:g})",
    )


def add_look_arguments(parser: argparse.ArgumentParser) -> None:
    for name, default in ("lighting", LIGHTING_SHARE), ("expression", EXPRESSION_SHARE):
        parser.add_argument(
            f"--{name}",
            type=float,
            default=default,
            metavar="SHARE",
            help=f"the share of the copies whose {name} changes too (default: {default:g})",
        )
    parser.add_argument(
        "--describes",
        type=_described_field,
        action="append",
        default=[],
        metavar="FIELD=WHAT",
        help=f"what a field of your own describes: {', '.join(DESCRIPTIONS)}; give it once for each field",
    )
    add_occluders_argument(parser)


def _described_field(text: str) -> tuple[str, str]:
    name, _, described = text.rpartition("=")
    if not name or described not in DESCRIPTIONS:
        raise argparse.ArgumentTypeError(f"give FIELD= and one of {', '.join(DESCRIPTIONS)}, not {text!r}")
    return name, described


def add_occluders_argument(parser: argparse.ArgumentParser, default: float | None = None) -> None:
    """Add --occluders. With a ``default`` of None, the share follows the number of real faces."""
    parser.add_argument(
        "--occluders",
        type=_occluders,
        nargs="?",
        const=VIRTUAL_SHARE,
        default=default,
        metavar="SHARE",
        help=f"cover part of this share of the new faces ({VIRTUAL_SHARE} if no number follows), or name the "
        f"kinds, as in mask=0.2,hand=0.1 (default: {'more for fewer photos' if default is None else 'none'})",
    )


def _occluders(text: str) -> Occluders:
    try:
        if "=" not in text:
            return float(text)
        pairs = (part.split("=") for part in text.split(","))
        return {kind.strip().lower(): float(share) for kind, share in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"give a share, or shares like mask=0.2,hand=0.1, not {text!r}"
        ) from None


def add_angle_arguments(parser: argparse.ArgumentParser, angles: str) -> None:
    """Add --yaw and --pitch. ``angles`` is "absolute" or "changes in", as the help should say."""
    for name in ("yaw", "pitch"):
        parser.add_argument(
            f"--{name}",
            type=float,
            nargs=2,
            metavar=("MIN", "MAX"),
            help=f"range of {angles} {name}, degrees",
        )


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed",
        type=whole_number(0, MAX_SEED),
        help="makes the result repeatable (default: a new one, kept in OUT so that a stopped job resumes)",
    )
    parser.add_argument(
        "--workers",
        type=whole_number(1, 1024),
        help="processes; the result does not depend on it (default: one per core)",
    )
