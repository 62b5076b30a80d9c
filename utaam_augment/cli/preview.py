"""Draw labelled photos with their re-posed copies, FaceMix's faces, and the poses before and after."""

import argparse
import sys
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from ..edit.face_mix import Mix
from ..edit.fitted_face import self_occluded
from ..edit.recipes import ReposeRecipe
from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..io.annotations import read_annotations
from ..io.atomic import new_file, refuse_existing
from ..io.fields import judge_fields
from ..io.images import write_image
from ..io.photos import Photos
from ..model.utaam import UTAAM, resolve_model
from ..pose.crossed_sides import uncross_faces
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import shape_fitter
from ..sample.sample import Sample, crop_sample, make_sample
from ..sample.sequences import Samples
from ..sample.survey import Survey
from .options import (
    DESCRIBES_OPTION,
    add_face_arguments,
    add_look_arguments,
    add_reading_arguments,
    whole_number,
)

_TILE = 192
_TITLE_HEIGHT = 21
_POSES = 2000
"""The most faces whose poses are plotted."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="IN", type=Path, help="a folder of .pts files, or an annotation file"
    )
    parser.add_argument("out", metavar="OUT.png", type=Path, help="the picture to write; it must not exist")
    parser.add_argument("--rows", type=whole_number(1, 100), default=5, help="faces to show (default: 5)")
    parser.add_argument("--copies", type=whole_number(1, 30), default=5, help="of each face (default: 5)")
    parser.add_argument("--seed", type=whole_number(0, 2**64 - 1), default=0)
    add_look_arguments(parser)
    add_reading_arguments(parser)
    add_face_arguments(parser, "changes in", "told from the points")


def run(args: argparse.Namespace) -> None:
    refuse_existing(args.out)
    annotations, model = read_annotations(args.source, args.images, args.columns), resolve_model(args.model)
    if report := annotations.report():
        print(f"left out: {report}", file=sys.stderr)
    scheme = settle_scheme(Photos(annotations.faces), model, args.scheme)
    uncross_faces(annotations, shape_fitter(model, scheme))
    rng = np.random.default_rng(args.seed)
    faces = [annotations.faces[i] for i in rng.permutation(len(annotations.faces))[:_POSES]]
    shapes = [face.keypoints for face in faces]
    keys, _ = judge_fields(annotations, dict(args.describes))
    changes = args.yaw, args.pitch, args.max_yaw, args.lighting, args.expression
    recipe = ReposeRecipe(model, scheme, *changes, labelled_like=shapes, held=keys.held)
    for note in keys.notes(recipe.barred, DESCRIBES_OPTION):
        print(note, file=sys.stderr)

    rows = []
    for face in tqdm(faces[: args.rows], "Turning", unit="face"):
        shown = ~self_occluded(recipe.editor.fitter, face.keypoints)
        sample = make_sample(face.read_photo(), face.keypoints, visible=shown)
        samples = [sample, *(recipe(sample, rng) for _ in range(args.copies))]
        rows.append(np.hstack([with_points(crop_sample(one, _TILE, MARGIN)) for one in samples]))
    mix = _mix(Photos(annotations.faces), model, scheme, args)
    rows += [np.hstack([with_points(one) for one in row]) for row in mix]
    before = recipe.editor.fitter.poses(shapes)
    after = recipe.turned_poses(shapes * min(args.copies, _POSES // len(shapes)), rng)
    with new_file(args.out) as path:
        write_image(path, np.vstack([*rows, _histograms(before, after, rows[0].shape[1])]))
    print(f"wrote {args.out}")


def _mix(real: Samples, model: UTAAM, scheme: SchemeLike, args: argparse.Namespace) -> list[list[Sample]]:
    """A row for each source that `FaceMix` chooses for these photos. It prints their shares."""
    survey = Survey(real)
    mix = Mix.for_survey(survey, model, scheme, args.max_yaw, None)
    partners = mix.partners_from(survey)
    find_partner = partners.draw if partners else None
    print(f"utaam-augment: {mix.plan}", file=sys.stderr)
    rng = np.random.default_rng(args.seed)
    rows: list[list[Sample]] = []
    for source, share in zip(mix.plan.sources, mix.plan.shares(), strict=True):
        rows.append([])
        for index in rng.integers(len(real), size=args.copies + 1).tolist():
            face = real[index]
            change = mix.change(source, face["keypoints"], face["image"].shape, rng, find_partner)
            rows[-1].append(crop_sample(change.sample(face) if change else face, _TILE, MARGIN))
        tile, title = rows[-1][0]["image"], f"{source}: {share:.0%}"
        tile[:_TITLE_HEIGHT] = 0
        cv2.putText(tile, title, (4, 15), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
    return rows


def with_points(sample: Sample) -> np.ndarray:
    """The image with its visible points in green and the others in red."""
    image, subpixel = sample["image"].copy(), 16
    for point, visible in zip(sample["keypoints"], sample["visible"], strict=True):
        if np.abs(point).max() < 10_000:
            centre = tuple(np.rint(subpixel * point).astype(int).tolist())
            cv2.circle(image, centre, subpixel, (0, 255, 0) if visible else (255, 40, 40), -1, cv2.LINE_AA, 4)
    return image


def _histograms(before: np.ndarray, after: np.ndarray, width: int) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(((width + 0.5) / 100, 2.4), dpi=100, layout="constrained")
    for column, (axes, name, limit) in enumerate(
        zip(figure.subplots(1, 2), ("yaw", "pitch"), (90, 45), strict=True)
    ):
        for poses, label in (before, "photos"), (after, "re-posed"):
            weights = np.full(len(poses), 100 / max(len(poses), 1))
            axes.hist(
                poses[:, column], np.linspace(-limit, limit, 31), weights=weights, alpha=0.55, label=label
            )
        axes.set(xlabel=f"{name}, degrees", ylabel="% of faces")
    axes.legend()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[:, :width, :3]
