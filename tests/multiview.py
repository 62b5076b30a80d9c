"""Small multi-view sets, drawn by the pretrained model, for the builder and the fitters."""

import csv
from functools import cache
from itertools import product

import numpy as np

import utaam_augment as ua
from utaam_augment.geometry.scheme_tables import MIRROR_68
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import write_image

OWN_POINTS = [30, 8, 0, 16, 4, 12, 17, 26, 21, 22, 36, 45, 39, 42, 48, 54, 51, 57, 27]
"""A scheme of 19 of the 68, in an order of its own."""
OWN_MIRROR = [OWN_POINTS.index(MIRROR_68[point]) for point in OWN_POINTS]


@cache
def face(person, yaw=0, expression="neutral", light="even", pitch=0):
    """A sample with its states, and a square box that is a little off."""
    sample = ua.load_pretrained().synthesize(person, yaw, pitch, expression, size=112)
    if light == "side":
        sample["image"] = (sample["image"] * np.linspace(0.2, 1, 112)[:, None]).astype(np.uint8)
    shift = np.random.default_rng([person, yaw + 90, len(expression)]).normal(0, 2, 2)
    states = {"identity": f"p{person}", "pose": f"at {yaw}, {pitch}", "yaw": yaw, "pitch": pitch}
    return (
        sample
        | states
        | {"expression": expression, "illumination": light, "box": np.r_[21 + shift, 91 + shift]}
    )


def faces(people, yaws=(0,), expressions=("neutral",), lights=("even",)):
    return [face(*cell) for cell in product(people, yaws, expressions, lights)]


def error(result, sample, step=-1):
    return np.linalg.norm(result.steps[step] - sample["keypoints"], axis=1).mean()


def table_rows(folder, samples, points=slice(None)):
    """Write the samples' files into ``folder``, and return their rows as dicts."""
    rows = []
    for number, sample in enumerate(samples):
        write_image(folder / f"{number}.bmp", sample["image"])
        write_pts(folder / f"{number}.pts", sample["keypoints"][points])
        states = {
            key: sample[key] for key in ("identity", "pose", "yaw", "pitch", "expression", "illumination")
        }
        hidden = " ".join(map(str, np.flatnonzero(~sample["visible"][points])))
        rows.append(
            {"image": f"{number}.bmp", "landmarks": f"{number}.pts", **states, "hidden": hidden, "usable": 1}
        )
    return rows


def save_table(folder, rows, without=(), **dialect):
    with open(folder / "samples.csv", "w", newline="") as file:
        writer = csv.DictWriter(
            file, [key for key in rows[0] if key not in without], extrasaction="ignore", **dialect
        )
        writer.writeheader()
        writer.writerows(rows)
    return folder / "samples.csv"
