"""dlib's shape predictor with its default options, trained on the same faces as our detectors."""

import time

import cv2
import dlib
import numpy as np

from . import w300
from .results import remembered, results_folder

SOURCE = ("benchmarks/detectors_dlib.py", "benchmarks/w300.py")
"""dlib's result depends on none of the package's methods."""


def _rectangle(box):
    return dlib.rectangle(*(round(float(edge)) for edge in box))


class DlibDetector:
    """A trained shape predictor behind our ``predict(image, box)``."""

    def __init__(self, path):
        self.predictor = dlib.shape_predictor(str(path))

    def shape(self, image, box):
        """dlib's own result, for timing it without our conversion to an array."""
        return self.predictor(image, _rectangle(box))

    def predict(self, image, box):
        return np.array([(point.x, point.y) for point in self.shape(image, box).parts()], np.float32)


def _train(path):
    images, shapes = [], []
    for face in w300.train():
        points = [dlib.point(round(x), round(y)) for x, y in face["keypoints"].tolist()]
        images.append(cv2.cvtColor(face["image"], cv2.COLOR_RGB2GRAY))
        shapes.append([dlib.full_object_detection(_rectangle(face["box"]), points)])
    start = time.process_time()
    predictor = dlib.train_shape_predictor(images, shapes, dlib.shape_predictor_training_options())
    seconds = time.process_time() - start
    path.parent.mkdir(parents=True, exist_ok=True)
    predictor.save(str(path))
    return seconds


def trained_dlib():
    """The detector and the CPU seconds that its training took."""
    name = f"dlib-{dlib.__version__}"
    path = results_folder(SOURCE) / f"{name}.dat"
    seconds = remembered(name, _train, path, source=SOURCE)
    return DlibDetector(path), seconds
