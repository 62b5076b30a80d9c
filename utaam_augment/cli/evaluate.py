"""Measure detectors on labelled faces: NME, failure rate, AUC, error by yaw and a CED plot."""

import argparse
import math
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .. import metrics
from ..detectors.detector import Detector, load_detector
from ..geometry.schemes import Scheme
from ..io.annotations import read_annotations
from ..io.atomic import new_file, refuse_existing
from ..io.face import Face
from ..pose.crossed_sides import uncross_faces
from ..pose.fit import shape_fitter
from ..pose.scheme_matching import find_scheme
from .options import add_reading_arguments
from .predict import predict_faces

PLOT_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")
_EYES_APART = {"corners": 0.22, "pupils": 0.15}
"""One eye is hidden where they are under this share of the box's diagonal apart: half the frontal one."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("detectors", metavar="DETECTOR", type=Path, nargs="+", help="files that train wrote")
    parser.add_argument(
        "source", metavar="IN", type=Path, help="a folder of .pts files or an annotation file"
    )
    parser.add_argument(
        "--normalise",
        "--normalize",
        choices=("corners", "pupils", "box"),
        help="outer eye corners, pupils, or the points' box (default: the eyes, and the box for profiles)",
    )
    parser.add_argument(
        "--threshold", type=float, default=10.0, help="the NME, in percent, of a failure (default: 10)"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="a new .png, .pdf or .svg for the CED plot")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if not 0 < args.threshold < math.inf:
        raise ValueError(f"--threshold must be positive, not {args.threshold}")
    if args.plot:
        refuse_existing(args.plot)
        if args.plot.suffix.lower() not in PLOT_SUFFIXES:
            raise ValueError(f"{args.plot}: a plot's name must end in one of {', '.join(PLOT_SUFFIXES)}")
    detectors = {str(path): load_detector(path) for path in args.detectors}
    faces = labelled_faces(args.source, args.images, args.columns, {d.n_points for d in detectors.values()})
    report(detectors, faces, args.normalise, args.threshold, args.plot)


def labelled_faces(source: Path, images: Path | None, columns: str | None, counts: set[int]) -> list[Face]:
    """The faces of ``source``, if they have the number of points that the detectors give."""
    annotations = read_annotations(source, images, columns)
    if left_out := annotations.report():
        print(f"left out: {left_out}", file=sys.stderr)
    n_points = len(annotations.faces[0].keypoints)
    if others := counts - {n_points}:
        raise ValueError(f"{source} has {n_points} points per face, but a detector has {min(others)}")
    if scheme := find_scheme([face.keypoints for face in annotations.faces]):
        uncross_faces(annotations, shape_fitter(None, scheme))
    return annotations.faces


def report(
    detectors: Mapping[str, Detector],
    faces: Sequence[Face],
    by: str | None = None,
    threshold: float = 10.0,
    plot: Path | None = None,
) -> None:
    """Print a column of measures for each detector.

    A profile has no distance between its eyes. Unless ``by`` is given, a set with any gets a second table.
    """
    truth = np.stack([face.keypoints for face in faces])
    scheme = next((detector.scheme for detector in detectors.values() if detector.scheme), None)
    if scheme is None and by not in (None, "box"):
        raise ValueError("the detector has no scheme that says where the eyes are: use --normalise box")
    tables = (
        _tables(truth, scheme) if by is None else {by: np.isfinite(metrics.normaliser(truth, by, scheme))}
    )
    if by and not tables[by].any():
        raise ValueError(f"no face has its {metrics.NORMALISERS[by]} labelled: try another --normalise")
    yaws = shape_fitter(None, scheme).poses(truth)[:, 0] if scheme else np.full(len(truth), np.nan)
    missing = np.full(truth.shape[1:], np.nan)
    found = predict_faces(list(detectors.values()), faces)
    predicted = np.array([[missing if shape is None else shape for shape in points] for points in found])
    for by, chosen in tables.items():
        columns = (metrics.nme(points[chosen], truth[chosen], by, scheme) for points in predicted)
        errors = dict(zip(detectors, columns, strict=True))
        skipped = "" if chosen.all() else f"; {(~chosen).sum():,} more do not show those points"
        print(f"{chosen.sum():,} faces, errors in percent of the {metrics.NORMALISERS[by]}{skipped}")
        _print_table(errors, yaws[chosen], threshold)
    if plot:
        with new_file(plot) as path:
            metrics.save_ced(path, errors, list(tables)[-1], threshold)


def _tables(truth: np.ndarray, scheme: Scheme | None) -> dict[str, np.ndarray]:
    """The default normalisers, and the faces that each one measures."""
    diagonals = metrics.normaliser(truth, "box")
    by_box = {"box": np.isfinite(diagonals)}
    if scheme is None or not (scheme.eye_corners or scheme.pupils):
        return by_box
    by = "corners" if scheme.eye_corners else "pupils"
    both_eyes = metrics.normaliser(truth, by, scheme) > _EYES_APART[by] * diagonals
    if not both_eyes.any():
        return by_box
    return {by: both_eyes} | ({} if both_eyes.all() else by_box)


def _print_table(errors: dict[str, np.ndarray], yaws: np.ndarray, threshold: float) -> None:
    # A face with an unusable box or photo is a failure, but has no error to average.
    finite = [np.where(np.isinf(column), np.nan, column) for column in errors.values()]
    rows = {"": list(errors), "NME": [f"{np.nanmean(column):.2f}" for column in finite]}
    rows[f"failures above {threshold:g}"] = [
        f"{metrics.failure_rate(e, threshold):.1%}" for e in errors.values()
    ]
    rows[f"AUC up to {threshold:g}"] = [f"{metrics.auc(e, threshold):.3f}" for e in errors.values()]
    for bands in zip(*(metrics.error_by_yaw(column, yaws) for column in finite), strict=True):
        low, high, count, _ = bands[0]
        if count:
            rows[f"NME at yaw {low}-{high} ({count:,} faces)"] = [f"{band.error:.2f}" for band in bands]
    for title, cells in rows.items():
        columns = (cell.rjust(max(len(name), 6)) for cell, name in zip(cells, errors, strict=True))
        print(title.ljust(max(map(len, rows))), *columns, sep="  ")
