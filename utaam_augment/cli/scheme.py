"""Find where each point of a dataset lies on the face; save that scheme, and a picture to check it by."""

import argparse
import json
from pathlib import Path

from ..io.annotations import read_annotations
from ..io.atomic import atomic_picture, atomic_write, new_file, refuse_existing
from ..io.photos import Photos
from ..model.utaam import load_pretrained
from ..pose.scheme_inference import Inference, infer
from .options import add_reading_arguments

_SHOWN_YAWS = (0, 40)
_SHOWN_PERSON: dict[int | str, float] = {0: 1, 1: 1}  # An equal blend of the model's first two people.
_MAX_NUMBERED_POINTS = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", type=Path, help="labelled photos, 20 or more")
    parser.add_argument("out", metavar="OUT.json", type=Path, help="a new file; the picture is OUT.png")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.out.suffix.lower() != ".json":
        raise ValueError(f"{args.out}: the scheme's name must end in .json")
    picture = args.out.with_suffix(".png")
    refuse_existing(args.out, picture)
    annotations = read_annotations(args.source, args.images, args.columns)
    found = infer(Photos(annotations.faces))
    with new_file(args.out) as path, atomic_write(path) as file:
        file.write(json.dumps(found.scheme.to_dict(), indent=1).encode())
    with new_file(picture) as path:
        _draw(found, path)
    sides = "one-sided, so it cannot be mirrored" if found.scheme.mirror is None else "with a mirror order"
    print(f"wrote {args.out}: {found.scheme.n_points} points, {sides}. Check them in {picture}")


def _draw(found: Inference, path: Path) -> None:
    from matplotlib.figure import Figure

    panels = [("The mean of your photos", found.picture, found.points)]
    for yaw in _SHOWN_YAWS:
        face = load_pretrained().synthesize(_SHOWN_PERSON, yaw, size=384, scheme=found.scheme)
        panels.append((f"A virtual face at {yaw} degrees", face["image"], face["keypoints"]))
    figure = Figure(figsize=(15, 5.3), layout="constrained")
    for axes, (title, image, points) in zip(figure.subplots(1, 3), panels, strict=True):
        axes.imshow(image, cmap="gray")
        axes.scatter(*points.T, s=9, c="lime")
        if len(points) <= _MAX_NUMBERED_POINTS:
            for number, xy in enumerate(points):
                axes.annotate(str(number), xy, (2, 2), textcoords="offset points", fontsize=8, color="yellow")
        axes.set_title(title)
        axes.set_axis_off()
    with atomic_picture(path) as file:
        figure.savefig(file, format="png")
