"""Find the landmarks of faces with a trained detector."""

import argparse
import math
import os
import re
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..detectors.confidence import LOW_CONFIDENCE
from ..detectors.detector import Detector, load_detector
from ..geometry.boxes import face_size
from ..io.annotations import FORMATS, by_photo, write_annotations
from ..io.atomic import new_file, refuse_existing
from ..io.boxes import faces_to_label
from ..io.face import NO_POINTS, Face
from ..io.formats.pts import write_pts
from ..io.images import WRITTEN, is_image, write_image
from ..support.threads import map_in_threads
from .drawing import draw_points
from .jobs.job import check_outside
from .options import UNLABELLED_HELP, add_reading_arguments

_FILE_SUFFIXES = (*filter(None, FORMATS.values()), ".tsv", ".pts")
_LIKE_A_SUFFIX = re.compile(r"\.[a-z]{2,4}", re.IGNORECASE)
_DOT_RADIUS = 0.008
"""The radius of a drawn point, in face sizes."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("detector", metavar="DETECTOR", type=Path, help="a file that train wrote")
    parser.add_argument("source", metavar="IN", type=Path, help=f"{UNLABELLED_HELP}; or one image")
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
    parser.add_argument(
        "--min-confidence",
        type=float,
        default=0.0,
        metavar="LEVEL",
        help="leave out the faces whose confidence, from 0 to 1, is lower (default: keep all)",
    )
    parser.add_argument(
        "--draw",
        type=Path,
        metavar="PICTURES",
        help="also draw the points, red where doubtful: a new folder, or a .png or .jpg for one photo",
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    _check_outputs(args)
    if not 0 <= args.min_confidence <= 1:
        raise ValueError(f"--min-confidence must be from 0 to 1, not {args.min_confidence:g}")
    detector = load_detector(args.detector)
    faces = _faces(args)
    if args.draw and _is_picture(args.draw) and len(by_photo(faces)) > 1:
        raise ValueError(f"{args.draw} can show one photo, but {args.source} has more: give --draw a folder")
    found = [face for face in predict_faces([detector], faces)[0] if face]
    kept = [face for face in found if not _is_below(face, args.min_confidence)]
    if not kept:
        raise ValueError(f"no face has a confidence of {args.min_confidence:g} or more")
    if args.out.suffix.lower() == ".pts":
        _write_one(args.out, kept)
    else:
        write_annotations(args.out, kept)
    noun = "face" if len(kept) == 1 else "faces"
    print(f"wrote the model-labelled points of {len(kept):,} {noun} to {args.out}")
    if n_left_out := len(found) - len(kept):
        print(f"left out {n_left_out:,} with a confidence under {args.min_confidence:g}")
    if args.draw:
        _draw(args.draw, found)


def predict_faces(detectors: Sequence[Detector], faces: Sequence[Face]) -> list[list[Face | None]]:
    """Return each face as each detector labels it. A bad box or photo gives None and a note on stderr."""
    results: list[list[Face | None]] = [[None] * len(faces) for _ in detectors]
    photos: dict[object, list[int]] = {}
    for index, face in enumerate(faces):
        photos.setdefault((face.image, face.size), []).append(index)

    def label_photo(indices: list[int]) -> list[str]:
        """Fill in the results of one photo's faces, and return their problems."""
        read = cache(faces[indices[0]].read_photo)
        problems = []
        for index in indices:
            face = faces[index]
            try:
                for found, detector in zip(results, detectors, strict=True):
                    found[index] = _labelled(face, read(), detector)
            except (ValueError, OSError) as error:
                problems.append(f"{face.source or face.image}: {error}")
        return problems

    work = map_in_threads(label_photo, list(photos.values()))
    problems = list(chain(*tqdm(work, "predicting", len(photos), unit="photo", disable=len(photos) < 2)))
    if len(problems) == len(faces):
        raise ValueError(problems[0])
    if problems:
        print(f"no points for {len(problems)} of {len(faces)} faces (first: {problems[0]})", file=sys.stderr)
    n_doubtful = max(sum(_is_below(face, LOW_CONFIDENCE) for face in found if face) for found in results)
    if n_doubtful > (len(faces) - len(problems)) / 2:
        doubt = "is each photo a crop of one face? If not, give boxes"
        if not faces[0].bare:
            doubt = "are the boxes x_min, y_min, x_max, y_max, and around the faces?"
        warnings.warn(
            f"the confidence is low for {n_doubtful:,} of {len(faces):,} faces: {doubt}", stacklevel=1
        )
    return results


def _labelled(face: Face, image: np.ndarray, detector: Detector) -> Face:
    box = None if face.bare else face.any_box
    if detector.has_confidence:
        points, confidence = detector.predict(image, box, return_confidence=True)
    else:
        points, confidence = detector.predict(image, box), math.nan
    return Face(face.image, points, face.box, size=face.size, bits=face.bits, confidence=confidence)


def _is_below(face: Face, level: float) -> bool:
    return face.confidence is not None and face.confidence < level


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in WRITTEN


def _check_outputs(args: argparse.Namespace) -> None:
    """Refuse, before any long work, an output that exists or whose name promises another kind of file."""
    out = args.out
    if out.suffix.lower() in _FILE_SUFFIXES:
        refuse_existing(out)
    else:
        advice = "; for a picture, add --draw" if is_image(out) else ""
        _check_folder(out, args.source, f"OUT takes points, as one of {', '.join(_FILE_SUFFIXES)}{advice}")
    if args.draw and _is_picture(args.draw):
        refuse_existing(args.draw)
    elif args.draw:
        _check_folder(args.draw, args.source, "--draw takes a .png or .jpg file")
        if args.draw.resolve().is_relative_to(out.resolve()) or out.resolve().is_relative_to(
            args.draw.resolve()
        ):
            raise ValueError("give OUT and --draw separate places")


def _check_folder(folder: Path, source: Path, files_taken: str) -> None:
    if not (folder.is_dir() and not any(folder.iterdir())):
        refuse_existing(folder)
        if _LIKE_A_SUFFIX.fullmatch(folder.suffix):
            raise ValueError(f"cannot write {folder}: {files_taken}. Or name a folder, without that suffix")
    check_outside(folder, source)


def _faces(args: argparse.Namespace) -> list[Face]:
    if not args.box:
        return faces_to_label(args.source, args.images, args.columns)
    if not is_image(args.source):
        raise ValueError("--box needs IN to be one image")
    return [Face(args.source.absolute(), NO_POINTS, np.array(box, np.float32)) for box in args.box]


def _write_one(path: Path, faces: Sequence[Face]) -> None:
    if len(faces) != 1:
        raise ValueError(f"a .pts file holds one face, not {len(faces)}: make OUT a folder or a .csv file")
    with new_file(path) as spare:
        write_pts(spare, faces[0].keypoints)


def _draw(out: Path, faces: Sequence[Face]) -> None:
    """Save each photo with its faces' points, in a file ``out`` or under its own name in a folder ``out``."""
    photos = by_photo(faces)
    base = os.path.commonpath([photo.parent for photo in photos])
    for photo, own in tqdm(photos.items(), desc="drawing", unit="photo", disable=len(photos) < 2):
        image = own[0].read_photo().copy()
        for face in own:
            is_sure = np.full(len(face.keypoints), not _is_below(face, LOW_CONFIDENCE))
            draw_points(
                image, face.keypoints, is_sure, max(1, _DOT_RADIUS * float(face_size(face.keypoints)))
            )
        name = photo.relative_to(base)
        with new_file(
            out if _is_picture(out) else out / (name if _is_picture(name) else f"{name}.jpg")
        ) as spare:
            write_image(spare, image)
    print(f"drew them in {out}")
