"""Draw the pictures of faces in the docs, from the London Set: ``python -m tools.figures DATA``."""

import argparse
from pathlib import Path

import albumentations as A
import numpy as np

import utaam_augment as ua
from utaam_augment.cli.preview import with_points
from utaam_augment.geometry.crop import crop_image, square_around
from utaam_augment.geometry.similarity import transform_points
from utaam_augment.io.formats.pts import read_pts
from utaam_augment.io.images import read_image, write_image
from utaam_augment.sample.sample import as_sample, crop_sample

FIGURES = Path(__file__).resolve().parents[1] / "docs" / "figures"
SIZE = 176


def sheet(name, rows):
    write_image(FIGURES / name, np.vstack([np.hstack(row) for row in rows]))


def predicted(detector, face):
    matrix = square_around(face["keypoints"], face["image"].shape, SIZE, 0.3)
    points = transform_points(matrix, detector.predict(face["image"], face["box"]))
    return with_points(as_sample((crop_image(face["image"], matrix, SIZE), points)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds london/")
    images = parser.parse_args().data / "london" / "images"

    def photo(name):
        return read_image(images / f"{name}_front.jpg"), read_pts(images / f"{name}_front.pts")

    model, virtual = ua.load_pretrained(), ua.VirtualFaceDataset(size=SIZE, seed=4, occluders=0)
    turns = (-85, 0), (-55, -8), (-25, 10), (0, 0), (25, -10), (55, 8), (85, 0)
    turned = [crop_sample(ua.repose(*photo("002_smiling"), *turn), SIZE, 0.4) for turn in turns]
    swept = [model.synthesize(8, yaw, expression="smiling", size=SIZE) for yaw in np.linspace(-80, 80, 7)]
    plain = [face["image"] for face in swept], [virtual[k]["image"] for k in range(7)]
    sheet("sweep.jpg", [[with_points(face) for face in turned], *plain])

    # Both detectors learn from the front views of half the people, and are shown profiles of the others.
    people = sorted({path.name[:3] for path in images.glob("*_front.pts")})
    real = [photo(f"{person}_{mood}") for person in people[::2] for mood in ("neutral", "smiling")]
    synthetic = [ua.ReposedDataset(real, copies=16, seed=0), ua.VirtualFaceDataset(2000, 192, seed=0)]
    detectors = ua.SDM(0, starts=10_000).fit(real), ua.CCR(0, starts=10_000).fit(real, synthetic)
    paths = [
        images / f"{person}_neutral_{('left', 'right')[k % 2]}_profile.jpg"
        for k, person in enumerate(people[1::14])
    ]
    profiles = [as_sample((read_image(path), read_pts(path.with_suffix(".pts")))) for path in paths[:7]]
    sheet("profiles.jpg", [[predicted(detector, face) for face in profiles] for detector in detectors])

    rows, (image, points) = [], photo("005_neutral")
    for kind in ua.RandomHeadPose, ua.RandomExpression, ua.RandomFaceLighting, ua.RandomVirtualFace:
        labels = A.KeypointParams("xy", remove_invisible=False)
        pipeline = A.Compose([kind(p=1), ua.CropFace(SIZE)], keypoint_params=labels, seed=0)
        rows.append([pipeline(image=image, keypoints=points)["image"] for _ in range(7)])
    sheet("transforms.jpg", rows)

    rows = []
    for name, yaw, pitch in ("008_neutral", 0, 0), ("018_smiling", 45, -10):
        face = crop_sample(ua.repose(*photo(name), yaw, pitch), SIZE, 0.35)
        rows.append([])
        for seed, kind in enumerate(["hand", "hair", "hair", "glasses", "glasses", "mask", "object"]):
            occlude = ua.RandomOcclusion({kind: 1}, p=1)
            occlude.set_random_seed(seed + yaw)
            rows[-1].append(with_points(occlude(**face)))
    sheet("occluders.jpg", rows)


if __name__ == "__main__":
    main()
