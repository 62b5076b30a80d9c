"""What each kind of synthetic face, and each part of it, is worth to the ResNet.

It trains on 50 photos, where the synthetic faces matter most. Each row replaces half of the items, and is
scored on the other training faces and on aflw/tune, never on the test sets. A stopped run resumes.
"""

import argparse
from functools import partial

import numpy as np

import utaam_augment as ua
from examples import train_resnet
from examples.train_resnet import CROP, MARGIN

from . import network
from .results import print_row, remembered

FACES, SHARE = "fifty", 0.5


def virtual(real, **changes):
    return ua.VirtualFaceDataset(size=CROP, margin=MARGIN, **({"labelled_like": real} | changes))


def reposed_without_bias(real):
    dataset = ua.ReposedDataset(real)
    dataset.recipe.editor.offset = None
    return dataset


SOURCES = {
    "nothing": lambda real: real,
    "blended": partial(ua.BlendedDataset, copies=16, size=CROP, margin=MARGIN),
    "re-posed": ua.ReposedDataset,
    "re-posed, no light": partial(ua.ReposedDataset, lighting=0),
    "re-posed, no expression": partial(ua.ReposedDataset, expression=0),
    "re-posed, annotation bias ignored": reposed_without_bias,
    "virtual": virtual,
    "virtual, no occluders": partial(virtual, occluders=0),
    "virtual, no camera": partial(virtual, camera=False),
    "virtual, on black": partial(virtual, backgrounds=[np.zeros((8, 8, 3), np.uint8)]),
    "virtual, annotation bias ignored": partial(virtual, labelled_like=None),
}


def measure(row, seed, bfloat16):
    chosen = network.SETS[FACES]()
    real = network.in_memory(chosen)
    settings = {"size": CROP, "margin": MARGIN, "transform": train_resnet.flat_augmentation(), "seed": seed}
    dataset = ua.MixedDataset(real, [SOURCES[row](real)], SHARE, match_labels=False, **settings)
    net = train_resnet.train(dataset, network.STEPS[FACES], seed, bfloat16=bfloat16)
    return network.scores_for_tuning(net, chosen)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--bfloat16", action="store_true")
    args = parser.parse_args()
    network.use_one_thread()
    for row in args.rows:
        name = f"ablation, {row}, bfloat16 {args.bfloat16}"
        runs = [remembered(f"{name}, {seed}", measure, row, seed, args.bfloat16) for seed in args.seeds]
        print_row(row, runs, heading="Added" if row == args.rows[0] else None)


if __name__ == "__main__":
    main()
