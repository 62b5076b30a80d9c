"""Train a landmark detector on labelled photos plus re-posed and virtual faces."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ..detectors.detector import Detector
from ..detectors.features.cropped_faces import CroppedFaces, crop_faces
from ..detectors.trainers import MIN_FACES, SDM
from ..geometry.schemes import resolve_scheme
from ..io.atomic import new_file, refuse_existing
from ..io.boxes import faces_to_label
from ..io.face import Face
from ..io.paths import copies_among
from ..io.photos import UnlabelledPhotos
from ..model.utaam import resolve_model
from .evaluate import labelled_faces, predictions_of, report
from .options import (
    MAX_SEED,
    SOURCE_HELP,
    UNLABELLED_HELP,
    add_model_arguments,
    add_occluders_argument,
    add_reading_arguments,
    columns_for,
    whole_number,
)

_NO_LABELS = "none"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="IN", type=Path, help=f"{SOURCE_HELP}; or '{_NO_LABELS}', if no photo is labelled"
    )
    parser.add_argument("out", metavar="DETECTOR", type=Path, help="a new .npz file")
    parser.add_argument(
        "--unlabelled",
        type=Path,
        metavar="MORE",
        help=f"faces that the detector labels for itself and learns from: {UNLABELLED_HELP}",
    )
    parser.add_argument(
        "--method",
        choices=("ccr", "sdm"),
        default="ccr",
        help="ccr weighs each synthetic source, sdm weighs all faces alike (default: ccr)",
    )
    parser.add_argument(
        "--copies",
        type=whole_number(0, 1000),
        help="re-posed copies of each photo (default: 2 to 16, for about 6,000 in all)",
    )
    parser.add_argument(
        "--virtual",
        type=whole_number(0, 10**6),
        help="virtual faces (default: 6,000, or 10,000 for up to 560 photos)",
    )
    parser.add_argument(
        "--blends",
        type=whole_number(0, 1000),
        help="blends of each photo with others (default: as many as copies for 10 to 560 photos, else none)",
    )
    parser.add_argument(
        "--weights",
        nargs="+",
        metavar="W",
        help="for ccr: 'auto' to choose on held-out faces, or one for each of 5 stages (default: falling)",
    )
    parser.add_argument(
        "--starts", type=whole_number(1, 10**6), help="starting shapes to train on; fewer is quicker"
    )
    parser.add_argument(
        "--compare",
        type=Path,
        metavar="TEST",
        help="also train on the real faces alone, and measure both detectors on these labelled faces",
    )
    parser.add_argument("--seed", type=whole_number(0, MAX_SEED), help="makes the result repeatable")
    add_occluders_argument(parser)
    add_model_arguments(parser)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from ..detectors.recipe import train_detector

    refuse_existing(args.out)
    # Find out now, not after the training, whether the detector can be written.
    args.out.parent.mkdir(parents=True, exist_ok=True)
    weights = _parse_weights(args)
    has_labels = str(args.source) != _NO_LABELS or args.source.exists()
    real, test = _real_and_test_faces(args) if has_labels else (crop_faces([]), [])
    if args.compare and len(real) < MIN_FACES:
        raise ValueError(f"--compare needs at least {MIN_FACES} real faces to train on, not {len(real)}")
    unlabelled = None
    if args.unlabelled:
        # --images and --columns describe IN, if there is one.
        faces = faces_to_label(args.unlabelled, *(() if has_labels else (args.images, args.columns)))
        unlabelled = UnlabelledPhotos([faces[index] for index in _not_among(test, faces)])

    settings = (
        "seed",
        "method",
        "copies",
        "virtual",
        "blends",
        "starts",
        "occluders",
        "max_yaw",
        "model",
        "scheme",
    )
    detector = train_detector(
        real, unlabelled=unlabelled, weights=weights, **{name: getattr(args, name) for name in settings}
    )
    with new_file(args.out) as path:
        detector.save(path)
    counts = ", ".join(f"{size:,} {kind}" for kind, size in detector.source_sizes.items())
    print(f"wrote {args.out}: {args.method.upper()} on {counts} faces")
    _, *synthetic = detector.source_sizes
    if synthetic and weights == "auto":
        _print_weights(detector, synthetic)
    if test:
        starts = detector.count_starts(list(detector.source_sizes.values()))
        baseline = SDM(args.seed, scheme=args.scheme, starts=sum(starts)).fit(real)
        predicted = predictions_of({"real only": baseline, args.out.name: detector}, test)
        report(predicted, test, detector.scheme)


def _real_and_test_faces(args: argparse.Namespace) -> tuple[CroppedFaces, list[Face]]:
    """Read the labelled faces to train on, and those of --compare."""
    from torch.utils.data import Subset

    from ..datasets import LandmarkDataset

    n_points = resolve_scheme(args.scheme).n_points if args.scheme else None
    scheme = args.scheme if resolve_model(args.model).scheme else None
    photos = LandmarkDataset(args.source, images=args.images, columns=args.columns, scheme=scheme)
    test = []
    if args.compare:
        columns = columns_for(args.compare, args)
        test = labelled_faces(args.compare, None, columns, {len(photos.keypoints(0))})[0].faces
    training_photos = Subset(photos, _not_among(test, photos.faces))
    real = crop_faces(training_photos, "real faces", True, n_points)
    if not len(real):
        raise ValueError(f"{args.source} has no face whose points lie on its image")
    return real, test


def _not_among(test: Sequence[Face], faces: Sequence[Face]) -> list[int]:
    """Return the indices of the faces whose photo is neither a test photo nor a copy of one."""
    shared = copies_among((face.image for face in faces), (face.image for face in test))
    kept = [index for index, face in enumerate(faces) if face.image not in shared]
    if not kept:
        raise ValueError("every training photo is also one of --compare; give it photos that are held out")
    if shared:
        print(
            f"not training on {len(shared):,} photo(s) that --compare tests on (first: {min(shared)})",
            file=sys.stderr,
        )
    return kept


def _parse_weights(args: argparse.Namespace) -> str | list[float]:
    if args.weights is None:
        return "falling"
    if args.method != "ccr":
        raise ValueError("--weights needs --method ccr")
    if args.weights in (["auto"], ["falling"]):
        return args.weights[0]
    try:
        return [float(weight) for weight in args.weights]
    except ValueError:
        raise ValueError(
            f"--weights takes 'falling', 'auto' or numbers, not {' '.join(args.weights)!r}"
        ) from None


def _print_weights(detector: Detector, names: list[str]) -> None:
    print("weight of a synthetic face, against 1 for a real one:")
    width = max(map(len, names))
    print(f"  {'stage':{width}}", *(f"{stage:7}" for stage in range(1, len(detector.weights) + 1)))
    lows = [0, *detector.yaw_edges]
    for low, by_stage in zip(lows, detector.weights_by_yaw.swapaxes(0, 1), strict=True):
        print(f"from {low:g} degrees of yaw")
        for name, weights in zip(names, by_stage.T, strict=True):
            print(f"  {name:{width}}", *(f"{weight:7.3f}" for weight in weights))
