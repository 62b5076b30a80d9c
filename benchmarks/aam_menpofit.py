"""Our AAM against menpofit's: the same faces, starts, pyramid, components and iterations.

menpofit needs its own environment (menpo 0.11.1, menpofit 0.7.1, numpy 1.26.4, scipy 1.13.1, pandas<3).
Pass that environment's python: ``python -m benchmarks.aam_menpofit PYTHON``.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from scipy.linalg import subspace_angles

from utaam_augment.baselines import AAM, FastSIC
from utaam_augment.baselines.subspaces import align_at_size, shape_subspace

from . import london

SETTINGS = {"widths": (32, 64), "shape_components": (3, 12), "texture_components": 50, "iterations": 10}
PLAIN = {"shape_prior": 0, "texture_prior": 0, "stop_early": False}


def compare(python, poses):
    train, test = (
        [face for face in london.Faces.of(people, {"photo": london.LIGHTS["photo"]}) if face["pose"] in poses]
        for people in london.split(0)
    )
    test = test[:: len(test) // 100 or 1][:100]
    ours = {
        "ours, forward, no priors": AAM(**SETTINGS, **PLAIN).fit(train),
        "ours, inverse, no priors": FastSIC(**SETTINGS, **PLAIN).fit(train),
        "ours, forward": AAM(**SETTINGS).fit(train),
        "ours, inverse": FastSIC(**SETTINGS).fit(train),
    }
    rows = {}
    for name, fitter in ours.items():
        errors, seconds = london.evaluate(fitter, test)
        rows[name] = [path[-1] for path in errors], seconds.mean()
    starts = np.stack([fitter.predict(face["image"], face["box"]).steps[0] for face in test])
    shapes, truth = (np.stack([face["keypoints"] for face in faces]) for faces in (train, test))
    greys = [
        np.stack([cv2.cvtColor(f["image"], cv2.COLOR_RGB2GRAY) for f in faces]) for faces in (train, test)
    ]
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "given.npz"), Path(folder, "taken.npz")
        np.savez(given, train=greys[0], shapes=shapes, test=greys[1], starts=starts)
        command = [
            python,
            Path(__file__).with_name("aam_menpofit_side.py"),
            given,
            taken,
            json.dumps(SETTINGS),
        ]
        subprocess.run(
            command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        )
        theirs = dict(np.load(taken))

    def error(points):
        return london.SHRINK * np.linalg.norm(points - truth, axis=2).mean(axis=1)

    rows |= {
        f"menpofit, {way}": (error(theirs[way]), theirs[f"{way}_seconds"]) for way in ("forward", "inverse")
    }
    basis = shape_subspace(align_at_size(shapes), len(theirs["basis"])).basis
    angle = np.degrees(subspace_angles(basis.T, theirs["basis"].T).max())
    print(f"\n{', '.join(poses)}: {len(train)} training faces, {len(test)} test faces")
    print(
        f"largest angle between the shape subspaces {angle:.1f} degrees; start {error(starts).mean():.2f} px"
    )
    for name, (errors, seconds) in rows.items():
        mean, median = np.mean(errors), np.median(errors)
        print(f"{name:26} mean {mean:6.2f} px, median {median:6.2f} px, {1e3 * seconds:4.0f} ms")


if __name__ == "__main__":
    london.one_thread()
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    compare(sys.argv[1], ["front"])
    compare(sys.argv[1], sorted({row["pose"] for row in london.rows()}))
