"""Describe the pretrained model, a model file, or a set of labelled photos."""

import argparse
from pathlib import Path

import numpy as np

from .. import __version__
from ..io.annotations import read_annotations
from ..model.utaam import PRETRAINED, resolve_model
from ..pose.crossed_sides import uncross_faces
from ..pose.fit import shape_fitter
from ..pose.scheme_matching import find_scheme
from ..support.arguments import printable
from .options import add_reading_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path",
        nargs="?",
        help="a model's .npz, a folder or an annotation file (default: the pretrained model)",
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    is_model = args.path is None or args.path in PRETRAINED or Path(args.path).suffix.lower() == ".npz"
    facts = _model_facts(args.path) if is_model else _photo_facts(args)
    print(f"utaam-augment {__version__}")
    for name, value in facts.items():
        if value:
            print(f"{name + ':':<15}{printable(value)}")


def _model_facts(path: str | None) -> dict[str, object]:
    model = resolve_model(path)
    return {
        "model": model.name,
        "points": f"{model.n_points}, {'with' if model.mirror is not None else 'without'} a mirror order",
        "people": len(model.identities),
        "yaw": "{:g} to {:g} degrees".format(*model.yaw_range),
        "pitch": "{:g} to {:g} degrees".format(*model.pitch_range),
        "expressions": ", ".join(model.expressions),
        "lights": ", ".join(model.illuminations),
        "shape ranks": " x ".join(map(str, model.shape.core.shape)),
        "texture ranks": " x ".join(map(str, model.texture.ranks)),
        "texture": "{1} x {0} texels".format(*model.mesh.size),
        "credit": model.credit,
    }


def _photo_facts(args: argparse.Namespace) -> dict[str, object]:
    annotations = read_annotations(args.path, args.images, args.columns)
    faces = annotations.faces
    scheme = find_scheme([face.keypoints for face in faces])
    layout = f"the scheme {scheme.name}" if scheme else "no built-in scheme"
    facts: dict[str, object] = {
        "format": annotations.format,
        "faces": f"{len(faces):,} in {len({face.image for face in faces}):,} photos",
        "points": f"{len(faces[0].keypoints)}, in {layout}",
        "left out": annotations.report(),
    }
    if scheme:
        fitter = shape_fitter(None, scheme)
        uncross_faces(annotations, fitter)
        yaws = np.abs(fitter.poses(face.keypoints for face in faces)[:, 0])
        facts["turned"] = f"{(yaws > 30).sum() / len(faces):.0%} by more than 30 degrees of yaw"
        if misshapen := [face.image for face, yaw in zip(faces, yaws, strict=True) if np.isnan(yaw)]:
            facts["not a face"] = f"{len(misshapen):,} (first: {misshapen[0]}); the check command lists them"
    return facts
