"""Time per 256 px RGB face on one thread, in units of ``A.Affine`` through ``Compose`` in the same run.

python -m benchmarks.speed [--first] [--menpo PYTHON]    (a Python with menpofit, for its ``AAM.instance``)
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import albumentations as A
import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import utaam_augment as ua
from utaam_augment.edit.occluders.kinds import USUAL_WEIGHTS
from utaam_augment.edit.occluders.occlusion import draw_sprites

from . import DATA

N_FACES = 100
"""The faces that are timed, and that the mixes are planned for."""


def composed(transforms):
    return A.Compose(transforms, keypoint_params=A.KeypointParams("xy", remove_invisible=False), seed=0)


def through_compose(transforms, faces, **targets):
    compose = composed(transforms)
    turns = itertools.cycle(faces)

    def call():
        face = next(turns)
        compose(image=face["image"], keypoints=face["keypoints"], **targets)

    return call


def items_of(dataset):
    """A function that reads the next item, in a new epoch after each pass."""
    count = itertools.count()

    def call():
        epoch, index = divmod(next(count), len(dataset))
        if not index:
            dataset.set_epoch(epoch)
        dataset[index]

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


FIRST_FACES = {
    "virtual face": "ua.load_pretrained().sample(0)",
    "turn": "ua.repose(face['image'], face['keypoints'], 20)",
    "turn, expression and light": "ua.RandomHeadPose(expression=1, lighting=1, p=1)(**face)",
}


def first_face_seconds(call, face):
    """The wall time of a new process that has to compile, from its start to its first face."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "face.npz"), image=face["image"], keypoints=face["keypoints"])
        script = f"import sys, numpy, utaam_augment as ua; face = dict(numpy.load(sys.argv[1])); {call}"
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-c", script, path], env=os.environ | {"NUMBA_CACHE_DIR": folder}, check=True
        )
        return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--menpo", metavar="PYTHON")
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--first", action="store_true", help="also time the first face after installing")
    args = parser.parse_args()
    cv2.setNumThreads(1)
    threadpool_limits(1)
    real = ua.LandmarkDataset(DATA / "300w" / "helen" / "trainset", size=256)
    faces = [real[index] for index in range(N_FACES)]
    affine = A.Affine(rotate=(-20, 20), scale=(0.9, 1.1), p=1)
    flat = {"transform": composed([A.HorizontalFlip(), affine]), "seed": 0}
    datasets = {
        "VirtualFaceDataset item": ua.VirtualFaceDataset(seed=0),
        "ReposedDataset item": ua.ReposedDataset(faces, seed=0),
        "BlendedDataset item": ua.BlendedDataset(faces, size=256, seed=0),
        "real item, flip and Affine": ua.MixedDataset(faces, [faces], synthetic_share=0, **flat),
        "AugmentedDataset item, flip and Affine": ua.AugmentedDataset(faces, verbose=False, **flat),
    }
    pose, light, expression = ua.RandomHeadPose(p=1), ua.RandomFaceLighting(p=1), ua.RandomExpression(p=1)
    pipelines = {
        "A.Affine": [affine],
        "RandomHeadPose": [pose],
        "RandomHeadPose, max_yaw=35": [ua.RandomHeadPose(max_yaw=35, p=1)],
        "RandomFaceLighting": [light],
        "RandomExpression": [expression],
        "turn, expression and light": [ua.RandomHeadPose(expression=1, lighting=1, p=1)],
        "RandomVirtualFace": [ua.RandomVirtualFace(p=1)],
        "RandomOcclusion": [ua.RandomOcclusion(p=1)],
        "FaceMix": [ua.FaceMix(faces, verbose=False)],
        "A.ThinPlateSpline": [A.ThinPlateSpline(p=1)],
        "A.ElasticTransform": [A.ElasticTransform(p=1)],
    }
    calls = {name: through_compose(transforms, faces) for name, transforms in pipelines.items()}
    calls["RandomHeadPose, with a mask"] = through_compose([pose], faces, mask=np.ones((256, 256), np.uint8))
    calls |= {name: items_of(dataset) for name, dataset in datasets.items()}
    if args.menpo:
        calls["menpofit AAM.instance"] = menpo_instance(args.menpo)
    for kind in USUAL_WEIGHTS:
        draw_sprites(kind)
    for name, call in calls.items():
        for _ in range(2 if name.startswith(("A.", "menpo")) else 100):
            call()
    times = np.array([[seconds_each(call) for call in calls.values()] for _ in range(args.rounds)])
    print("| | ms | Affines |\n|---|---|---|")
    for name, column in zip(calls, times.T, strict=True):
        print(f"| {name} | {1000 * np.median(column):.2f} | {np.median(column / times[:, 0]):.1f} |")
    for name, call in FIRST_FACES.items() if args.first else ():
        print(f"first {name} after installing: {first_face_seconds(call, faces[0]):.1f} s")


if __name__ == "__main__":
    main()
