"""Draw labelled photos with their re-posed copies, FaceMix's faces, and the poses before and after."""

import argparse
import sys
import textwrap
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from ..edit.change import FaceChange
from ..edit.face_mix import Mix
from ..edit.fitted_face import self_occluded
from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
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
from . import options
from .augment import repose_recipe
from .drawing import draw_points
from .options import MAX_SEED, whole_number

_TILE = 192
_LINE_HEIGHT = 14
_LINE_LETTERS = 30
_MAX_PLOTTED_POSES = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", type=Path, help=options.SOURCE_HELP)
    parser.add_argument("out", metavar="OUT.png", type=Path, help="the picture to write; it must not exist")
    parser.add_argument("--rows", type=whole_number(1, 100), default=5, help="faces to show (default: 5)")
    parser.add_argument("--copies", type=whole_number(1, 30), default=5, help="copies per face (default: 5)")
    parser.add_argument("--seed", type=whole_number(0, MAX_SEED), default=0)
    options.add_look_arguments(parser)
    options.add_reading_arguments(parser)
    options.add_model_arguments(parser)
    options.add_angle_arguments(parser, "changes in")


def run(args: argparse.Namespace) -> None:
    refuse_existing(args.out)
    annotations = options.read_labels(args.source, args.images, args.columns)
    model = resolve_model(args.model)
    scheme = settle_scheme(Photos(annotations.faces), model, args.scheme)
    uncross_faces(annotations, shape_fitter(model, scheme))
    rng = np.random.default_rng(args.seed)
    faces = [annotations.faces[i] for i in rng.permutation(len(annotations.faces))[:_MAX_PLOTTED_POSES]]
    shapes = [face.keypoints for face in faces]
    keys, _ = judge_fields(annotations, dict(args.describes))
    recipe = repose_recipe(args, model, scheme, shapes, len(annotations.faces), keys)

    rows = []
    for face in tqdm(faces[: args.rows], "Turning", unit="face"):
        shown = ~self_occluded(recipe.editor.fitter, face.keypoints)
        sample = make_sample(face.read_photo(), face.keypoints, visible=shown)
        changes = [None, *(recipe.change(sample, rng) for _ in range(args.copies))]
        rows.append(np.hstack([_tile(sample, change) for change in changes]))
    rows += _mix_rows(Photos(annotations.faces), model, scheme, args)
    before = recipe.editor.fitter.poses(shapes)
    repeats = min(args.copies, _MAX_PLOTTED_POSES // len(shapes))
    after = recipe.turned_poses(shapes * repeats, rng)
    with new_file(args.out) as path:
        write_image(path, np.vstack([*rows, _histograms(before, after, rows[0].shape[1])]))
    print(f"wrote {args.out}")


def _mix_rows(real: Samples, model: UTAAM, scheme: SchemeLike, args: argparse.Namespace) -> list[np.ndarray]:
    """Draw a row of tiles for each source that `FaceMix` chooses for these photos, and print its plan."""
    survey = Survey(real)
    mix = Mix.for_survey(survey, model, scheme, max_yaw=args.max_yaw, occluders=args.occluders)
    partners = mix.partners_from(survey)
    find_partner = partners.draw if partners else None
    print(f"utaam-augment: {mix.plan}", file=sys.stderr)
    rng = np.random.default_rng(args.seed)
    rows = []
    for source, share in zip(mix.plan.sources, mix.plan.shares(), strict=True):
        tiles = []
        for index in rng.integers(len(real), size=args.copies + 1).tolist():
            face = real[index]
            change = mix.change(source, face["keypoints"], face["image"].shape, rng, find_partner)
            tiles.append(_tile(face, change))
        _write(tiles[0], f"{source}: {share:.0%}", top=0)
        rows.append(np.hstack(tiles))
    return rows


def _tile(photo: Sample, change: FaceChange | None) -> np.ndarray:
    """Draw a face with its points, above a caption that says what was done to it."""
    face = with_points(crop_sample(change.sample(photo) if change else photo, _TILE, MARGIN))
    tile = np.pad(face, ((0, 2 * _LINE_HEIGHT), (0, 0), (0, 0)))
    _write(tile, change.description if change else "your photo", top=_TILE)
    return tile


def _write(tile: np.ndarray, text: str, top: int) -> None:
    for line in textwrap.wrap(text, _LINE_LETTERS):
        tile[top : top + _LINE_HEIGHT] = 0
        top += _LINE_HEIGHT
        cv2.putText(tile, line, (3, top - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.36, (255, 255, 255), 1, cv2.LINE_AA)


def with_points(sample: Sample) -> np.ndarray:
    """Return a copy of the image with its visible points drawn in green and the others in red."""
    image = sample["image"].copy()
    draw_points(image, sample["keypoints"], sample["visible"])
    return image


def _histograms(before: np.ndarray, after: np.ndarray, width: int) -> np.ndarray:
    """Plot the yaw and pitch of the photos and of their copies, as an RGB image ``width`` pixels wide."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure(((width + 0.5) / 100, 2.4), dpi=100, layout="constrained")
    for column, (name, limit) in enumerate([("yaw", 90), ("pitch", 45)]):
        axes = figure.add_subplot(1, 2, column + 1)
        bins = np.linspace(-limit, limit, 31).tolist()
        for poses, label in (before, "photos"), (after, "re-posed"):
            weights = np.full(len(poses), 100 / max(len(poses), 1))
            axes.hist(poses[:, column], bins, weights=weights, alpha=0.55, label=label)
        axes.set(xlabel=f"{name}, degrees", ylabel="% of faces")
    axes.legend()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[:, :width, :3]
