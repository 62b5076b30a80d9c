"""The CNN of ``examples/train_cnn.py`` on 300-W, with and without the default recipe, at equal steps.

python -m benchmarks.cnn               the table, on the test sets
python -m benchmarks.cnn --ablation    the synthetic share, on training faces that a run has not seen

Results are kept in benchmarks/cache, so a stopped run resumes. To spare the CPU, synthetic faces come from
a pool that is drawn once for each run, not afresh on every read.
"""

import argparse
import time
from functools import cache

import cv2
import numpy as np
import torch

from examples import train_cnn
from examples.train_cnn import CROP, MARGIN
from utaam_augment.sample import crop_sample

from . import w300
from .ablation import is_turned
from .results import remembered

POOL = 12_000
"""Faces in the pool of each synthetic source."""

RECIPES = {
    "real only": None,
    "default": {},
    "half synthetic": {"synthetic_share": 0.5},
}


@cache
def crop(name):
    return crop_sample(w300.Faces([name])[0], CROP, MARGIN)


def crops(files):
    return [crop(name) for name in files]


def pooled(mixed, size):
    for number, source in enumerate(mixed.synthetic):
        pool = []
        for index in range(size):
            source.set_epoch(index // len(source))
            pool.append(source[index % len(source)])
        mixed.synthetic[number] = pool
    return mixed


def scored_faces(files):
    """The test sets; the training faces that are not among ``files``; and those of them that are turned."""
    sets = {name: faces().files for name, faces in w300.TEST_SETS.items()}
    if unseen := sorted(set(w300.train().files) - set(files)):
        turned = [name for name in unseen if is_turned(crop(name)["keypoints"])]
        sets |= {"unseen": unseen, "turned": turned}
    return sets


def measure(faces, recipe, steps, seed):
    """Mean NME on each of `scored_faces` after training on one of the training sets by one of `RECIPES`."""
    start, files, changes = time.process_time(), w300.TRAINING_SETS[faces]().files, RECIPES[recipe]
    dataset = crops(files)
    if changes is not None:
        dataset = pooled(train_cnn.with_new_poses(dataset, seed, **changes), POOL)
    net = train_cnn.train(dataset, steps, seed)
    errors = {
        name: float(train_cnn.errors(net, crops(part)).mean()) for name, part in scored_faces(files).items()
    }
    return errors | {"seconds": time.process_time() - start}


def run(faces, recipe, steps, seed):
    return remembered(
        f"cnn, {faces}, {recipe}, {steps} steps, seed {seed}", measure, faces, recipe, steps, seed
    )


def table(steps, seeds):
    print("| Faces | Test set | Real only | With the recipe | Fall |\n|---|---|---|---|---|")
    for faces in w300.TRAINING_SETS:
        arms = [
            [run(faces, recipe, steps, seed) for seed in range(seeds)] for recipe in ("real only", "default")
        ]
        for test in w300.TEST_SETS:
            plain, ours = (np.array([result[test] for result in arm]) for arm in arms)
            cells = [f"{arm.mean():.2f} ± {np.ptp(arm) / 2:.2f}" for arm in (plain, ours)]
            print(
                f"| {faces} | {test} | {cells[0]} | {cells[1]} | {1 - ours.mean() / plain.mean():.1%} |",
                flush=True,
            )


def ablation(steps, recipes):
    print("| Recipe | Unseen | Turned |\n|---|---|---|")
    for recipe in recipes or RECIPES:
        result = run("tenth", recipe, steps, 0)
        print(f"| {recipe} | {result['unseen']:.2f} | {result['turned']:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ablation", nargs="*", choices=RECIPES, metavar="RECIPE")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    cv2.setNumThreads(1)
    if args.ablation is None:
        table(args.steps, args.seeds)
    else:
        ablation(args.steps, args.ablation)
