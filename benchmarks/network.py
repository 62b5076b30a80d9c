"""The training sets of the network of ``examples/train_resnet.py``, and its scores."""

import cv2
import numpy as np
import torch

from examples import train_resnet
from examples.train_resnet import INPUT, INPUT_MARGIN
from utaam_augment import metrics
from utaam_augment.geometry.boxes import tight_box
from utaam_augment.geometry.crop import crop_image, square_around
from utaam_augment.geometry.similarity import invert, transform_points
from utaam_augment.sample.sample import crop_sample

from . import aflw, w300
from .eyes import ratio_errors

SETS = w300.TRAINING_SETS | {"fifty": lambda: w300.train().subset(range(0, 2000, 40))}
STEPS = {"all": 6000, "frontal": 6000, "tenth": 4500, "fifty": 3000}
KEPT_SIZE, KEPT_MARGIN = 192, 0.7


def use_one_thread():
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


def in_memory(faces):
    return [crop_sample(face, KEPT_SIZE, KEPT_MARGIN) for face in faces]


def in_boxes(net, images, boxes):
    """The network's points in each image, from a crop around its box."""
    matrices = [square_around(box.reshape(2, 2), (1, 1), INPUT, INPUT_MARGIN) for box in boxes]
    crops = np.stack([crop_image(image, m, INPUT) for image, m in zip(images, matrices, strict=True)])
    found = zip(matrices, train_resnet.predict(net, crops), strict=True)
    return np.array([transform_points(invert(matrix), points) for matrix, points in found])


def predictions(net, faces):
    """A face with unlabelled points is cut around its box, and any other around its points."""
    boxes = [f["box"] if np.isnan(f["keypoints"]).any() else tight_box(f["keypoints"]) for f in faces]
    return in_boxes(net, [face["image"] for face in faces], boxes)


def _scores(net, sets, split):
    errors, found, truth = {}, [], []
    for name, faces in sets.items():
        found.append(predictions(net, faces := list(faces)))
        truth.append(np.array([face["keypoints"] for face in faces]))
        errors[name] = metrics.nme(found[-1], truth[-1])
    for name in aflw.GROUPS:
        faces = aflw.group(split, name)
        errors[name] = list(map(aflw.box_error, predictions(net, faces), faces))
    errors |= ratio_errors(np.concatenate(found), np.concatenate(truth))
    return {name: float(np.mean(values)) for name, values in errors.items()}


def scores_for_reporting(net):
    """Mean errors on the test sets."""
    return _scores(net, {name: read() for name, read in w300.TEST_SETS.items()}, "test")


def scores_for_tuning(net, trained_on):
    """Mean errors on the other training faces, and on aflw/tune."""
    unseen = sorted(set(w300.train().files) - set(trained_on.files))
    return _scores(net, {"unseen": w300.Faces(unseen)}, "tune")
