"""The network of ``examples/train_resnet.py`` with and without `AugmentedDataset`, at equal steps.

python -m benchmarks.resnet           the table, on the test sets
python -m benchmarks.resnet --tune    the same on other training faces and on aflw/tune, for choosing settings

A stopped run resumes, and several processes may share the work through ``--faces`` and ``--arms``.
"""

import argparse

import albumentations as A

import utaam_augment as ua
from examples import train_resnet
from utaam_augment.geometry.crop import square_around
from utaam_augment.sample.sample import cut_sample, make_sample

from . import network
from .results import print_row, remembered

ARMS = ("real", "ours", "spline")
"""The real faces alone; with `AugmentedDataset`; with ``A.ThinPlateSpline`` on half of them."""
FURTHER_ARMS = ("no-profiles", "fading", "occluders", "own-dataset")
"""Run on request: ours with ``max_yaw=60``, ``epochs=`` or ``occluders=``; `FaceMix` in an `OwnDataset`."""
ASKED_OCCLUDERS = 0.2
SPLINE_SCALES = (0.01, 0.03)
"""On held-out faces this beat (0.02, 0.08). The default, (0.2, 0.4), leaves no face."""
HELD_OUT = 5
"""To tune on all the faces, one in so many is held out, and the run keeps its number of epochs."""


class OwnDataset:
    """A user's Dataset in HRNet's style, whose crops were worked out before `FaceMix` sees a photo."""

    def __init__(self, faces, mix):
        self.faces, self.mix = faces, mix
        self.crops = [
            square_around(f["keypoints"], (1, 1), train_resnet.CROP, train_resnet.MARGIN) for f in faces
        ]

    def __len__(self):
        return len(self.faces)

    def __getitem__(self, index):
        image, points = self.mix(self.faces[index]["image"], self.faces[index]["keypoints"])
        return cut_sample(make_sample(image, points), self.crops[index], train_resnet.CROP)


def measure(faces, arm, seed, tune, bfloat16):
    chosen, steps = network.SETS[faces](), network.STEPS[faces]
    if tune and faces == "all":
        chosen = chosen.subset(k for k in range(len(chosen)) if k % HELD_OUT != HELD_OUT // 2)
        steps -= steps // HELD_OUT
    rival = [A.ThinPlateSpline(SPLINE_SCALES, p=0.5)] if arm == "spline" else []
    transform = train_resnet.flat_augmentation(*rival)
    plain = arm in ("real", "spline")
    real, epochs = network.in_memory(chosen), round(steps * train_resnet.BATCH / len(chosen))
    options = {
        "no-profiles": {"max_yaw": 60},
        "fading": {"epochs": epochs},
        "occluders": {"occluders": ASKED_OCCLUDERS},
    }.get(arm, {})
    if arm == "own-dataset":
        # An empty mix gives it the flat augmentation of the other arms, with their swap of left and right.
        real, plain = OwnDataset(real, ua.FaceMix(real, seed=seed)), True
    dataset = train_resnet.training_set(real, seed, plain, transform, **options)
    net = train_resnet.train(dataset, steps, seed, bfloat16=bfloat16)
    return network.scores_for_tuning(net, chosen) if tune else network.scores_for_reporting(net)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", nargs="+", choices=network.SETS, default=list(network.SETS))
    parser.add_argument("--arms", nargs="+", choices=[*ARMS, *FURTHER_ARMS], default=ARMS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--bfloat16", action="store_true")
    args = parser.parse_args()
    network.use_one_thread()
    for faces in args.faces:
        for arm in args.arms:
            name = f"resnet, {faces}, {arm}, tune {args.tune}, bfloat16 {args.bfloat16}"
            runs = [
                remembered(f"{name}, {seed}", measure, faces, arm, seed, args.tune, args.bfloat16)
                for seed in args.seeds
            ]
            print_row(arm, runs, heading=faces if arm == args.arms[0] else None)


if __name__ == "__main__":
    main()
