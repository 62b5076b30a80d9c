"""What matching the annotation bias is worth on layouts unlike iBUG's.

Both layouts are made from 300-W's labels, with the brows higher and the jaw farther in. One has 24 points,
and its scheme is inferred. The other keeps all 68, and is taken for iBUG's. SDM trains on 50 photos and
virtual faces, and is scored on 400 other training faces, in percent of the box's diagonal.
"""

import numpy as np

import utaam_augment as ua
from utaam_augment import metrics
from utaam_augment.pose.dataset_scheme import settle_scheme

from . import w300
from .results import print_row

LAYOUT = [
    *({brow: 1.3, eye: -0.3} for brow, eye in [(17, 36), (19, 37), (21, 39), (22, 42), (24, 44), (26, 45)]),
    *({jaw: 0.9, 30: 0.1} for jaw in (1, 4, 8, 12, 15)),
    *({cheek: 0.5, nostril: 0.5} for cheek, nostril in [(2, 31), (14, 35)]),
    *({37: 0.5, 40: 0.5}, {44: 0.5, 47: 0.5}, {31: 1.3, 33: -0.3}, {35: 1.3, 33: -0.3}, {51: 0.5, 62: 0.5}),
    *({point: 1} for point in (30, 36, 45, 48, 54, 57)),
]
SPARSE = np.array([[mix.get(point, 0) for point in range(68)] for mix in LAYOUT])
MOVED = np.eye(68)
MOVED[:17] += 0.1 * (MOVED[30] - MOVED[:17])
MOVED[17:27] += 0.3 * (MOVED[17:27] - MOVED[[36, 37, 37, 38, 39, 42, 43, 44, 44, 45]])
VIRTUAL_FACES, STARTS = 1000, 5000


def relabelled(faces, weights):
    return [
        {"image": face["image"], "keypoints": weights @ face["keypoints"], "box": face["box"]}
        for face in faces
    ]


def measure(real, scheme, unseen, seed, matched):
    like = real if matched else None
    virtual = ua.VirtualFaceDataset(
        VIRTUAL_FACES, 192, seed=seed, max_yaw=50, scheme=scheme, labelled_like=like
    )
    # Told which faces are virtual, SDM would learn their offset by itself. A network is not told.
    unmarked = [face | {"virtual": False} for face in virtual]
    detector = ua.SDM(seed, scheme=scheme, starts=STARTS, progress=False).fit(real, unmarked)
    found = np.array([detector.predict(face["image"], face["box"]) for face in unseen])
    return {"error": metrics.nme(found, np.array([face["keypoints"] for face in unseen]), "box").mean()}


def main():
    for name, weights in ("24 points", SPARSE), ("68 moved points", MOVED):
        real = relabelled(w300.train().subset(range(0, 2000, 40)), weights)
        unseen = relabelled(w300.train().subset(range(2, 2000, 5)), weights)
        scheme = settle_scheme(real, None, None)
        for matched in True, False:
            runs = [measure(real, scheme, unseen, seed, matched) for seed in range(3)]
            print_row(f"{name}, bias {'matched' if matched else 'ignored'}", runs)


if __name__ == "__main__":
    main()
