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
from utaam_augment.sample.sample import make_sample

from . import network, w300
from .detectors import measure
from .results import print_row, remembered, results_folder

COUNTS = (0, 10, 50, 200)
DRAWS = 3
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


def run(count, draw, uses_unlabelled):
    real, others = split(count, draw)
    start = time.process_time()
    detector = ua.train_detector(
        real, unlabelled=others if uses_unlabelled else None, seed=draw, progress=False
    )
    seconds = time.process_time() - start
    if uses_unlabelled:
        detector.save(detector_path(count, draw))
    errors = measure(detector)
    return {name: float(np.mean(errors[name])) for name in COLUMNS} | {"seconds": seconds}


def remembered_run(count, draw, uses_unlabelled):
    return remembered(f"self-training, {count}, {draw}, {uses_unlabelled}", run, count, draw, uses_unlabelled)


def run_network(draw, uses_unlabelled):
    """Train the network through the default mix, on the labelled faces and the detector's sure ones."""
    real, others = split(NETWORK_PHOTOS, draw)
    faces = network.in_memory(real)
    if uses_unlabelled:
        remembered_run(NETWORK_PHOTOS, draw, True)
        detector = ua.load_detector(detector_path(NETWORK_PHOTOS, draw))
        for face in others:
            points, confidence = detector.predict(face["image"], face["box"], return_confidence=True)
            if confidence >= LOW_CONFIDENCE:
                faces += network.in_memory([make_sample(face["image"], points)])
    net = train_resnet.train(train_resnet.training_set(faces, draw), network.STEPS["fifty"], draw)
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
            return print_memory(args.memory)
        for count in [NETWORK_PHOTOS] if args.network else args.counts:
            for uses in False, True:
                if args.network:
                    runs = [remembered(f"taught, {d}, {uses}", run_network, d, uses) for d in args.draws]
                else:
                    runs = [remembered_run(count, draw, uses) for draw in args.draws]
                print_row("and unlabelled" if uses else "alone", runs, None if uses else f"{count} labelled")


if __name__ == "__main__":
    main()
