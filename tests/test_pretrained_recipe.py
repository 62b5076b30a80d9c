"""The recipe of the pretrained model, on a few people, and what that model does for a stranger's photo."""

import itertools

import cv2
import numpy as np
import pytest

import utaam_augment as ua
from tools.pretrained.__main__ import build
from tools.pretrained.head import Head
from tools.pretrained.london import read_people
from utaam_augment.geometry.similarity import fit_similarity

FRONT = 2, 0


@pytest.fixture(scope="module")
def people(data):
    return read_people(data / "london")


@pytest.fixture(scope="module")
def model(data, people, tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "few.npz"
    build(Head(data / "ict" / "head.npz"), dict(list(people.items())[:60:10]), strangers=4).save(path)
    return ua.load_model(path)


def likeness(image, points, photo):
    """The correlation of fine detail with a photo's, inside its landmarks, after a similarity alone."""
    shown = ~photo.hidden
    moved = cv2.warpAffine(
        image, fit_similarity(points[shown], photo.points[shown]), photo.image().shape[1::-1]
    )
    hull = cv2.convexHull(np.rint(photo.points).astype(np.int32))
    inside = cv2.fillConvexPoly(np.zeros(moved.shape[:2], np.uint8), hull, 1) > 0
    greys = [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY).astype(np.float32) for one in (moved, photo.image())]
    details = [cv2.GaussianBlur(grey, (0, 0), 2) - cv2.GaussianBlur(grey, (0, 0), 16) for grey in greys]
    return np.corrcoef(details[0][inside], details[1][inside])[0, 1]


def test_the_model_draws_its_people(model, people):
    for person in model.identities:
        photo = people[person][FRONT]
        face = model.synthesize(person, *ua.estimate_pose(photo.points, model=model)[:2], size=400)
        assert likeness(face["image"], face["keypoints"], photo) > 0.85


def test_a_strangers_turned_photo_looks_like_their_real_one(model, people):
    strangers = [photos for photos in list(people.values())[5::10] if (1, 0) in photos]
    scores = []
    for photos, other in itertools.pairwise(strangers):
        real = photos[1, 0]
        target = ua.estimate_pose(real.points, model=model)

        def turned(front, target=target):
            yaw, pitch, _ = np.subtract(target, ua.estimate_pose(front.points, model=model))
            sample = ua.repose(front.image(), front.points, yaw, pitch, model=model)
            return sample["image"], sample["keypoints"]

        rivals = turned(photos[FRONT]), turned(other[FRONT]), (photos[FRONT].image(), photos[FRONT].points)
        scores.append([likeness(*rival, real) for rival in rivals])
    own, someone_else, unturned = np.transpose(scores)
    assert own.mean() > 0.45 and (own > someone_else).all() and (own > unturned + 0.15).all()
