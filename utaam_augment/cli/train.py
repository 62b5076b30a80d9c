"""Train a landmark detector on labelled photos plus re-posed and virtual faces."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ..detectors.detector import Detector
from ..detectors.features.cropped_faces import CroppedFaces, crop_faces
from ..detectors.trainers import CCR, MIN_FACES, SDM
from ..geometry.schemes import SchemeLike, resolve_scheme
from ..io.atomic import new_file, refuse_existing
from ..io.face import Face
from ..io.paths import copies_among
from ..model.multilinear.point_map import point_map
from ..model.utaam import resolve_model
from ..sample.sequences import Samples
from .evaluate import labelled_faces, report
from .options import SCHEMES, add_max_yaw_argument, add_reading_arguments, whole_number

VIRTUAL_FACES = 6000
VIRTUAL_SIZE = 192
"""Training keeps a face at about 100 px, so a larger image would only be slower to draw."""


def default_copies(n_faces: int) -> int:
    """About 6,000 re-posed faces in all, but 2 to 16 of each photo."""
    return min(max(round(6000 / n_faces), 2), 16)


def default_blends(n_faces: int) -> int:
    """Blends help a few hundred photos. With under 10 there are too few partners."""
    return default_copies(n_faces) if 10 <= n_faces <= 600 else 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", metavar="IN", type=Path, help="a folder of .pts files or an annotation file"
    )
    parser.add_argument("out", metavar="DETECTOR", type=Path, help="a new .npz file")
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
        "--virtual", type=whole_number(0, 10**6), help=f"virtual faces (default: {VIRTUAL_FACES})"
    )
    parser.add_argument(
        "--blends",
        type=whole_number(0, 1000),
        help="blends of each photo with others (default: as many as copies for 10 to 600 photos, else none)",
    )
    parser.add_argument(
        "--weights",
        nargs="+",
        metavar="W",
        help="for ccr: 'falling', or a weight for each of the 5 stages (default: chosen on held-out faces)",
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
    parser.add_argument("--seed", type=whole_number(0, 2**64 - 1), help="makes the result repeatable")
    parser.add_argument("--model", help="a model file or a pretrained name (default: the bundled model)")
    parser.add_argument("--scheme", help=f"{SCHEMES} (default: told from the points)")
    add_max_yaw_argument(parser)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from torch.utils.data import Subset

    from ..datasets import LandmarkDataset

    refuse_existing(args.out)
    # Find out now, not after the training, whether the detector can be written.
    args.out.parent.mkdir(parents=True, exist_ok=True)
    settings = {"scheme": args.scheme, "starts": args.starts}
    schedule = _schedule(args)
    trainer = (
        CCR(args.seed, weights=schedule, **settings) if args.method == "ccr" else SDM(args.seed, **settings)
    )
    n_points = resolve_scheme(args.scheme).n_points if args.scheme else None
    own_points = not resolve_model(args.model).ibug68
    scheme = None if own_points else args.scheme
    photos = LandmarkDataset(args.source, images=args.images, columns=args.columns, scheme=scheme)
    # The columns are those of the test faces too, if both come in the same kind of file.
    is_alike = args.compare and args.compare.suffix.lower() == args.source.suffix.lower()
    columns = args.columns if is_alike else None
    test = labelled_faces(args.compare, None, columns, {len(photos.keypoints(0))}) if args.compare else []
    real = crop_faces(Subset(photos, _not_among(test, photos.faces)), "real faces", True, n_points)
    if not len(real):
        raise ValueError(f"{args.source} has no face whose points lie on its image")
    if test and len(real) < MIN_FACES:
        raise ValueError(f"--compare needs at least {MIN_FACES} real faces to train on, not {len(real)}")
    synthetic = _synthetic_sources(args, real, photos.scheme)

    detector = trainer.fit(real, list(synthetic.values()))
    with new_file(args.out) as path:
        detector.save(path)
    counts = [f"{len(real):,} real", *(f"{len(source):,} {name}" for name, source in synthetic.items())]
    print(f"wrote {args.out}: {args.method.upper()} on {', '.join(counts)} faces")
    if synthetic and args.method == "ccr":
        _print_weights(detector, list(synthetic))
    if test:
        starts = trainer.count_starts([len(real), *map(len, synthetic.values())])
        baseline = SDM(args.seed, scheme=args.scheme, starts=sum(starts)).fit(real)
        report({"real only": baseline, args.out.name: detector}, test)


def _not_among(test: Sequence[Face], faces: Sequence[Face]) -> list[int]:
    """The indices of the faces whose photo is no test photo, nor a copy of one."""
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


def _schedule(args: argparse.Namespace) -> str | list[float]:
    if args.weights is None:
        return "auto"
    if args.method != "ccr":
        raise ValueError("--weights needs --method ccr")
    if args.weights in (["auto"], ["falling"]):
        return args.weights[0]
    try:
        return [float(weight) for weight in args.weights]
    except ValueError:
        raise ValueError(f"--weights takes 'falling' or numbers, not {' '.join(args.weights)!r}") from None


def _synthetic_sources(
    args: argparse.Namespace, real: CroppedFaces, scheme: SchemeLike
) -> dict[str, Samples]:
    """The sources that the points allow. One that they do not is an error only if it was asked for."""
    from ..datasets import BlendedDataset, ReposedDataset, VirtualFaceDataset

    copies = default_copies(len(real)) if args.copies is None else args.copies
    virtual = VIRTUAL_FACES if args.virtual is None else args.virtual
    blends = default_blends(len(real)) * bool(copies) if args.blends is None else args.blends
    blended: dict[str, Samples] = {}
    if blends:
        blended["blended"] = BlendedDataset(
            real.samples, blends, VIRTUAL_SIZE, seed=args.seed, scheme=args.scheme
        )
    if not copies and not virtual:
        return blended
    model = resolve_model(args.model)
    if not model.ibug68:
        scheme = None
    elif scheme is None:
        count = real.shapes.shape[1]
        problem = f"these {count} points fit no built-in scheme, and none was inferred; give --scheme"
        _go_without("turned faces", problem, args.copies or args.virtual)
        return blended
    if virtual and not point_map(model, scheme).known.all():
        _go_without("virtual faces", "the scheme does not say where every point lies", args.virtual)
        virtual = 0
    shared = {"seed": args.seed, "scheme": scheme, "model": model, "max_yaw": args.max_yaw}
    sources: dict[str, Samples] = {}
    if copies:
        sources["re-posed"] = ReposedDataset(real.samples, copies=copies, **shared)
    if virtual:
        sources["virtual"] = VirtualFaceDataset(virtual, VIRTUAL_SIZE, labelled_like=real.samples, **shared)
    return sources | blended


def _go_without(what: str, problem: str, asked: int | None) -> None:
    if asked:
        raise ValueError(f"cannot make {what}: {problem}")
    print(f"training without {what}: {problem}", file=sys.stderr)


def _print_weights(detector: Detector, names: list[str]) -> None:
    print("weight of a synthetic face, against 1 for a real one:")
    print("  stage   ", *(f"{stage:7}" for stage in range(1, len(detector.weights) + 1)))
    lows = [0, *detector.yaw_edges]
    for low, by_stage in zip(lows, detector.weights_by_yaw.swapaxes(0, 1), strict=True):
        print(f"from {low:g} degrees of yaw")
        for name, weights in zip(names, by_stage.T, strict=True):
            print(f"  {name:8}", *(f"{weight:7.3f}" for weight in weights))
