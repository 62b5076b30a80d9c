"""Tune each baseline by the same search, on people who are never tested. Prints the settings to use."""

from functools import cache

import numpy as np

from utaam_augment.baselines import AAM, FastSIC, TensorAAM, ViewBasedAAM

from . import london

STATES = ("pose", "illumination", "expression")
TUNED = {AAM: (), FastSIC: (), ViewBasedAAM: STATES[:1], TensorAAM: STATES}
LADDERS = {
    "shape_prior": (0.03, 0.1, 0.3, 1.0, 3.0, 10.0),
    "texture_prior": (0.0, 0.1, 1.0, 10.0, 100.0, 1000.0),
    "coarsest": (10, 14, 20, 28, 40),
    "first_components": (1, 3, 6),
    "texture_components": (15, 30, 60, 100, 200, 400),
    "levels": (2, 3, 4),
    "finest": (44, 64, 96, 128),
    "last_components": (7, 12, 20, 30, 45),
    "iterations": (5, 10, 20),
}
ORIGIN = (0.3, 1.0, 20, 3, 100, 3, 64, 20, 10)

_NAMES = ("widths", "shape_components", "texture_components", "shape_prior", "texture_prior")
SETTINGS = {
    AAM: dict(zip(_NAMES, ((40, 64), (3, 20), 400, 0.3, 0.1), strict=True)),
    FastSIC: dict(zip(_NAMES, ((20, 34, 57, 96), (1, 2, 5, 12), 60, 0.3, 10.0), strict=True)),
    ViewBasedAAM: dict(zip(_NAMES, ((28, 52, 96), (3, 9, 30), 100, 1.0, 100.0), strict=True)),
    TensorAAM: dict(zip(_NAMES, ((20, 64), (3, 20), 100, 3.0, 10.0), strict=True)),
}
"""What this search finds. It leaves every method at 10 iterations a level."""


def arguments(rungs):
    settings = dict(zip(LADDERS, rungs, strict=True))
    levels = settings.pop("levels")

    def rising(first, last):
        return tuple(
            np.geomspace(settings.pop(first), settings.pop(last), levels).round().astype(int).tolist()
        )

    widths, components = rising("coarsest", "finest"), rising("first_components", "last_components")
    return {"widths": widths, "shape_components": components, **settings}


def tune(method):
    """One pass over the settings, moving each along its ladder for as long as the error falls by 1%."""
    train, validate = (london.Faces.of(people) for people in london.tuning_split())
    train, validate = list(train), list(validate.some(100))

    @cache
    def error(rungs):
        errors, _ = london.evaluate(method(**arguments(rungs)).fit(train), validate, TUNED[method])
        return float(np.mean([path[-1] for path in errors]))

    best = ORIGIN
    for which, ladder in enumerate(LADDERS.values()):
        here = ladder.index(best[which])
        for onward in ladder[here + 1 :], ladder[:here][::-1]:
            for value in onward:
                candidate = (*best[:which], value, *best[which + 1 :])
                if error(candidate) > 0.99 * error(best):
                    break
                best = candidate
            if best[which] != ladder[here]:
                break
    return {"settings": arguments(best), "before": error(ORIGIN), "after": error(best)}


if __name__ == "__main__":
    london.one_thread()
    for method in TUNED:
        print(method.__name__, tune(method), flush=True)
