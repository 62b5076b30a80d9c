"""Our profiles against the real ones of AFLW's tuning split: their shapes, their hidden points, and a sheet.

The sheet shows AFLW and 300-W, so it stays in the cache folder.
"""

import numpy as np

import utaam_augment as ua
from utaam_augment.geometry.boxes import face_size
from utaam_augment.geometry.similarity import fit_similarity, transform_points
from utaam_augment.io.images import write_image
from utaam_augment.sample.sample import crop_sample

from . import CACHE, aflw, w300

BANDS = ((35, 50), (50, 68), (68, 95))
JAW, INNER = slice(0, 9), slice(17, 68)


def turned_to(face, yaw, pitch=None):
    """The photo turned to this yaw on the side that it already leans to."""
    own_yaw, own_pitch, _ = ua.estimate_pose(face["keypoints"])
    nod = 0 if pitch is None else np.clip(pitch - own_pitch, -25, 25)
    return ua.repose(face["image"], face["keypoints"], np.copysign(yaw, own_yaw) - own_yaw, nod)


def to_the_right(points, flags):
    if ua.estimate_pose(points)[0] > 0:
        return points, flags
    mirror = ua.load_pretrained().mirror
    return points[mirror] * (-1, 1), flags[mirror]


def mean_shape(shapes, reference, used):
    """The mean of the shapes, each aligned to ``reference`` by those of the ``used`` points that it has."""
    aligned = []
    for shape in shapes:
        shared = used & np.isfinite(shape[:, 0])
        aligned.append(transform_points(fit_similarity(shape[shared], reference[shared]), shape))
    return np.ma.masked_invalid(aligned).mean(axis=0).filled(np.nan)


def compare(low, high, photos):
    faces = [face["keypoints"] for face in aflw.faces("tune") if low <= abs(face["yaw"]) < high]
    shapes, labelled = zip(
        *(to_the_right(points, np.isfinite(points[:, 0])) for points in faces), strict=True
    )
    yaw, pitch, _ = np.mean([ua.estimate_pose(points) for points in shapes], axis=0)
    shown = np.mean(labelled, axis=0) > 0.5
    inner = shown & (np.arange(68) >= INNER.start)
    ours = {
        "turned": [turned_to(photo, yaw, pitch) for photo in photos],
        "virtual": ua.VirtualFaceDataset(
            100, 64, seed=0, yaw=(yaw, yaw), pitch=(pitch, pitch), labelled_like=w300.train()
        ),
    }
    for name, samples in ours.items():
        points, visible = zip(
            *(to_the_right(face["keypoints"], face["visible"]) for face in samples), strict=True
        )
        mean = mean_shape(points, points[0], inner)
        gaps = 100 * np.linalg.norm(mean_shape(shapes, mean, inner) - mean, axis=1) / face_size(mean)
        visible = np.mean(visible, axis=0) > 0.5
        only_ours, only_theirs = (visible & ~shown).sum(), (shown & ~visible).sum()
        cells = f"{gaps[inner].mean():.1f} | {gaps[JAW].mean():.1f} | {only_ours} | {only_theirs}"
        print(f"| {low}-{high} ({len(faces)} faces) | {name} | {cells} |")


if __name__ == "__main__":
    photos = list(w300.train().subset(range(0, 2012, 20)))
    print("| Yaw | Ours | Inner points | Near jaw | Only we show | Only they label |\n" + "|---" * 6 + "|")
    for band in BANDS:
        compare(*band, photos)
    rows = [[turned_to(photo, yaw) for photo in photos[::13]] for yaw in (60, 75, 85)]
    rows.append(aflw.band("tune", "60-90")[: len(rows[0])])
    sheet = np.vstack([np.hstack([crop_sample(face, 176, 0.5)["image"] for face in row]) for row in rows])
    write_image(CACHE / "profiles.png", sheet)
    print(f"wrote {CACHE / 'profiles.png'}")
