"""Time per 256 px RGB face on one thread, in units of ``A.Affine`` through ``Compose`` in the same run.

python -m benchmarks.speed [--menpo PYTHON]    (a Python that has menpofit, for its ``AAM.instance``)
"""

import argparse
import itertools
import subprocess
import time
from pathlib import Path

import albumentations as A
import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import utaam_augment as ua

from . import DATA


def through_compose(transforms, faces):
    compose = A.Compose(transforms, keypoint_params=A.KeypointParams("xy", remove_invisible=False), seed=0)
    turns = itertools.cycle(faces)

    def call():
        face = next(turns)
        compose(image=face["image"], keypoints=face["keypoints"])

    return call


def menpo_instance(python):
    """A function that has menpofit draw one face, in its own process, and returns the seconds taken."""
    command = [python, str(Path(__file__).with_name("speed_menpo.py")), str(DATA / "london" / "images")]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def call():
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return call


def seconds_each(call, budget=0.04):
    start, reported = time.process_time(), []
    while time.process_time() - start + sum(filter(None, reported)) < budget:
        reported.append(call())
    return (sum(filter(None, reported)) or time.process_time() - start) / len(reported)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--menpo", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=25)
    args = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    real = ua.LandmarkDataset(DATA / "300w" / "helen" / "trainset", size=256)
    faces = [real[index] for index in range(64)]
    virtual, indices = ua.VirtualFaceDataset(seed=0), itertools.count()
    reposed = ua.ReposedDataset(faces, copies=1000, seed=0)
    pose, light, expression = ua.RandomHeadPose(p=1), ua.RandomFaceLighting(p=1), ua.RandomExpression(p=1)
    pipelines = {
        "A.Affine": [A.Affine(rotate=(-20, 20), scale=(0.9, 1.1), p=1)],
        "RandomHeadPose": [pose],
        "RandomFaceLighting": [light],
        "RandomExpression": [expression],
        "the three stacked": [pose, expression, light],
        "RandomVirtualFace": [ua.RandomVirtualFace(p=1)],
        "A.ThinPlateSpline": [A.ThinPlateSpline(p=1)],
        "A.ElasticTransform": [A.ElasticTransform(p=1)],
    }
    calls = {name: through_compose(transforms, faces) for name, transforms in pipelines.items()}
    calls["VirtualFaceDataset item"] = lambda: virtual[next(indices)] and None
    calls["ReposedDataset item"] = lambda: reposed[next(indices)] and None
    if args.menpo:
        calls["menpofit AAM.instance"] = menpo_instance(args.menpo)
    for name, call in calls.items():
        for _ in range(2 if name.startswith(("A.", "menpo")) else 100):
            call()
    times = np.array([[seconds_each(call) for call in calls.values()] for _ in range(args.rounds)])
    print("| | ms | Affines |\n|---|---|---|")
    for name, column in zip(calls, times.T, strict=True):
        print(f"| {name} | {1000 * np.median(column):.2f} | {np.median(column / times[:, 0]):.1f} |")


if __name__ == "__main__":
    main()
