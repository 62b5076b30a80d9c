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
from utaam_augment.geometry.boxes import tight_box
from utaam_augment.geometry.similarity import align
from utaam_augment.sample.sample import crop_sample

from . import DATA, w300

SIZE = 384
RAYS = np.exp(2j * np.pi * np.arange(24) / 24).view(np.float64).reshape(-1, 2)


def own_coordinates(height, width):
    """An image whose first two channels are its x and y, so that a warp shows where each pixel came from."""
    y, x = np.indices((height, width), np.float32)
    return np.dstack([x, y, np.zeros_like(x)])


def label_errors(warped, moved, points):
    """How far each ``moved`` label is from its old place in ``points``, in a warp of `own_coordinates`.

    The pixels under a label do not count: reading them would blend both sides of an edge, and a warp could
    paint them to suit. Along each ray the coordinates at 6 and 3 px are continued to the label. The second
    best ray counts, so that a label at an edge is judged from its own side, and not by one ray's luck.
    """

    def read(distance):
        where = np.nan_to_num(moved[:, None, :2] + distance * RAYS).astype(np.float32)
        return cv2.remap(warped, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[..., :2]

    continued = 2 * read(3) - read(6)
    return np.sort(np.linalg.norm(continued - points[:, None], axis=2), axis=1)[:, 1]


def turn_errors(shapes, axis):
    """(2 M, N) errors of shapes in a `SIZE` px crop, turned by 20 degrees each way, and which are visible."""
    errors, visible = [], []
    for points in shapes:
        for angle in -20, 20:
            turned = ua.repose(own_coordinates(SIZE, SIZE), points, **{axis: angle})
            errors.append(label_errors(turned["image"], turned["keypoints"], points))
            visible.append(turned["visible"])
    return np.array(errors), np.array(visible)


def exactness():
    print(
        "| Faces | Turn | Inner: within 1 px | 3 px | Jaw: 1 px | 3 px | Marked visible |\n"
        + "|---" * 7
        + "|"
    )
    for name, faces in w300.TEST_SETS.items():
        shapes = [crop_sample(face, SIZE, 0.3)["keypoints"] for face in faces()]
        for axis in "yaw", "pitch":
            errors, visible = turn_errors(shapes, axis)
            inner, jaw = errors[:, 17:][visible[:, 17:]], errors[:, :17][visible[:, :17]]
            shares = [(part <= limit).mean() for part in (inner, jaw) for limit in (1, 3)]
            print(f"| {name} | {axis} | " + " | ".join(f"{s:.2%}" for s in (*shares, visible.mean())) + " |")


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
