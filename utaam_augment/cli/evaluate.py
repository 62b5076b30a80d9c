"""Measure detectors on labelled faces: NME, failure rate, AUC, error by yaw and a CED plot."""

import argparse
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .. import metrics
from ..detectors.detector import Detector, load_detector
from ..geometry.schemes import Scheme
from ..io.atomic import new_file, refuse_existing
from ..io.face import Face
from ..pose.crossed_sides import uncross_faces
from ..pose.fit import shape_fitter
from ..pose.scheme_matching import find_scheme
from .options import SOURCE_HELP, add_reading_arguments, read_labels
from .predict import predict_faces

PLOT_SUFFIXES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")
_EYES_APART = {"corners": 0.22, "pupils": 0.15}
"""Half a frontal face's distance between the eyes, in box diagonals. Below it, one eye counts as hidden."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("detectors", metavar="DETECTOR", type=Path, nargs="+", help="files that train wrote")
    parser.add_argument("source", metavar="IN", type=Path, help=SOURCE_HELP)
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
    """Read the test faces, and check that they have as many points as each detector, given in ``counts``."""
    annotations = read_labels(source, images, columns)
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

    ``by`` names the normaliser of the errors. By default it is the distance between the eyes. That fails
    for profiles, so a set with any gets a second table, normalised by the box. ``plot`` shows the last table.
    """
    truth = np.stack([face.keypoints for face in faces])
    scheme = next((detector.scheme for detector in detectors.values() if detector.scheme), None)
    if scheme is None and by not in (None, "box"):
        raise ValueError("the detector has no scheme that says where the eyes are: use --normalise box")
    if by is None:
        tables = _default_tables(truth, scheme)
    else:
        tables = {by: np.isfinite(metrics.normaliser(truth, by, scheme))}
        if not tables[by].any():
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


def _default_tables(truth: np.ndarray, scheme: Scheme | None) -> dict[str, np.ndarray]:
    """Choose the normalisers to report, each with a mask of the faces that it can measure."""
    diagonals = metrics.normaliser(truth, "box")
    by_box = {"box": np.isfinite(diagonals)}
    if scheme is None or not (scheme.eye_corners or scheme.pupils):
        return by_box
    by = "corners" if scheme.eye_corners else "pupils"
    both_eyes = metrics.normaliser(truth, by, scheme) > _EYES_APART[by] * diagonals
    if not both_eyes.any():
        return by_box
    return {by: both_eyes} if both_eyes.all() else {by: both_eyes, **by_box}


def _print_table(errors: dict[str, np.ndarray], yaws: np.ndarray, threshold: float) -> None:
    # A face with an unusable box or photo is a failure, but has no error to average.
    finite = [np.where(np.isinf(column), np.nan, column) for column in errors.values()]
    rows = {
        "": list(errors),
        "NME": [f"{np.nanmean(column):.2f}" for column in finite],
        f"failures above {threshold:g}": [
            f"{metrics.failure_rate(e, threshold):.1%}" for e in errors.values()
        ],
        f"AUC up to {threshold:g}": [f"{metrics.auc(e, threshold):.3f}" for e in errors.values()],
    }
    for bands in zip(*(metrics.error_by_yaw(column, yaws) for column in finite), strict=True):
        low, high, count, _ = bands[0]
        if count:
            rows[f"NME at yaw {low}-{high} ({count:,} faces)"] = [f"{band.error:.2f}" for band in bands]
    for title, cells in rows.items():
        columns = (cell.rjust(max(len(name), 6)) for cell, name in zip(cells, errors, strict=True))
        print(title.ljust(max(map(len, rows))), *columns, sep="  ")
