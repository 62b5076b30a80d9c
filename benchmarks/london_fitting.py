"""The UT-AAM paper's Table I and Fig. 4: each method's error and speed, and its error by pose."""

import numpy as np
from matplotlib.figure import Figure

from utaam_augment.baselines import AAM, EigenModeAAM, FastSIC, TensorAAM, ViewBasedAAM
from utaam_augment.detectors.fitter.cascaded import CascadedFitter

from . import london
from .london_model import build
from .london_tuning import SETTINGS, STATES
from .results import mean_and_deviation, remembered

TEST_FACES = 200
BATCH = 10
PLOTTED = ("AAM", "Fast-SIC", "T-AAM, states given", "V-AAM, pose given", "UT-AAM")


def methods(train, seed):
    """Name: (fitter, the states that it is told)."""
    views, tensor = (method(**SETTINGS[method]).fit(train) for method in (ViewBasedAAM, TensorAAM))
    modes = tuple(np.linspace(0, 7, len(SETTINGS[AAM]["widths"])).astype(int))
    return {
        "AAM": (AAM(**SETTINGS[AAM]).fit(train), ()),
        "Eigen-mode AAM": (EigenModeAAM(**SETTINGS[AAM], eigen_modes=modes).fit(train), ()),
        "Fast-SIC": (FastSIC(**SETTINGS[FastSIC]).fit(train), ()),
        "V-AAM, pose given": (views, STATES[:1]),
        "V-AAM, best of all views": (views, ()),
        "T-AAM, states given": (tensor, STATES),
        "T-AAM, discrete estimate": (tensor, ()),
        "T-AAM, continuous estimate": (TensorAAM(**SETTINGS[TensorAAM], continuous=True).fit(train), ()),
        "UT-AAM": (CascadedFitter(build(train), seed, progress=False).fit(train), ()),
    }


def measure(seed):
    train, test = (london.Faces.of(people) for people in london.split(seed))
    fitters, test = methods(list(train), seed), list(test.some(TEST_FACES, seed))
    results = {name: {"initial": [], "final": [], "seconds": []} for name in fitters}
    # T-AAM makes a state's models when it first meets the state, which is no part of a fit.
    conditions = {tuple(face[mode] for mode in STATES): face for face in test}.values()
    for fitter, given in fitters.values():
        london.evaluate(fitter, conditions if given == STATES else test[:1], given)
    # In turns, so that a machine whose speed drifts treats all alike.
    for first in range(0, len(test), BATCH):
        for name, (fitter, given) in fitters.items():
            errors, seconds = london.evaluate(fitter, test[first : first + BATCH], given)
            results[name]["initial"] += [float(path[0]) for path in errors]
            results[name]["final"] += [float(path[-1]) for path in errors]
            results[name]["seconds"] += seconds.tolist()
    return {"poses": [face["pose"] for face in test], "methods": results}


def main():
    london.one_thread()
    splits = [remembered(f"fitting-{seed}", measure, seed) for seed in range(london.SPLITS)]
    poses = np.array([split["poses"] for split in splits])
    yaws = {
        pose: np.median([float(r["yaw"]) for r in london.rows() if r["pose"] == pose])
        for pose in set(poses.flat)
    }
    order = sorted(yaws, key=yaws.get)
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    print("| Method | Initial error | Final error | Median | Fits a second |\n|---|---|---|---|---|")
    for name in splits[0]["methods"]:
        initial, final, seconds = (
            np.array([split["methods"][name][key] for split in splits])
            for key in ("initial", "final", "seconds")
        )
        cells = mean_and_deviation(initial.mean(axis=1)), mean_and_deviation(final.mean(axis=1))
        by_pose = [final[poses == pose].mean() for pose in order]
        print(
            f"| {name} | {' | '.join(cells)} | {np.median(final):.2f} | {1 / seconds.mean():.0f} |",
            np.round(by_pose, 2),
        )
        if name in PLOTTED:
            axes.plot([yaws[pose] for pose in order], by_pose, "o-", label=name)
    axes.set(
        xlabel="yaw (degrees)", ylabel="point-to-point error (px)", yscale="log", xticks=[-85, -41, 0, 42, 83]
    )
    axes.set_yticks([2, 3, 5, 10, 20, 50], ["2", "3", "5", "10", "20", "50"], minor=False)
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    london.save_figure(figure, "fitting-by-pose.png")


if __name__ == "__main__":
    main()
