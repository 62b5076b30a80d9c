"""Choose the settings of a detector that is trained on virtual faces alone.

Each change is kept if it lowers the error on every fifth training face of 300-W, plus a quarter of that on
the profiles of AFLW's tuning split. No test face is seen, and no real face is trained on.
"""

from functools import lru_cache

import numpy as np

import utaam_augment as ua
from utaam_augment import metrics
from utaam_augment.detectors.features.cropped_faces import crop_faces
from utaam_augment.detectors.recipe import SYNTHETIC_SIZE

from . import aflw, london, w300
from .results import remembered

ORIGIN = {"frontal": 0, "ridge": 1.0, "starts": 40_000}
CHANGES = [{"frontal": 8000}, {"ridge": 0.3}, {"ridge": 0.1}, {"starts": 80_000}]
SETTINGS = {"frontal": 8000, "ridge": 0.1, "starts": 40_000}
"""What this search finds."""
PROFILE_WEIGHT = 0.25


@lru_cache(2)
def _faces(length, seed, **poses):
    return crop_faces(ua.VirtualFaceDataset(length, SYNTHETIC_SIZE, seed=seed, **poses))


def train(seed, frontal, **settings):
    """An SDM from 12,000 faces in every pose, and ``frontal`` more near the front."""
    sources = [_faces(12_000, seed), *([_faces(frontal, 1000 + seed, yaw=25, pitch=15)] if frontal else [])]
    return ua.SDM(seed, progress=False, **settings).fit([], sources)


def errors(settings):
    detector, faces = train(0, **settings), w300.train().subset(range(2, 2012, 5))
    near = [metrics.nme(detector.predict(face["image"], face["box"]), face["keypoints"]) for face in faces]
    far = [aflw.box_error(detector.predict(f["image"], f["box"]), f) for f in aflw.band("tune", "60-90")]
    return float(np.mean(near)), float(np.mean(far))


if __name__ == "__main__":
    london.one_thread()
    best, least = ORIGIN, np.inf
    for change in {}, *CHANGES:
        settings = best | change
        near, far = remembered(f"no photos, {list(settings.values())}", errors, settings)
        print(f"{settings}: 300-W {near:.2f}, profiles {far:.2f}", flush=True)
        if near + PROFILE_WEIGHT * far < least:
            best, least = settings, near + PROFILE_WEIGHT * far
    print("chosen:", best)
