"""The London Set as the papers' experiments use it: half size, under synthetic lights, split by person."""

import csv
import time
from functools import cache

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator
from threadpoolctl import threadpool_limits

from utaam_augment.geometry.boxes import tight_box
from utaam_augment.geometry.similarity import fit_similarity, transform_points
from utaam_augment.geometry.warp import drawing_order, triangle_index
from utaam_augment.io.atomic import atomic_write
from utaam_augment.io.formats.pts import read_pts
from utaam_augment.io.images import read_image
from utaam_augment.sample.sample import make_sample

from . import DATA, FIGURES
from .results import results_folder

SIDE = 256
SHRINK = 2
"""Photos are halved. Errors are given in the pixels of the 675 px originals."""
BOX_NOISE = 0.05
LIGHTS = {"photo": (0, 0, 0.0), "left": (-65, 10, 0.7), "right": (65, 10, 0.7), "above": (0, 60, 0.7)}
"""Azimuth, elevation, and the share of the light that comes from there."""
SPLITS = 3
_TUNING_PEOPLE = 30


@cache
def rows():
    with open(DATA / "london" / "samples.csv", newline="") as file:
        return [row for row in csv.DictReader(file) if row["usable"] == "1"]


def hidden_of(row):
    return tuple(int(point) for point in row["hidden"].split())


def _normals(head, points, row):
    """(64, 64, 3) normals of the ICT head bent onto the points, continued smoothly past its outline."""
    vertices, triangles, landmarks, normals = head
    cos, sin = np.cos(np.radians(float(row["yaw"]))), np.sin(np.radians(float(row["yaw"])))
    turn = np.array([[cos, 0, sin], [0, -1, 0], [-sin, 0, cos]])
    turned, shown = vertices @ turn.T, np.setdiff1d(np.arange(68), hidden_of(row))
    target = (points[shown] + 0.5) * 64 / SIDE - 0.5
    flat = transform_points(fit_similarity(turned[landmarks[shown], :2], target), turned[:, :2])
    anchors = flat[landmarks[shown]]
    flat += RBFInterpolator(anchors, target - anchors, kernel="linear", smoothing=2)(flat)
    triangles = triangles[:, ::-1]
    triangles = triangles[drawing_order(np.column_stack([flat, turned[:, 2]]), triangles)]
    index = triangle_index(flat, triangles, (64, 64))
    drawn = ((normals @ turn.T)[triangles[index]].mean(axis=2) * (index >= 0)[..., None]).astype(np.float32)
    smooth = cv2.GaussianBlur(drawn, (0, 0), 0.6) + 0.1 * cv2.GaussianBlur(drawn, (0, 0), 6) + [0, 0, 1e-3]
    return smooth / np.linalg.norm(smooth, axis=2, keepdims=True)


def _matte(picture):
    """0 on the plain backdrop, which the lights leave alone, and 255 on the person."""
    backdrop = np.median(picture[:40, [0, -1]], axis=0).max(axis=0)  # Hair may cover one corner.
    unlike = np.abs(picture - backdrop).max(axis=2) / 60 + np.ptp(picture - backdrop, axis=2) / 20 - 0.5
    return cv2.morphologyEx(np.uint8(255 * unlike.clip(0, 1)), cv2.MORPH_CLOSE, np.ones((5, 5)))


@cache
def _photos():
    """Each usable row's cropped picture with its matte, points and normals."""
    paths = [results_folder() / f"london-{name}.npy" for name in ("pictures", "points", "normals")]
    if not paths[-1].exists():
        with np.load(DATA / "ict" / "head.npz") as ict:
            vertices, triangles, landmarks = (
                ict["neutral"].astype(float),
                ict["triangles"],
                ict["landmarks68"],
            )
        corners, normals = vertices[triangles], np.zeros_like(vertices)
        np.add.at(
            normals,
            triangles,
            np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, None],
        )
        head = vertices, triangles, landmarks, normals / np.linalg.norm(normals, axis=1, keepdims=True)
        made = []
        for row in rows():
            points = (read_pts(DATA / "london" / row["landmarks"]) + 0.5) / SHRINK - 0.5
            photo = read_image(DATA / "london" / row["image"])[:674, :674]
            half = cv2.resize(photo, None, fx=1 / SHRINK, fy=1 / SHRINK, interpolation=cv2.INTER_AREA)
            corner = np.rint(tight_box(points).reshape(2, 2).mean(axis=0)) - SIDE // 2
            picture = cv2.getRectSubPix(half, (SIDE, SIDE), tuple((corner + (SIDE - 1) / 2).tolist()))
            picture = np.dstack([picture, _matte(picture)])
            made.append((picture, points - corner, _normals(head, points - corner, row).astype(np.float32)))
        for path, arrays in zip(paths, zip(*made, strict=True), strict=True):
            with atomic_write(path) as file:
                np.save(file, np.stack(arrays))
    return [np.load(path, mmap_mode="r") for path in paths]


class Faces:
    """Samples with their states, for (row number, light's name) pairs."""

    def __init__(self, cells, lights=LIGHTS):
        self.cells, self.lights = list(cells), lights

    @classmethod
    def of(cls, people, lights=LIGHTS):
        numbers = [number for number, row in enumerate(rows()) if row["identity"] in people]
        return cls([(number, light) for number in numbers for light in lights], lights)

    def __len__(self):
        return len(self.cells)

    def __getitem__(self, index):
        number, light = self.cells[index]
        picture, points, normals = (np.asarray(array[number]) for array in _photos())
        *direction, share = self.lights[light]
        azimuth, elevation = np.radians(direction)
        toward = [
            np.sin(azimuth) * np.cos(elevation),
            -np.sin(elevation),
            np.cos(azimuth) * np.cos(elevation),
        ]
        gain = (1 - share + 1.3 * share * (normals @ np.float32(toward)).clip(min=0)).astype(np.float32)
        gain = 1 + cv2.resize((gain - 1) / 255, (SIDE, SIDE)) * picture[..., 3]
        image = cv2.multiply(
            cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB), cv2.merge([gain] * 3), dtype=cv2.CV_8U
        )
        # A square, as detectors give, since a tight box's width would give the pose away.
        corners = tight_box(points).reshape(2, 2)
        noise = np.random.default_rng([number, list(self.lights).index(light)]).normal(0, BOX_NOISE, 3)
        side = np.ptp(corners, axis=0).max()
        box = corners.mean(axis=0) + side * (noise[:2] + np.exp(noise[2]) * np.array([[-0.5], [0.5]]))
        row = rows()[number]
        states = {mode: row[mode] for mode in ("identity", "pose", "expression")}
        sample = make_sample(image, points, box.ravel(), ~np.isin(np.arange(68), hidden_of(row)))
        return sample | states | {"illumination": light, "yaw": float(row["yaw"])}

    def some(self, count, seed=0):
        chosen = np.sort(np.random.default_rng(seed).permutation(len(self))[:count])
        return Faces([self.cells[index] for index in chosen], self.lights)


def _people():
    return np.random.default_rng(0).permutation(sorted({row["identity"] for row in rows()})).tolist()


def split(seed):
    """51 people to train and 51 to test. Those that settings were tuned on are never tested."""
    people = _people()
    people[_TUNING_PEOPLE:] = np.random.default_rng(seed + 1).permutation(people[_TUNING_PEOPLE:]).tolist()
    return people[:51], people[51:]


def tuning_split():
    """22 people to train and 8 to validate, all of whom train in every `split`."""
    return _people()[:22], _people()[22:_TUNING_PEOPLE]


def evaluate(fitter, faces, given=()):
    """Per face: the point-to-point error in pixels after each step, and the CPU seconds of ``predict``."""
    errors, seconds = [], []
    for face in faces:
        start = time.process_time()
        result = fitter.predict(face["image"], face["box"], **{mode: face[mode] for mode in given})
        seconds.append(time.process_time() - start)
        errors.append(SHRINK * np.linalg.norm(result.steps - face["keypoints"], axis=2).mean(axis=1))
    return errors, np.array(seconds)


def one_thread():
    threadpool_limits(1)
    cv2.setNumThreads(1)


def save_figure(figure, name):
    with atomic_write(FIGURES / name) as file:
        figure.savefig(file, format="png", dpi=100)
