"""The CNN of ``examples/train_cnn.py`` on 300-W, with and without the default recipe, at equal steps.

python -m benchmarks.cnn               the table, on the test sets
python -m benchmarks.cnn --ablation    parts of the recipe, on training faces that a run has not seen

Results are kept in benchmarks/cache, so a stopped run resumes. To spare the CPU, synthetic faces come from
a pool that is drawn once for each run, not afresh on every read.
"""

import argparse
import json
import time
from functools import cache

import cv2
import numpy as np
import torch

import utaam_augment as ua
from examples import train_cnn
from examples.train_cnn import CROP, MARGIN
from utaam_augment.io.atomic import atomic_write
from utaam_augment.synthesis.crop import crop_sample

from . import CACHE, w300

POOL = 12_000
"""Faces in the pool of each synthetic source."""

ABLATIONS = {
    "real only": None,
    "default": {},
    "re-posed only": {"virtual": None},
    "re-posed only, no light or expression": {"virtual": None, "reposed": {"lighting": 0, "expression": 0}},
    "re-posed only, either way by 30 degrees": {"virtual": None, "reposed": {"yaw": 30}},
    "virtual only": {"reposed": None},
    "virtual only, labels not matched": {"reposed": None, "match_labels": False},
    "virtual only, no occluders or camera": {"reposed": None, "virtual": {"occluders": 0, "camera": False}},
    "a quarter synthetic": {"synthetic_share": 0.25},
    "three quarters synthetic": {"synthetic_share": 0.75},
}


@cache
def crop(name):
    return crop_sample(w300.Faces([name])[0], CROP, MARGIN)


def crops(files):
    return [crop(name) for name in files]


def variant(real, seed, reposed=(), virtual=(), **mix):
    """The example's recipe with some arguments changed; None leaves a source out."""
    sources = [] if reposed is None else [ua.ReposedDataset(real, seed=seed, **dict(reposed))]
    if virtual is not None:
        sources.append(ua.VirtualFaceDataset(size=CROP, margin=MARGIN, seed=seed, **dict(virtual)))
    return ua.MixedDataset(real, sources, seed=seed, **mix)


def pooled(mixed, size):
    for number, source in enumerate(mixed.synthetic):
        pool = []
        for index in range(size):
            source.set_epoch(index // len(source))
            pool.append(source[index % len(source)])
        mixed.synthetic[number] = pool
    return mixed


def run(name, files, recipe, tests, steps, seed):
    """Mean NME on each of ``tests`` after training on ``files``; ``recipe`` is as in `ABLATIONS`."""
    path = CACHE / "cnn" / f"{name}, {steps} steps, seed {seed}.json"
    if not path.exists():
        start, dataset = time.process_time(), crops(files)
        if recipe is not None:
            mixed = variant(dataset, seed, **recipe) if recipe else train_cnn.with_new_poses(dataset, seed)
            dataset = pooled(mixed, min(POOL, 2 * steps))
        net = train_cnn.train(dataset, steps, seed)
        result = {test: float(train_cnn.errors(net, crops(names)).mean()) for test, names in tests.items()}
        with atomic_write(path) as file:
            file.write(json.dumps(result | {"seconds": time.process_time() - start}).encode())
    result = json.loads(path.read_text())
    print(path.stem, {key: round(value, 2) for key, value in result.items()}, flush=True)
    return [result[test] for test in tests]


def table(steps, seeds):
    tests = {name: faces().files for name, faces in w300.TEST_SETS.items()}
    results = [
        [
            [
                run(f"{name}, {arm}", faces().files, ABLATIONS[arm], tests, steps, seed)
                for arm in ("real only", "default")
            ]
            for name, faces in w300.TRAINING_SETS.items()
        ]
        for seed in range(seeds)
    ]
    print("| Faces | Test set | Real only | With the recipe | Fall |\n|---|---|---|---|---|")
    for name, runs in zip(w300.TRAINING_SETS, np.swapaxes(results, 0, 1), strict=True):
        for test, (plain, ours) in zip(tests, runs.T, strict=True):
            cells = [f"{arm.mean():.2f} ± {np.ptp(arm) / 2:.2f}" for arm in (plain, ours)]
            print(f"| {name} | {test} | {cells[0]} | {cells[1]} | {1 - ours.mean() / plain.mean():.1%} |")


def ablation(steps, faces, only):
    train = w300.train()
    files = (
        [name for k, name in enumerate(train.files) if k % 5 != 1]
        if faces == "all"
        else w300.TRAINING_SETS[faces]().files
    )
    unseen = sorted(set(train.files) - set(files))
    poses = np.abs([ua.estimate_pose(crop(name)["keypoints"]) for name in unseen])
    tests = {
        "unseen": unseen,
        "turned": [name for name, pose in zip(unseen, poses, strict=True) if np.hypot(*pose[:2]) > 28],
    }
    for name in only or ABLATIONS:
        run(f"ablation on {faces}, {name}", files, ABLATIONS[name], tests, steps, 0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablation", nargs="*", choices=ABLATIONS, metavar="NAME")
    parser.add_argument("--faces", choices=w300.TRAINING_SETS, default="tenth", help="of the ablation")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    cv2.setNumThreads(1)
    if args.ablation is None:
        table(args.steps or 5000, args.seeds)
    else:
        ablation(args.steps or 2000, args.faces, args.ablation)
