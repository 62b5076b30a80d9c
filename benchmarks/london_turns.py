"""What each part of a turn is worth, against real photos of the same people in the new pose.

One London view is turned to the yaw of another and aligned to it by the landmarks that both show. The score
is the correlation of the two pictures' detail, on the face and in a band around it. No side of
the head is borrowed, since it could come from the very photo that the turn is compared with.
"""

import csv
from contextlib import nullcontext
from unittest.mock import patch

import cv2
import numpy as np

import utaam_augment as ua
from utaam_augment.edit.fill import Filler
from utaam_augment.edit.fitted_face import PhotoFace
from utaam_augment.edit.head_side import SideFiller
from utaam_augment.geometry.similarity import fit_affine, transform_points
from utaam_augment.io.formats.pts import read_pts
from utaam_augment.io.images import read_image
from utaam_augment.sample.sample import crop_sample, make_sample

from . import DATA

SIZE, MARGIN = 256, 0.5
DETAIL_BLURS = (2, 10)
"""Detail is what lies between these two blurs, in pixels."""
BAND = 24
PARTS = [
    ("The second layer", (PhotoFace, "has_outline", False), "front", "3quarter"),
    ("The second layer", (PhotoFace, "has_outline", False), "3quarter", "profile"),
    ("The mirrored cheek", (Filler, "__call__"), "3quarter", "front"),
    ("The mirrored cheek", (Filler, "__call__"), "profile", "3quarter"),
]
"""Each part, what to replace in order to switch it off, and the views between which it acts."""


def views():
    with open(DATA / "london" / "samples.csv", newline="") as file:
        rows = [
            row for row in csv.DictReader(file) if row["usable"] == "1" and row["expression"] == "neutral"
        ]
    faces = {}
    for row in rows:
        image, points = (
            read_image(DATA / "london" / row["image"]),
            read_pts(DATA / "london" / row["landmarks"]),
        )
        shown = ~np.isin(range(68), [int(point) for point in row["hidden"].split()])
        face = crop_sample(make_sample(image, points, visible=shown), SIZE, MARGIN)
        faces[row["identity"], row["pose"].removeprefix("right_")] = face
    return faces


def detail(image):
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in DETAIL_BLURS)
    return fine - coarse


def likeness(source, target):
    yaw = ua.estimate_pose(target["keypoints"])[0] - ua.estimate_pose(source["keypoints"])[0]
    turned = ua.repose(source["image"], source["keypoints"], yaw)
    shown = target["visible"]
    matrix, _ = fit_affine(turned["keypoints"][shown], target["keypoints"][shown])
    ours = detail(cv2.warpAffine(turned["image"], matrix, (SIZE, SIZE), borderMode=cv2.BORDER_REPLICATE))
    hull = cv2.convexHull(np.rint(transform_points(matrix, turned["keypoints"])).astype(np.int32))
    outside = cv2.distanceTransform(
        cv2.fillConvexPoly(np.ones((SIZE, SIZE), np.uint8), hull, 0), cv2.DIST_L2, 3
    )
    real = detail(target["image"])
    return [
        np.corrcoef(ours[part], real[part])[0, 1] for part in (outside == 0, (outside > 0) & (outside < BAND))
    ]


def main():
    faces = views()
    print("| Part | Turn | People | Face: with | Without | Around it: with | Without |")
    for name, switch, *poses in PARTS:
        pairs = [
            [faces.get((person, pose)) for pose in poses] for person in sorted({key[0] for key in faces})
        ]
        scores = []
        for context in nullcontext(), patch.object(*switch):
            with context, patch.object(SideFiller, "__call__"):
                scores.append([likeness(*pair) for pair in pairs if None not in pair])
        means, errors = np.mean(scores, axis=1), np.subtract(*scores).std(axis=0) / len(scores[0]) ** 0.5
        cells = (f"{means[0, k]:.3f} | {means[1, k]:.3f} ± {errors[k]:.3f}" for k in range(2))
        print(f"| {name} | {' to '.join(poses)} | {len(scores[0])} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
