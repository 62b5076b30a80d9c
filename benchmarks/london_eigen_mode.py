"""The Eigen-mode paper's Table 1 and Fig. 3: time per iteration, and error as the light gets harder.

As there, the models learn from one light and near-frontal poses, with 7 shape components and 7
eigen-modes at one resolution, and have no priors. An AAM with 14 components is the control.
"""

import numpy as np
from matplotlib.figure import Figure

from utaam_augment.baselines import AAM, EigenModeAAM

from . import london
from .results import mean_and_deviation, remembered

SHARES = (0.0, 0.3, 0.6, 0.9)
POSES = ("left_3quarter", "front", "right_3quarter")
ITERATIONS = 20
TEST_FACES = 60
SETTINGS = {"widths": (48,), "texture_components": 50, "iterations": ITERATIONS, "stop_early": False}
PLAIN = {"shape_prior": 0, "texture_prior": 0}


def faces_of(people, lights):
    faces = london.Faces.of(people, lights)
    return london.Faces([cell for cell in faces.cells if london.rows()[cell[0]]["pose"] in POSES], lights)


def measure(seed):
    train, test = london.split(seed)
    train = list(faces_of(train, {"photo": london.LIGHTS["photo"]}))
    fitters = {
        "AAM, 7": AAM(**SETTINGS, **PLAIN, shape_components=(7,)),
        "Eigen-mode AAM, 7 + 7": EigenModeAAM(**SETTINGS, **PLAIN, shape_components=(7,), eigen_modes=(7,)),
        "AAM, 14": AAM(**SETTINGS, **PLAIN, shape_components=(14,)),
    }
    results = {name: {"errors": [], "seconds": []} for name in fitters}
    for fitter in fitters.values():
        fitter.fit(train)
    means = {pose: np.mean([in_box(f) for f in train if f["pose"] == pose], axis=0) for pose in POSES}
    for share in SHARES:
        faces = list(
            faces_of(test, {"left": (-75, 10, share), "right": (75, 10, share)}).some(TEST_FACES, seed)
        )
        paths = {name: [] for name in fitters}
        for face in faces:
            # The paper does not say where a fit starts. From the mean of all poses none converges.
            face["start"] = means[face["pose"]] * (face["box"][2] - face["box"][0]) + face["box"][:2]
            for name, fitter in fitters.items():
                errors, seconds = london.evaluate(fitter, [face], ["start"])
                paths[name] += errors
                results[name]["seconds"].append(seconds[0] / ITERATIONS)
        for name in fitters:
            results[name]["errors"].append(np.array(paths[name]).tolist())
    return results


def in_box(face):
    return (face["keypoints"] - face["box"][:2]) / (face["box"][2] - face["box"][0])


def main():
    london.one_thread()
    splits = [remembered(f"eigen-mode-{seed}", measure, seed) for seed in range(london.SPLITS)]
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    panels = figure.subplots(1, len(SHARES), sharey=True)
    print(f"| Model | ms per iteration | {' | '.join(f'{share:.0%} side light' for share in SHARES)} |")
    for name in splits[0]:
        faces = np.array([split[name]["errors"] for split in splits])
        errors, medians = faces.mean(axis=2), np.median(faces[..., -1], axis=(0, 2))
        pairs = zip(errors[..., -1].T, medians, strict=True)
        cells = [f"{mean_and_deviation(means)} ({median:.1f})" for means, median in pairs]
        seconds = np.mean([split[name]["seconds"] for split in splits])
        print(f"| {name} | {1e3 * seconds:.2f} | {' | '.join(cells)} |")
        for axes, share, path in zip(panels, SHARES, errors.mean(axis=0), strict=True):
            axes.plot(path, label=name)
            axes.set(
                title=f"{share:.0%} of the light from the side", xlabel="iteration", xticks=range(0, 21, 5)
            )
            axes.grid(alpha=0.3)
    print(f"start: {mean_and_deviation(errors[:, 0, 0])}")
    panels[0].set(ylabel="point-to-point error (px)", ylim=0)
    panels[0].legend()
    london.save_figure(figure, "eigen-mode.png")


if __name__ == "__main__":
    main()
