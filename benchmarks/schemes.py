"""`infer_scheme` on random subsets of 300-W's points, and pose labels against AFLW2000-3D's.

python -m benchmarks.schemes [--photos 100] [--layouts 20]
"""

import argparse
import contextlib
import csv

import numpy as np

import utaam_augment as ua
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.pose.angles import to_300w_lp

from . import aflw, london, w300

MIRROR = resolve_scheme("68").mirror
REGIONS = [[*range(17, 22), *range(36, 42)], [*range(22, 27), *range(42, 48)], range(27, 36), range(48, 68)]


def random_layout(rng, symmetric):
    """7 to 40 points in random order, with at least one at each eye or brow, the nose and the mouth."""
    count = int(np.exp(rng.uniform(np.log(7), np.log(40))))
    kept = {int(rng.choice(region)) for region in REGIONS}
    while len({*kept, *(MIRROR[list(kept)] if symmetric else ())}) < count:
        kept.add(int(rng.integers(68)))
    return rng.permutation(sorted({*kept, *(MIRROR[list(kept)] if symmetric else ())}))


def layout_errors(faces, kept):
    """The errors of place and of a 20 degree turn, in percent of the eye distance, and the mirror order."""
    scheme = ua.infer_scheme([(face["image"], face["keypoints"][kept]) for face in faces])
    places, turns = [], []
    for number, face in enumerate(faces[:30]):
        points, yaw = face["keypoints"], 20 * (-1) ** number
        unit = np.linalg.norm(points[36] - points[45]) / 100
        full = ua.repose(face["image"], points, yaw)["keypoints"][kept]
        own = ua.repose(face["image"], points[kept], yaw, scheme=scheme)["keypoints"]
        places.append(np.linalg.norm(scheme.weights @ points - points[kept], axis=1).mean() / unit)
        turns.append(np.linalg.norm(own - full, axis=1).mean() / unit)
    exact = scheme.mirror is not None and np.array_equal(kept[scheme.mirror], MIRROR[kept])
    return np.mean(places), np.mean(turns), exact, scheme.mirror is not None


def layouts(n_photos, n_layouts, seed):
    rng, train = np.random.default_rng(seed), w300.train()
    for kind, symmetric in ("symmetric", True), ("any", False):
        rows = []
        for _ in range(n_layouts // 2):
            faces, kept = (
                list(train.subset(rng.permutation(len(train))[:n_photos])),
                random_layout(rng, symmetric),
            )
            with contextlib.suppress(ValueError):
                rows.append(layout_errors(faces, kept))
        places, turns, exact, mirrored = np.transpose(rows)
        print(
            f"{n_photos} photos, {kind}: {len(rows)} of {n_layouts // 2} found; "
            f"place {places.mean():.1f}%; turn {turns.mean():.1f}% (worst {turns.max():.1f}%); "
            f"{mirrored.sum():.0f} mirror orders, {exact.sum():.0f} exact",
            flush=True,
        )


def poses(split):
    """The mean absolute error of each angle, from MERL-RAV's points and from the projected ones."""
    with open(aflw.FOLDER / f"{split}-poses.csv", newline="") as file:
        listed = {name: angles for name, *angles in list(csv.reader(file))[1:]}
    for source in aflw.FOLDER / split, aflw.FOLDER / f"{split}-projected.csv":
        dataset = ua.LandmarkDataset(source)
        truth = np.array([listed[face.image.name] for face in dataset.faces], float) * (-1, 1, 1)
        found = ua.estimate_pose([face.keypoints for face in dataset.faces], scheme=dataset.scheme)
        errors = (to_300w_lp(found) - truth + 180) % 360 - 180
        for name, (low, high) in {"all": (0, 180), **aflw.BANDS}.items():
            band = errors[(np.abs(truth[:, 0]) >= low) & (np.abs(truth[:, 0]) < high)]
            means = np.nanmean(np.abs(band), axis=0).round(1)
            print(f"{dataset.scheme.hidden}, {name}: {means}; {np.isnan(band[:, 0]).sum()} not fitted")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="*", default=[30, 100])
    parser.add_argument("--layouts", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--split", default="test", choices=("tune", "test"))
    args = parser.parse_args()
    london.one_thread()
    poses(args.split)
    for count in args.photos:
        layouts(count, args.layouts, args.seed)
