"""`ua.check` on 1,000 faces of 300-W, 5% of whose labels are spoilt, and on 300-W as it is.

python -m benchmarks.label_check           three draws of spoilt labels, among the odd-numbered training faces
python -m benchmarks.label_check --tune    the same among the even-numbered ones, for choosing settings
python -m benchmarks.label_check --as-is suspects.png
"""

import argparse
import time
from collections import Counter

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import utaam_augment as ua
from utaam_augment.geometry.boxes import box_size, tight_box
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.io.annotations import read_annotations
from utaam_augment.io.photos import Photos

from . import w300

N_FACES, SPOILT_SHARE = 1000, 0.05
KINDS = {
    "crossed": "crossed",
    "swapped": "out of order",
    "stray": "astray",
    "shifted": "shifted",
    "another photo's": "another photo's",
}
"""Each way to spoil labels, with words of the right reason."""


def spoilt(kind, points, other, rng):
    """A copy of a face's 68 ``points`` with one mistake. ``other`` are those of another photo."""
    points = points.copy()
    angle = rng.uniform(0, 2 * np.pi)
    step = box_size(tight_box(points)) * np.array([np.cos(angle), np.sin(angle)], np.float32)
    if kind == "crossed":
        return points[resolve_scheme("68").mirror]
    if kind == "swapped":
        first = rng.integers(len(points))
        second = rng.choice(
            np.flatnonzero(np.linalg.norm(points - points[first], axis=1) > np.hypot(*step) / 5)
        )
        points[[first, second]] = points[[second, first]]
    elif kind == "stray":
        points[rng.integers(len(points))] += rng.uniform(0.15, 0.5) * step
    elif kind == "shifted":
        points += rng.uniform(0.06, 0.2) * step
    return other if kind == "another photo's" else points


class Relabelled:
    """``faces`` with other points at some indices, and no boxes."""

    def __init__(self, faces, points):
        self.faces, self.points = faces, points

    def __len__(self):
        return len(self.faces)

    def keypoints(self, index):
        return self.points.get(index, self.faces.keypoints(index))

    def __getitem__(self, index):
        return self.faces[index]["image"], self.keypoints(index)


def spoilt_set(seed, tune):
    """The faces, and the kind of mistake at each spoilt index."""
    rng = np.random.default_rng(seed)
    faces = w300.train().subset(range(int(not tune), 2 * N_FACES, 2))
    order = rng.permutation(N_FACES).tolist()
    kinds = {
        index: list(KINDS)[k % len(KINDS)] for k, index in enumerate(order[: int(SPOILT_SHARE * N_FACES)])
    }
    points = {
        index: spoilt(kind, faces.keypoints(index), faces.keypoints(order.pop()), rng)
        for index, kind in kinds.items()
    }
    return Relabelled(faces, points), kinds


def measure(seed, tune):
    faces, kinds = spoilt_set(seed, tune)
    start = time.process_time()
    report = ua.check(faces, seed=seed, progress=False)
    seconds = time.process_time() - start
    found = set(report.suspects[: N_FACES // 10]) & set(kinds)
    missed = Counter(kind for index, kind in kinds.items() if index not in found)
    explained = sum(KINDS[kinds[index]] in report.reasons[index] for index in found)
    print(
        f"seed {seed}: {len(found)} of {len(kinds)} among {len(report.suspects)} suspects, {explained} with "
        f"the right reason, in {seconds:.0f} s; missed: {dict(missed)}",
        flush=True,
    )


def as_it_is(sheet):
    faces = read_annotations(w300.FOLDER).faces
    training = {w300.FOLDER.absolute() / name for name in w300.train().files}
    train, test = ([face for face in faces if (face.image in training) == wanted] for wanted in (True, False))
    report = ua.check(Photos(train), Photos(test), progress=False)
    print(report)
    report.save(sheet)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument(
        "--as-is", metavar="SHEET", help="check the training set itself against the test sets"
    )
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        if args.as_is:
            as_it_is(args.as_is)
        else:
            for seed in args.seeds:
                measure(seed, args.tune)


if __name__ == "__main__":
    main()
