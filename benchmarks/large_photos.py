"""The time for a 256 px item from a large photo, in memory and from a JPEG file, on one thread."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import utaam_augment as ua
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.sample.sample import crop_sample

from . import london, w300
from .speed import items_of, seconds_each

SIZE, N_FACES, ROUNDS = 256, 8, 9
PHOTOS = {"2,048 px": (2048, 2048), "12 MP": (4032, 3024)}
MARGIN = 0.7
"""The room around a face, which so spans 42% of its photo's height."""
NOISE = 3.0
"""A sensor's noise, in grey levels. Without it an enlarged photo would decode too quickly."""


def enlarged(face, width, height, rng):
    crop = crop_sample(face, height, MARGIN)
    left = (width - height) // 2
    image = cv2.copyMakeBorder(crop["image"], 0, 0, left, left, cv2.BORDER_REFLECT)
    image = (image + rng.normal(0, NOISE, (height, width, 1))).clip(0, 255).astype(np.uint8)
    return {"image": image, "keypoints": crop["keypoints"] + (left, 0)}


def calls_for(faces, folder):
    for number, face in enumerate(faces):
        Image.fromarray(face["image"]).save(folder / f"{number}.jpg", quality=92)
        write_pts(folder / f"{number}.pts", face["keypoints"])
    files = ua.LandmarkDataset(folder)
    datasets = {"file, read in full": files}
    for place, source in ("memory", faces), ("file", files):
        datasets[f"{place}, crop"] = ua.MixedDataset(source, [source], synthetic_share=0, size=SIZE)
        datasets[f"{place}, turned crop"] = ua.ReposedDataset(source, size=SIZE, seed=0)
        datasets[f"{place}, the mix"] = ua.AugmentedDataset(source, size=SIZE, seed=0, verbose=False)
    return {name: items_of(dataset) for name, dataset in datasets.items()}


def main():
    london.one_thread()
    rng = np.random.default_rng(0)
    for name, (width, height) in PHOTOS.items():
        faces = [enlarged(face, width, height, rng) for face in w300.common().subset(range(N_FACES))]
        with tempfile.TemporaryDirectory() as folder:
            calls = calls_for(faces, Path(folder))
            times = [[seconds_each(call, 0.1) for call in calls.values()] for _ in range(ROUNDS)]
        for kind, seconds in zip(calls, np.median(times, axis=0), strict=True):
            print(f"| {name} | {kind} | {1000 * seconds:.1f} ms |")


if __name__ == "__main__":
    main()
