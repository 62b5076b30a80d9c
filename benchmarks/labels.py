"""How exact the labels of a turned photo are, and how true the pose.

python -m benchmarks.labels [--poses]    (--poses builds a shape model without half the people: 2 minutes)
"""

import argparse
from dataclasses import replace

import cv2
import numpy as np

import utaam_augment as ua
from tools.pretrained.head import Head
from tools.pretrained.london import read_people
from tools.pretrained.shapes import fit_people, shape_tensor
from utaam_augment.geometry.crop import crop_sample
from utaam_augment.geometry.similarity import align
from utaam_augment.sample import tight_box

from . import DATA, w300


def label_errors(points, size=256, **turn):
    """How many pixels each turned point is from the one that it labelled, and which are marked visible."""
    own_coordinates = np.dstack(
        [*np.indices((size, size), np.float32)[::-1], np.zeros((size, size), np.float32)]
    )
    turned = ua.repose(own_coordinates, points, **turn)
    shown = cv2.remap(turned["image"], np.nan_to_num(turned["keypoints"])[None], None, cv2.INTER_LINEAR)[
        0, :, :2
    ]
    return np.linalg.norm(shown - points, axis=1), turned["visible"]


def exactness():
    print("| Faces | Turn | Within 0.5 px | Within 2 px | Marked visible |\n|---|---|---|---|---|")
    for name, faces in ("common", w300.common()), ("challenging", w300.challenging()):
        shapes = [crop_sample(face, 256, 0.3)["keypoints"] for face in faces]
        for axis in "yaw", "pitch":
            results = [label_errors(points, **{axis: angle}) for points in shapes for angle in (-20, 20)]
            errors, visible = map(np.array, zip(*results, strict=True))
            shares = (errors[visible] <= 0.5).mean(), (errors[visible] <= 2).mean(), visible.mean()
            print(f"| {name} | {axis} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")


def pose_gains(model, people):
    """The distance from each real three-quarter shape to the front shape, and to that shape turned."""
    distances = []
    for photos in people:
        for (view, expression), photo in photos.items():
            if view in (1, 3) and not photo.flipped:
                front = photos[2, expression]
                canvas = np.zeros((int(tight_box(front.points)[3]), 1), np.uint8)
                turned = ua.repose(canvas, front.points, yaw=photo.yaw - front.yaw, model=model)["keypoints"]
                shapes = front.points, turned
                distances.append(
                    [np.linalg.norm(align(s, photo.points) - photo.points, axis=1).mean() for s in shapes]
                )
    return np.array(distances)


def true_poses():
    people, head = list(read_people(DATA / "london").values()), Head(DATA / "ict" / "head.npz")
    fitted = fit_people(head, people[::2])
    model = replace(ua.load_pretrained(), mesh=fitted.layout.mesh, shape=shape_tensor(head, fitted))
    before, after = pose_gains(model, people[1::2]).mean(axis=0)
    print(f"People left out: {before:.1f} px before, {after:.1f} px after: {1 - after / before:.1%} removed")


def detection(count=300):
    """The share of near-frontal faces, as ``generate`` makes them, that dlib's frontal detector finds."""
    import dlib

    detector, found = dlib.get_frontal_face_detector(), []
    for face in ua.VirtualFaceDataset(seed=0, occluders=0):
        if abs(ua.estimate_pose(face["keypoints"])[0]) <= 20:
            found.append(
                any(box.contains(*map(int, face["keypoints"][30])) for box in detector(face["image"]))
            )
        if len(found) == count:
            print(f"dlib finds {np.mean(found):.1%} of {count} faces within 20 degrees of yaw")
            return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--poses", action="store_true")
    exactness()
    detection()
    if parser.parse_args().poses:
        true_poses()
