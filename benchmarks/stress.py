"""Does `ua.stress_test` foresee a detector's errors on real turned, pitched and covered faces?

python -m benchmarks.stress [--tune] [--detectors resnet-fifty sdm dlib]

It is given AFLW's real faces within 30 degrees of yaw. Each cell has the ratio of a condition's error to the
plain error: as the stress test foresees it, and on real AFLW faces of that kind.
"""

import argparse

import numpy as np
import torch
from threadpoolctl import threadpool_limits

import utaam_augment as ua
from examples import train_resnet
from utaam_augment.edit.occluders.kinds import USUAL_WEIGHTS

from . import aflw, network, w300
from .detectors_dlib import trained_dlib
from .results import results_folder

PITCHED_UP = 0.75
"""The share of AFLW's pitched faces that look up."""
CONDITIONS = {
    "30-60": {"yaw 30-60": 1},
    "60-90": {"yaw 60-90": 1},
    "pitched": {"pitch 25-45 up": PITCHED_UP, "pitch 25-45 down": 1 - PITCHED_UP},
    "covered": USUAL_WEIGHTS,
}
"""For each group of real faces, the weights of the conditions that stand for it."""


def resnet(faces, plain):
    """The ResNet of ``benchmarks.resnet``, with seed 0, as a function of an image and a box."""
    path = results_folder() / f"resnet-{faces}-{'real' if plain else 'ours'}.pt"
    if not path.exists():
        dataset = train_resnet.training_set(network.in_memory(network.SETS[faces]()), 0, plain)
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(train_resnet.train(dataset, network.STEPS[faces]).state_dict(), path)
    net = train_resnet.Network(68, pretrained=False).eval()
    net.load_state_dict(torch.load(path))
    return lambda image, box: network.in_boxes(net, [image], [box])[0]


DETECTORS = {
    "resnet-fifty": lambda: resnet("fifty", plain=True),
    "resnet-all": lambda: resnet("all", plain=True),
    "sdm": lambda: ua.SDM(0, progress=False).fit(w300.train()).predict,
    "dlib": lambda: trained_dlib()[0].predict,
    "resnet-fifty-ours": lambda: resnet("fifty", plain=False),
    "ccr-tenth-ours": lambda: ua.train_detector(w300.every_tenth(), seed=0, progress=False).predict,
}


def row(name, predict, split):
    def real_error(group):
        return np.mean([aflw.box_error(predict(f["image"], f["box"]), f) for f in aflw.group(split, group)])

    errors = ua.stress_test(predict, aflw.group(split, "0-30"), progress=False).errors
    plain = real_error("0-30")
    cells = []
    for group, weights in CONDITIONS.items():
        foreseen = sum(weight * errors[condition] for condition, weight in weights.items()) / errors["plain"]
        real = real_error(group) / plain
        cells.append(f"{foreseen:.2f} / {real:.2f} ({foreseen / real - 1:+.0%})")
    return f"| {name} | {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detectors", nargs="+", choices=DETECTORS, default=list(DETECTORS))
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    network.use_one_thread()
    print(f"| Detector | {' | '.join(CONDITIONS)} |")
    with threadpool_limits(1):
        for name in args.detectors:
            print(row(name, DETECTORS[name](), "tune" if args.tune else "test"), flush=True)


if __name__ == "__main__":
    main()
