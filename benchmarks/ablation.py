"""What each part of the recipe is worth, by a small CCR on every tenth training face: about 3 minutes.

It is scored on the other training faces, never on the test sets.
"""

import numpy as np

import utaam_augment as ua
from utaam_augment import metrics

from . import w300

TURNED = 28
"""Degrees of yaw and pitch together past which a face counts as turned."""


def is_turned(points):
    return np.hypot(*ua.estimate_pose(points)[:2]) > TURNED


def variants(real):
    def reposed(**changes):
        return ua.ReposedDataset(real, copies=10, seed=0, **changes)

    def virtual(labelled_like=real, **changes):
        return ua.VirtualFaceDataset(2000, size=160, seed=0, labelled_like=labelled_like, **changes)

    unbiased = reposed()
    unbiased.recipe.editor.offset = None
    return {
        "real only": [],
        "re-posed": [reposed()],
        "re-posed, no light or expression": [reposed(lighting=0, expression=0)],
        "re-posed, evenly by 30 degrees either way": [reposed(yaw=30)],
        "re-posed, annotation bias ignored": [unbiased],
        "virtual": [virtual()],
        "virtual, no occluders or camera": [virtual(occluders=0, camera=False)],
        "virtual, on black": [virtual(backgrounds=[np.zeros((8, 8, 3), np.uint8)])],
        # The trainer relabels only faces that are marked as virtual.
        "virtual, annotation bias ignored": [
            [face | {"virtual": False} for face in virtual(labelled_like=None)]
        ],
        "re-posed and virtual": [reposed(), virtual()],
    }


def main():
    train, real = w300.train(), w300.every_tenth()
    unseen = [(k, is_turned(train.keypoints(k))) for k in range(len(train)) if k % 10]
    faces, turned = zip(*[(train[k], far) for k, far in unseen if far or k % 4 == 1], strict=True)
    turned = np.array(turned)
    print(f"| Added to 202 real faces | {(~turned).sum()} others | {turned.sum()} turned |\n|---|---|---|")
    for name, synthetic in variants(real).items():
        detector = ua.CCR(0, weights=0.1, starts=7000, progress=False).fit(real, synthetic)
        errors = np.array(
            [metrics.nme(detector.predict(f["image"], f["box"]), f["keypoints"]) for f in faces]
        )
        print(f"| {name} | {errors[~turned].mean():.2f} | {errors[turned].mean():.2f} |", flush=True)


if __name__ == "__main__":
    main()
