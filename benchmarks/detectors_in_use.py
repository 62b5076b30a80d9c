"""A saved detector beside dlib's: from other kinds of box, tracking a still photo, and under pixel noise.

python -m benchmarks.detectors_in_use DETECTOR

It measures on 300-W's common set, so the detector must have its 68 points.
"""

import argparse

import dlib
import numpy as np

import utaam_augment as ua
from utaam_augment import metrics
from utaam_augment.geometry.boxes import box_centre, box_size, tight_box

from . import london
from .detectors import grey_faces
from .detectors_dlib import trained_dlib

FOREHEAD = 0.35
"""A box with the forehead is the points' tight box, made taller by this share."""
ROUNDS = 30
NOISE, FRAMES = 4.0, 10
"""The standard deviation of the pixel noise in grey levels, and the number of noisy frames of each photo."""


def dlibs_box(finder, face):
    """The box that dlib's HOG face detector finds on this face, if any."""
    centre, size = box_centre(face["box"]), box_size(face["box"])
    for found in finder(face["image"]):
        box = np.array([found.left(), found.top(), found.right(), found.bottom()], float)
        if np.hypot(*(box_centre(box) - centre)) < size / 3 and 2 / 3 < box_size(box) / size < 3 / 2:
            return box
    return None


def with_forehead(face):
    left, top, right, bottom = tight_box(face["keypoints"])
    return np.array([left, top - FOREHEAD * (bottom - top), right, bottom])


def mean_error(points, faces):
    return float(metrics.nme(points, [face["keypoints"] for face in faces]).mean())


def print_boxes(detectors, faces):
    finder = dlib.get_frontal_face_detector()
    faces = [face | {"dlib": box} for face in faces if (box := dlibs_box(finder, face)) is not None]
    kinds = {
        "300-W's": lambda face: face["box"],
        "tight": lambda face: tight_box(face["keypoints"]),
        "dlib's": lambda face: face["dlib"],
        "with the forehead": with_forehead,
    }
    print(f"errors on the {len(faces)} faces that dlib's face detector finds")
    for name, detector in detectors.items():
        for kind, box_of in kinds.items():
            points = [detector.predict(face["image"], box_of(face)) for face in faces]
            print(f"  {name}, {kind} boxes: {mean_error(points, faces):.2f}")
    points = detectors["ours"].predict([face["image"] for face in faces])
    print(f"  ours, no box: {mean_error(points, faces):.2f}")


def print_drift(detector, faces):
    images = [face["image"] for face in faces]
    first = points = detector.predict(images, [face["box"] for face in faces])
    for _ in range(ROUNDS):
        points = detector.predict(images, start=points)
    print(
        f"from the box {mean_error(first, faces):.2f}, after {ROUNDS} rounds {mean_error(points, faces):.2f}"
    )


def jitter(follow, faces):
    """How far the points move between noisy frames of a still photo, in the unit of the error."""
    rng = np.random.default_rng(0)
    moves = []
    for face in faces:
        points = [None]
        for _ in range(FRAMES):
            frame = (face["image"] + rng.normal(0, NOISE, face["image"].shape)).clip(0, 255).astype(np.uint8)
            points.append(follow(frame, face["box"], points[-1]))
        # The first move is left out, since a tracker settles in it.
        distances = np.linalg.norm(np.diff(points[2:], axis=0), axis=2)
        moves.append(100 * distances.mean() / np.linalg.norm(face["keypoints"][36] - face["keypoints"][45]))
    return float(np.mean(moves))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector")
    london.one_thread()
    ours, theirs = ua.load_detector(parser.parse_args().detector), trained_dlib()[0]
    faces = grey_faces("common")
    print_boxes({"ours": ours, "dlib": theirs}, faces)
    print_drift(ours, faces)
    followers = {
        "ours, tracking": lambda frame, box, last: ours.predict(frame, box, start=last),
        "ours, from a fixed box": lambda frame, box, _: ours.predict(frame, box),
        "dlib, from a fixed box": lambda frame, box, _: theirs.predict(frame, box),
    }
    for name, follow in followers.items():
        print(f"jitter of {name}: {jitter(follow, faces):.2f}")


if __name__ == "__main__":
    main()
