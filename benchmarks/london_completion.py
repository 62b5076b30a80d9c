"""The UT-AAM paper's Fig. 5: how well missing shapes and textures are reconstructed."""

from functools import cache

import numpy as np
from matplotlib.figure import Figure

from utaam_augment.baselines.frame import ReferenceFrame
from utaam_augment.baselines.patches import MODES, TrainingFaces
from utaam_augment.model.build.alignment import align_views, frontal_view
from utaam_augment.tensor.completion import METHODS, STARTS, complete, initialise

from . import london
from .results import remembered

MISSING = (10, 20, 30, 40, 50, 60, 70, 80, 90, 95)
WIDTH = 24
NAMES = {"m2sa": "M²SA", "cp-wopt": "CP-WOPT"}


@cache
def tensors(seed):
    """The shape tensor, in pixels, and the grey texture tensor, each with the cells that have a photo."""
    samples = list(london.Faces.of(london.split(seed)[0]))
    faces = TrainingFaces(samples, WIDTH)
    views, shapes = faces.states["pose"], np.stack([face["keypoints"] for face in samples]) * london.SHRINK
    yaws, hidden = (
        np.array([face["yaw"] for face in samples]),
        ~np.stack([face["visible"] for face in samples]),
    )
    angles = np.array([(np.median(yaws[views == view]), 0) for view in np.unique(views)])
    shares = np.stack([hidden[views == view].mean(axis=0) for view in np.unique(views)])
    aligned, front = align_views(shapes, views, angles, shares), views == frontal_view(angles)
    radius = np.sqrt(shapes[front].var(axis=1).sum(axis=1)).mean()
    frame = ReferenceFrame(faces.shapes[front].mean(axis=0), WIDTH)
    textures = [frame.sample(p.grey, shape) for p, shape in zip(faces.patches, faces.shapes, strict=True)]
    return {
        "shape": faces.grid(aligned * radius, ("identity", "pose", "expression")),
        "texture": faces.grid(np.array(textures, np.float32), MODES),
    }


def measure(seed, name, missing):
    tensor, present = tensors(seed)[name]
    kept = present & (np.random.default_rng([seed, missing]).random(present.shape) >= missing / 100)
    gappy = np.where(kept[..., None], tensor, np.nan)

    def error(filled):
        return float(np.sqrt(np.square(filled - tensor)[present & ~kept].mean()))

    errors = {"eq. 17-18 alone": error(initialise(gappy, kept, seed=seed))}
    for method in METHODS:
        for start in STARTS:
            errors[f"{NAMES[method]}, {start} start"] = error(complete(gappy, kept, method, start, seed))
    return errors


def main():
    london.one_thread()
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, name, unit in zip(
        figure.subplots(1, 2), ("shape", "texture"), ("px", "grey levels"), strict=True
    ):
        runs = [
            [remembered(f"completion-{name}-{seed}-{share}", measure, seed, name, share) for share in MISSING]
            for seed in range(london.SPLITS)
        ]
        print(f"\n| {name}, % missing | {' | '.join(map(str, MISSING))} |")
        for label, colour in zip(runs[0][0], ("0.4", "C0", "C0", "C1", "C1"), strict=True):
            errors = np.array([[run[label] for run in split] for split in runs])
            print(f"| {label} | {' | '.join(f'{error:.2f}' for error in errors.mean(axis=0))} |")
            style = ".--" if "random" in label else ".-"
            axes.errorbar(
                MISSING, errors.mean(axis=0), errors.std(axis=0, ddof=1), fmt=style, color=colour, label=label
            )
        axes.set(xlabel="samples missing (%)", ylabel=f"RMS error ({unit})", title=name, ylim=0)
        axes.grid(alpha=0.3)
    axes.legend()
    london.save_figure(figure, "completion.png")


if __name__ == "__main__":
    main()
