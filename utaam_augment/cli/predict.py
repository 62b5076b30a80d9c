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
        help="a face's box, when IN is one image; repeat it for more faces",
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    is_empty_folder = args.out.is_dir() and not any(args.out.iterdir())
    if not is_empty_folder:
        refuse_existing(args.out)
    file_suffixes = {*filter(None, FORMATS.values()), ".tsv", ".pts"}
    if args.out.suffix.lower() not in file_suffixes:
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
    noun = "face" if len(found) == 1 else "faces"
    print(f"wrote the points of {len(found):,} {noun} to {args.out}")


def predict_faces(detectors: Sequence[Detector], faces: Sequence[Face]) -> list[list[np.ndarray | None]]:
    """Return each detector's points for each face. A bad box or photo gives None and a note on stderr."""
    results: list[list[np.ndarray | None]] = [[None] * len(faces) for _ in detectors]
    n_doubtful = [0] * len(detectors)
    problems = []
    loaded_photo = None
    for index, face in enumerate(tqdm(faces, desc="predicting", unit="face", disable=len(faces) < 2)):
        try:
            if loaded_photo != (face.image, face.size):
                image = face.read_photo()
                loaded_photo = (face.image, face.size)
            check_box(face.any_box, image.shape)
        except (ValueError, OSError) as error:
            problems.append(f"{face.source or face.image}: {error}")
            continue
        for number, detector in enumerate(detectors):
            if detector.has_confidence:
                points, confidence = detector.predict(image, face.any_box, return_confidence=True)
                if confidence < LOW_CONFIDENCE:
                    n_doubtful[number] += 1
            else:
                points = detector.predict(image, face.any_box)
            results[number][index] = points
    if len(problems) == len(faces):
        raise ValueError(problems[0])
    if problems:
        print(f"no points for {len(problems)} of {len(faces)} faces (first: {problems[0]})", file=sys.stderr)
    if max(n_doubtful) > (len(faces) - len(problems)) / 2:
        warnings.warn(
            f"the confidence is low for {max(n_doubtful):,} of {len(faces):,} faces: are the boxes "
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
        advice = "add a boxes.csv: file,x_min,y_min,x_max,y_max"
        if missing:
            advice = f"{shortened(min(missing))} is missing"
        raise ValueError(f"{args.source} has no face box with an image; {advice}")
    if missing:
        print(f"left out: {len(missing)} missing images (first: {shortened(min(missing))})", file=sys.stderr)
    return faces


def _write_one(path: Path, faces: Sequence[Face]) -> None:
    if len(faces) != 1:
        raise ValueError(f"a .pts file holds one face, not {len(faces)}: make OUT a folder or a .csv file")
    with new_file(path) as spare:
        write_pts(spare, faces[0].keypoints)
