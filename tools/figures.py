"""Draw the pictures of faces in the docs, from the London Set: ``python -m tools.figures DATA``."""

import argparse
from pathlib import Path

import albumentations as A
import numpy as np

import utaam_augment as ua
from utaam_augment.cli.preview import with_points
from utaam_augment.io.formats.pts import read_pts
from utaam_augment.io.images import read_image, write_image
from utaam_augment.sample import crop_sample

FIGURES = Path(__file__).resolve().parents[1] / "docs" / "figures"
SIZE = 176


def sheet(name, rows):
    write_image(FIGURES / name, np.vstack([np.hstack(row) for row in rows]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds london/")
    images = parser.parse_args().data / "london" / "images"

    def photo(name):
        return read_image(images / f"{name}_front.jpg"), read_pts(images / f"{name}_front.pts")

    model, virtual = ua.load_pretrained(), ua.VirtualFaceDataset(size=SIZE, seed=4, occluders=0)
    turns = (-45, 0), (-30, -10), (-15, 12), (0, 0), (15, -12), (30, 10), (45, 0)
    turned = [crop_sample(ua.repose(*photo("002_smiling"), *turn), SIZE, 0.3) for turn in turns]
    swept = [model.synthesize(8, yaw, expression="smiling", size=SIZE) for yaw in np.linspace(-80, 80, 7)]
    plain = [face["image"] for face in swept], [virtual[k]["image"] for k in range(7)]
    sheet("sweep.jpg", [[with_points(face) for face in turned], *plain])

    rows, (image, points) = [], photo("005_neutral")
    for kind in ua.RandomHeadPose, ua.RandomExpression, ua.RandomFaceLighting, ua.RandomVirtualFace:
        labels = A.KeypointParams("xy", remove_invisible=False)
        pipeline = A.Compose([kind(p=1), ua.CropFace(SIZE)], keypoint_params=labels, seed=0)
        rows.append([pipeline(image=image, keypoints=points)["image"] for _ in range(7)])
    sheet("transforms.jpg", rows)


if __name__ == "__main__":
    main()
