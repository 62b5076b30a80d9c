"""dlib's shape predictor with its default options, trained on the same faces as our detectors."""

import json
import time

import cv2
import dlib
import numpy as np

from utaam_augment.io.atomic import atomic_write

from . import CACHE, w300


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


def trained_dlib(training_set="all"):
    """The detector and the CPU seconds that its training took. Trains only if it is not in the cache."""
    path, record = CACHE / f"dlib-{training_set}.dat", CACHE / f"dlib-{training_set}.json"
    if not record.exists():
        images, shapes = [], []
        for face in w300.TRAINING_SETS[training_set]():
            points = [dlib.point(round(x), round(y)) for x, y in face["keypoints"].tolist()]
            images.append(cv2.cvtColor(face["image"], cv2.COLOR_RGB2GRAY))
            shapes.append([dlib.full_object_detection(_rectangle(face["box"]), points)])
        start = time.process_time()
        predictor = dlib.train_shape_predictor(images, shapes, dlib.shape_predictor_training_options())
        seconds = time.process_time() - start
        CACHE.mkdir(exist_ok=True)
        predictor.save(str(path))
        with atomic_write(record) as file:
            file.write(json.dumps({"seconds": seconds}).encode())
    return DlibDetector(path), json.loads(record.read_text())["seconds"]
