"""The network of ``examples/train_resnet.py`` with and without `AugmentedDataset`, at equal steps.

python -m benchmarks.resnet           the table, on the test sets
python -m benchmarks.resnet --tune    the same on training faces that a run has not seen, and on aflw/tune

A stopped run resumes, and several processes may share the work through ``--faces`` and ``--arms``.
"""

import argparse
import time

import albumentations as A
import cv2
import numpy as np
import torch

from examples import train_resnet
from examples.train_resnet import INPUT, INPUT_MARGIN
from utaam_augment import metrics
from utaam_augment.geometry.crop import crop_image, square_around
from utaam_augment.geometry.similarity import invert, transform_points
from utaam_augment.sample import crop_sample

from . import aflw, w300
from .eyes import ratio_errors
from .results import remembered

SETS = w300.TRAINING_SETS | {"fifty": lambda: w300.train().subset(range(0, 2000, 40))}
STEPS = {"all": 6000, "frontal": 6000, "tenth": 4500, "fifty": 3000}
ARMS = ("real", "ours", "spline")
"""The real faces alone; with `AugmentedDataset`; with ``A.ThinPlateSpline`` on half of them."""
KEPT_SIZE, KEPT_MARGIN = 192, 0.7


def predictions(net, faces):
    """A face with unlabelled points is cut around its box, and any other around its points."""
    arounds = [f["box"].reshape(2, 2) if np.isnan(f["keypoints"]).any() else f["keypoints"] for f in faces]
    matrices = [square_around(around, (1, 1), INPUT, INPUT_MARGIN) for around in arounds]
    crops = np.stack([crop_image(f["image"], m, INPUT) for f, m in zip(faces, matrices, strict=True)])
    found = zip(matrices, train_resnet.predict(net, crops), strict=True)
    return np.array([transform_points(invert(matrix), points) for matrix, points in found])


def scores(net, sets, split):
    errors, found, truth = {}, [], []
    for name, faces in sets.items():
        found.append(predictions(net, faces := list(faces)))
        truth.append(np.array([face["keypoints"] for face in faces]))
        errors[name] = metrics.nme(found[-1], truth[-1])
    for name in aflw.BANDS:
        faces = aflw.band(split, name)
        errors[name] = list(map(aflw.box_error, predictions(net, faces), faces))
    errors |= ratio_errors(np.concatenate(found), np.concatenate(truth))
    return {name: float(np.mean(values)) for name, values in errors.items()}


def measure(faces, arm, seed):
    start, chosen = time.process_time(), SETS[faces]()
    real = [crop_sample(face, KEPT_SIZE, KEPT_MARGIN) for face in chosen]
    rival = [A.ThinPlateSpline((0.02, 0.08), p=0.5)] if arm == "spline" else []
    transform = train_resnet.flat_augmentation(*rival)
    dataset = train_resnet.training_set(real, STEPS[faces], seed, arm != "ours", transform)
    net = train_resnet.train(dataset, STEPS[faces], seed)
    unseen = sorted(set(w300.train().files) - set(chosen.files))
    tests = {name: read() for name, read in w300.TEST_SETS.items()}
    return {
        "minutes": (time.process_time() - start) / 60,
        "test": scores(net, tests, "test"),
        "tune": scores(net, {"unseen": w300.Faces(unseen)} if unseen else {"seen": chosen}, "tune"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=ARMS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    for faces in args.faces:
        for arm in args.arms:
            runs = [
                remembered(f"resnet, {faces}, {arm}, {k}", measure, faces, arm, k) for k in range(args.seeds)
            ]
            rows = [run["tune" if args.tune else "test"] for run in runs]
            cells = [f"{name} {np.mean([row[name] for row in rows]):.2f}" for name in rows[0]]
            print(f"| {faces} | {arm} | {' | '.join(cells)} | {runs[0]['minutes']:.0f} min |", flush=True)


if __name__ == "__main__":
    main()
