"""Measure detectors, or files of their predictions: NME, failure rate, AUC, error by yaw, a stress test."""

import argparse
import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .. import metrics
from ..detectors.detector import Detector, load_detector
from ..geometry.schemes import Scheme
from ..io.annotations import Annotations
from ..io.atomic import new_file
from ..io.face import Face
from ..io.photos import Photos
from ..io.predictions import read_predictions
from ..pose.crossed_sides import uncross_faces
from ..pose.fit import shape_fitter
from ..pose.scheme_matching import find_scheme
from .options import SOURCE_HELP, add_reading_arguments, check_plot_path, read_labels
from .predict import predict_faces

_EYES_APART = {"corners": 0.22, "pupils": 0.15}
"""Half a frontal face's distance between the eyes, in box diagonals. Below it, one eye counts as hidden."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "detectors",
        metavar="DETECTOR",
        type=Path,
        nargs="+",
        help="files that train wrote, or any detector's points for IN, as an annotation file or a folder",
    )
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
    parser.add_argument(
        "--stress", action="store_true", help="also test on the faces turned, pitched, covered and relit"
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="a new .png, .pdf or .svg for the CED plot or, with --stress, for that test's picture",
    )
    add_reading_arguments(parser)
    parser.add_argument(
        "--prediction-columns", metavar="FIELDS", help="--columns for the files of predictions"
    )


def run(args: argparse.Namespace) -> None:
    if not 0 < args.threshold < math.inf:
        raise ValueError(f"--threshold must be positive, not {args.threshold}")
    check_plot_path(args.plot)
    paths = {str(path): path for path in args.detectors}
    detectors = {name: load_detector(path) for name, path in paths.items() if _is_detector(path)}
    if args.stress and len(detectors) < len(paths):
        raise ValueError("--stress needs detectors that train wrote; for any other, call ua.stress_test")
    if args.stress and args.plot and len(detectors) > 1:
        raise ValueError("--stress with --plot takes one detector")
    counts = {detector.n_points for detector in detectors.values()}
    truth, scheme = labelled_faces(args.source, args.images, args.columns, counts)
    scheme = next((detector.scheme for detector in detectors.values() if detector.scheme), scheme)
    files = {name: path for name, path in paths.items() if name not in detectors}
    predicted = {name: read_predictions(path, truth, args.prediction_columns) for name, path in files.items()}
    predicted |= predictions_of(detectors, truth.faces)
    predicted = {name: predicted[name] for name in paths}
    report(predicted, truth.faces, scheme, args.normalise, args.threshold, None if args.stress else args.plot)
    if args.stress:
        _stress(detectors, truth.faces, args.plot)


def _is_detector(path: Path) -> bool:
    return path.suffix.lower() == ".npz" or zipfile.is_zipfile(path)


def _stress(detectors: Mapping[str, Detector], faces: Sequence[Face], plot: Path | None) -> None:
    from ..diagnosis import stress_test

    for name, detector in detectors.items():
        stress_report = stress_test(detector.predict, Photos(faces), scheme=detector.scheme)
        print(f"\nStress test of {name}\n{stress_report}")
        if plot:
            with new_file(plot) as path:
                stress_report.save(path)


def labelled_faces(
    source: Path, images: Path | None, columns: str | None, counts: set[int]
) -> tuple[Annotations, Scheme | None]:
    """Read the test faces and find their scheme. They must have as many points as each of the ``counts``."""
    annotations = read_labels(source, images, columns)
    n_points = len(annotations.faces[0].keypoints)
    if others := counts - {n_points}:
        raise ValueError(f"{source} has {n_points} points per face, but a detector has {min(others)}")
    if scheme := find_scheme([face.keypoints for face in annotations.faces]):
        uncross_faces(annotations, shape_fitter(None, scheme))
    return annotations, scheme


def predictions_of(detectors: Mapping[str, Detector], faces: Sequence[Face]) -> dict[str, np.ndarray]:
    """Find each detector's (M, N, 2) points. They are NaN for a face with an unusable box or photo."""
    missing = np.full_like(faces[0].keypoints, np.nan)
    found = predict_faces(list(detectors.values()), faces) if detectors else []
    stacked = (np.stack([face.keypoints if face else missing for face in own]) for own in found)
    return dict(zip(detectors, stacked, strict=True))


def report(
    predicted: Mapping[str, np.ndarray],
    faces: Sequence[Face],
    scheme: Scheme | None,
    by: str | None = None,
    threshold: float = 10.0,
    plot: Path | None = None,
) -> None:
    """Print a column of measures for each detector's (M, N, 2) ``predicted`` points.

    ``by`` names the normaliser of the errors. By default it is the distance between the eyes. That fails
    for profiles, so a set with any gets a second table, normalised by the box. ``plot`` shows the last table.
    """
    truth = np.stack([face.keypoints for face in faces])
    if scheme is None and by not in (None, "box"):
        raise ValueError("the points have no scheme that says where the eyes are: use --normalise box")
    if by is None:
        tables = _default_tables(truth, scheme)
    else:
        tables = {by: np.isfinite(metrics.normaliser(truth, by, scheme))}
        if not tables[by].any():
            raise ValueError(f"no face has its {metrics.NORMALISERS[by]} labelled: try another --normalise")
    yaws = shape_fitter(None, scheme).poses(truth)[:, 0] if scheme else np.full(len(truth), np.nan)
    for by, chosen in tables.items():
        errors = {
            name: metrics.nme(found[chosen], truth[chosen], by, scheme) for name, found in predicted.items()
        }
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
    # A face with no points is a failure, but has no error to average.
    finite = [np.where(np.isinf(column), np.nan, column) for column in errors.values()]
    rows = {
        "": list(errors),
        "NME": [f"{np.nanmean(column):.2f}" for column in finite],
        f"failures above {threshold:g}": [
            f"{metrics.failure_rate(e, threshold):.1%}" for e in errors.values()
        ],
        f"AUC up to {threshold:g}": [f"{metrics.auc(e, threshold):.3f}" for e in errors.values()],
    }
    if any(np.isinf(column).any() for column in errors.values()):
        rows["faces with no points"] = [f"{np.isinf(column).sum():,}" for column in errors.values()]
    for bands in zip(*(metrics.error_by_yaw(column, yaws) for column in finite), strict=True):
        low, high, count, _ = bands[0]
        if count:
            rows[f"NME at yaw {low}-{high} ({count:,} faces)"] = [f"{band.error:.2f}" for band in bands]
    for title, cells in rows.items():
        columns = (cell.rjust(max(len(name), 6)) for cell, name in zip(cells, errors, strict=True))
        print(title.ljust(max(map(len, rows))), *columns, sep="  ")
    first, *others = errors
    for name, column in zip(others, finite[1:], strict=True):
        print(f"{name} against {first}: {_verdict(column - finite[0])}")


def _verdict(differences: np.ndarray) -> str:
    """Say whether the mean of the faces' differences in error is more than the choice of faces explains."""
    if np.isfinite(differences).sum() < 2:
        return "too few faces to compare them"
    change, margin = metrics.mean_and_margin(differences)
    verdict = (
        "within chance" if abs(change) <= margin else f"{'worse' if change > 0 else 'better'} beyond chance"
    )
    return f"NME {change:+.2f} +/- {margin:.2f} (95% interval over the test faces), {verdict}"
