"""The UT-AAM paper's Fig. 6: fitting error when the model and its fitter learn from an incomplete grid."""

import numpy as np
from matplotlib.figure import Figure

from utaam_augment.baselines import TensorAAM
from utaam_augment.detectors.fitter.cascaded import CascadedFitter
from utaam_augment.tensor.completion import METHODS

from . import london
from .london_completion import NAMES
from .london_model import build
from .london_tuning import SETTINGS, STATES
from .results import remembered

MISSING = (0, 10, 50, 80, 95)
TEST_FACES = 100
STARTS = 4000


def measure(seed, missing, method):
    train, test = (london.Faces.of(people) for people in london.split(seed))
    train = list(train.some(round(len(train) * (1 - missing / 100)), seed))
    test = list(test.some(TEST_FACES, seed))
    fitters = {
        "UT-AAM": (CascadedFitter(build(train, method), seed, starts=STARTS, progress=False), ()),
        "T-AAM": (TensorAAM(**SETTINGS[TensorAAM], completion=method), STATES),
    }
    return {
        name: float(np.mean([path[-1] for path in london.evaluate(fitter.fit(train), test, given)[0]]))
        for name, (fitter, given) in fitters.items()
    }


def main():
    london.one_thread()
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    print(f"| % missing | {' | '.join(map(str, MISSING))} |")
    for method, style in zip(METHODS, ("o-", "s--"), strict=True):
        runs = [
            [
                remembered(f"missing-{seed}-{share}-{method}", measure, seed, share, method)
                for share in MISSING
            ]
            for seed in range(london.SPLITS)
        ]
        for name, colour in ("UT-AAM", "C0"), ("T-AAM", "C1"):
            errors, label = (
                np.array([[run[name] for run in split] for split in runs]),
                f"{name}, {NAMES[method]}",
            )
            print(f"| {label} | {' | '.join(map(london.spread, errors.T))} |")
            axes.errorbar(
                MISSING, errors.mean(axis=0), errors.std(axis=0, ddof=1), fmt=style, color=colour, label=label
            )
    axes.set(xlabel="training samples missing (%)", ylabel="point-to-point error (px)", ylim=0)
    axes.grid(alpha=0.3)
    axes.legend()
    london.save_figure(figure, "fitting-with-gaps.png")


if __name__ == "__main__":
    main()
