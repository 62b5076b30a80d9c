"""What unlabelled photos add to a detector, and to a network, that has few labelled ones.

python -m benchmarks.self_training             the detectors' table, over three draws of the labelled photos
python -m benchmarks.self_training --network   the ResNet of ``benchmarks.resnet``, from 50 labelled photos
python -m benchmarks.self_training --memory 10 the peak memory with so many times the unlabelled photos

The unlabelled photos are the rest of 300-W's training set, with its detector's boxes. A stopped run resumes.
"""

import argparse
import resource
import time

import numpy as np
from threadpoolctl import threadpool_limits

import utaam_augment as ua
from examples import train_resnet
from utaam_augment.detectors.confidence import LOW_CONFIDENCE
from utaam_augment.detectors.trainers import STARTS
from utaam_augment.sample.sample import make_sample

from . import network, w300
from .detectors import measure
from .results import print_row, remembered, results_folder

COUNTS = (0, 10, 50, 200)
DRAWS = 3
ARMS = ("photos", "synthetic", "unlabelled")
"""SDM on the labelled photos alone; `train_detector` on them; the same with the unlabelled photos."""
COLUMNS = ("common", "challenging", "60-90", "covered", "pitched")
NETWORK_PHOTOS = 50


class Unlabelled:
    def __init__(self, faces):
        self.faces = faces

    def __len__(self):
        return len(self.faces)

    def __getitem__(self, index):
        face = self.faces[index]
        return {"image": face["image"], "box": face["box"]}


def split(count, draw):
    """``count`` evenly spaced labelled faces, which differ by ``draw``, and the others without labels."""
    faces = w300.train()
    step = len(faces) // max(count, 1)
    chosen = range(draw * step // DRAWS, len(faces), step)[:count]
    return faces.subset(chosen), Unlabelled(faces.subset(sorted({*range(len(faces))} - {*chosen})))


def detector_path(count, draw):
    return results_folder() / f"self-trained, {count}, {draw}.npz"


def run(count, draw, arm):
    real, others = split(count, draw)
    start = time.process_time()
    if arm == "photos":
        detector = ua.SDM(draw, starts=STARTS, progress=False).fit(real)
    else:
        unlabelled = others if arm == "unlabelled" else None
        detector = ua.train_detector(real, unlabelled=unlabelled, seed=draw, progress=False)
    seconds = time.process_time() - start
    if arm == "unlabelled":
        detector.save(detector_path(count, draw))
    errors = measure(detector)
    return {name: float(np.mean(errors[name])) for name in COLUMNS} | {"seconds": seconds}


def remembered_run(count, draw, arm):
    return remembered(f"self-training, {count}, {draw}, {arm}", run, count, draw, arm)


def run_network(seed):
    """Train as ``benchmarks.resnet`` does on its fifty photos, with the detector's sure faces added."""
    real, others = split(NETWORK_PHOTOS, 0)
    remembered_run(NETWORK_PHOTOS, 0, "unlabelled")
    detector = ua.load_detector(detector_path(NETWORK_PHOTOS, 0))
    faces = network.in_memory(real)
    for face in others:
        points, confidence = detector.predict(face["image"], face["box"], return_confidence=True)
        if confidence >= LOW_CONFIDENCE:
            faces += network.in_memory([make_sample(face["image"], points)])
    net = train_resnet.train(train_resnet.training_set(faces, seed), network.STEPS["fifty"], seed)
    return network.scores_for_reporting(net)


def print_memory(times):
    real, others = split(NETWORK_PHOTOS, 0)
    ua.train_detector(real, unlabelled=Unlabelled(w300.Faces(others.faces.files * times)), progress=False)
    kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # In Linux's unit.
    print(f"peak memory {kibibytes * 1024 / 1e9:.2f} GB, {time.process_time():.0f} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", nargs="+", type=int, default=COUNTS)
    parser.add_argument("--draws", nargs="+", type=int, choices=range(DRAWS), default=range(DRAWS))
    parser.add_argument("--network", action="store_true")
    parser.add_argument("--memory", type=int, metavar="TIMES")
    args = parser.parse_args()
    network.use_one_thread()
    with threadpool_limits(1):
        if args.memory:
            print_memory(args.memory)
        elif args.network:
            runs = [remembered(f"taught network, {seed}", run_network, seed) for seed in args.draws]
            print_row("with model-labelled faces", runs, "ResNet")
        else:
            for count in args.counts:
                arms = ARMS if count else ARMS[1:]
                for arm in arms:
                    runs = [remembered_run(count, draw, arm) for draw in args.draws]
                    print_row(arm, runs, f"{count} labelled" if arm == arms[0] else None)


if __name__ == "__main__":
    main()
