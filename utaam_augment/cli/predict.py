"""Find the landmarks of boxed faces with a trained detector."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..detectors.detector import Detector, check_box, load_detector
from ..io.annotations import FORMATS, write_annotations
from ..io.atomic import new_file, refuse_existing
from ..io.boxes import read_boxes
from ..io.face import NO_POINTS, Face
from ..io.formats.pts import write_pts
from ..io.images import image_exists, is_image
from ..support.arguments import shortened
from .jobs.job import check_outside
from .options import add_reading_arguments

LOW_CONFIDENCE = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("detector", metavar="DETECTOR", type=Path, help="a file that train wrote")
    parser.add_argument(
        "source",
        metavar="IN",
        type=Path,
        help="a folder with a boxes.csv or .pts files, an annotation file with boxes, or one image",
    )
    parser.add_argument(
        "out",
        metavar="OUT",
        type=Path,
        help="a new .csv, .xml (dlib), .json (COCO), .txt (WFLW) or .yaml (YOLO) file, or folder for .pts",
    )
    parser.add_argument(
        "--box",
        type=float,
        nargs=4,
        action="append",
        metavar=("X_MIN", "Y_MIN", "X_MAX", "Y_MAX"),
        help="where IN is one image, a face in it; repeat it for more",
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not args.out.is_dir() or any(args.out.iterdir()):
        refuse_existing(args.out)
    if args.out.suffix.lower() not in {*filter(None, FORMATS.values()), ".tsv", ".pts"}:
        check_outside(args.out, args.source)
    detector = load_detector(args.detector)
    faces = _boxed_faces(args)
    (points,) = predict_faces([detector], faces)
    found = [
        Face(face.image, keypoints, face.box, size=face.size)
        for face, keypoints in zip(faces, points, strict=True)
        if keypoints is not None
    ]
    if args.out.suffix.lower() == ".pts":
        _write_one(args.out, found)
    else:
        write_annotations(args.out, found)
    print(f"wrote the points of {len(found):,} face{'s' * (len(found) != 1)} to {args.out}")


def predict_faces(detectors: Sequence[Detector], faces: Sequence[Face]) -> list[list[np.ndarray | None]]:
    """Each detector's points for each face; None, with one line on stderr, for a bad box or photo."""
    results: list[list[np.ndarray | None]] = [[] for _ in detectors]
    problems, shown = [], None
    doubted = [0] * len(detectors)
    for face in tqdm(faces, desc="predicting", unit="face", disable=len(faces) < 2):
        usable = True
        try:
            if shown != (face.image, face.size):
                image, shown = face.read_photo(), (face.image, face.size)
            check_box(face.any_box, image.shape)
        except (ValueError, OSError) as error:
            usable = False
            problems.append(f"{face.source or face.image}: {error}")
        for number, (detector, found) in enumerate(zip(detectors, results, strict=True)):
            if usable and detector.has_confidence:
                points, confidence = detector.predict(image, face.any_box, return_confidence=True)
                doubted[number] += confidence < LOW_CONFIDENCE
                found.append(points)
            else:
                found.append(detector.predict(image, face.any_box) if usable else None)
    if len(problems) == len(faces):
        raise ValueError(problems[0])
    if problems:
        print(f"no points for {len(problems)} of {len(faces)} faces (first: {problems[0]})", file=sys.stderr)
    if max(doubted) > (len(faces) - len(problems)) / 2:
        warnings.warn(
            f"the confidence is low for {max(doubted):,} of {len(faces):,} faces: are the boxes "
            "x_min, y_min, x_max, y_max, and of the kind that the detector was trained with?",
            stacklevel=1,
        )
    return results


def _boxed_faces(args: argparse.Namespace) -> list[Face]:
    if is_image(args.source) != bool(args.box):
        raise ValueError("one image needs --box, and --box needs IN to be one image")
    if args.box:
        return [Face(args.source.absolute(), NO_POINTS, np.array(box, np.float32)) for box in args.box]
    listed = read_boxes(args.source, args.images, args.columns)
    missing = {face.image for face in listed if not image_exists(face.image)}
    faces = [face for face in listed if face.image not in missing]
    if not faces:
        advice = (
            f"{shortened(min(missing))} is missing"
            if missing
            else "add a boxes.csv: file,x_min,y_min,x_max,y_max"
        )
        raise ValueError(f"{args.source} has no face box with an image; {advice}")
    if missing:
        print(f"left out: {len(missing)} missing images (first: {shortened(min(missing))})", file=sys.stderr)
    return faces


def _write_one(path: Path, faces: Sequence[Face]) -> None:
    if len(faces) != 1:
        raise ValueError(f"a .pts file holds one face, not {len(faces)}: make OUT a folder or a .csv file")
    with new_file(path) as spare:
        write_pts(spare, faces[0].keypoints)
