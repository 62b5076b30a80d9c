"""The splits of 300-W, as sequences of samples with the detector's boxes. For measuring only."""

import csv
from functools import cache

import numpy as np

from utaam_augment.io.formats.pts import read_pts
from utaam_augment.io.images import read_image
from utaam_augment.sample.sample import Sample, make_sample

from . import DATA

FOLDER = DATA / "300w"


class Faces:
    """The faces in ``files``, named as in ``boxes.csv``. Images are decoded on each read."""

    def __init__(self, files):
        self.files = list(files)

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index) -> Sample:
        name = self.files[index]
        image = read_image(FOLDER / name)
        return make_sample(image, _points(name), _boxes()[name])

    def keypoints(self, index):
        return _points(self.files[index]).copy()

    def subset(self, indices):
        return Faces(self.files[index] for index in indices)


@cache
def _boxes():
    with open(FOLDER / "boxes.csv", newline="") as file:
        return {name: np.array(box, np.float32) for name, *box in list(csv.reader(file))[1:]}


@cache
def _points(name):
    return read_pts((FOLDER / name).with_suffix(".pts"))


def _within(*folders):
    return Faces(sorted(name for name in _boxes() if name.startswith(folders)))


def nose_position(points):
    """Where the nose tip falls on the line between the jaw's ends: 0.5 from the front."""
    across = points[16] - points[0]
    return float((points[30] - points[0]) @ across / (across @ across))


def train():
    """All 2,012 training faces."""
    return _within("afw/", "helen/trainset/", "lfpw/trainset/")


def common():
    """The 554 test faces of HELEN and LFPW."""
    return _within("helen/testset/", "lfpw/testset/")


def challenging():
    """The 135 faces of iBUG."""
    return _within("ibug/")


def every_tenth():
    """202 training faces."""
    return Faces(train().files[::10])


def frontal_half():
    """The 973 training faces whose nose tip lies between 38% and 62% of the way across."""
    return Faces(name for name in train().files if 0.38 < nose_position(_points(name)) < 0.62)


TRAINING_SETS = {"all": train, "tenth": every_tenth, "frontal": frontal_half}
TEST_SETS = {"common": common, "challenging": challenging}
