"""menpofit's half of ``aam_menpofit``, run in menpofit's own environment. Its points are (y, x)."""

import json
import sys
import time

import numpy as np
from menpo.image import Image
from menpo.shape import PointCloud
from menpofit.aam import (
    HolisticAAM,
    LucasKanadeAAMFitter,
    WibergForwardCompositional,
    WibergInverseCompositional,
)


def main(given, taken, settings):
    data, settings, images = dict(np.load(given)), json.loads(settings), []
    for grey, shape in zip(data["train"], data["shapes"], strict=True):
        images.append(Image(grey / 255.0))
        images[-1].landmarks["face"] = PointCloud(shape[:, ::-1].astype(float))
    extent, finest = np.ptp(data["shapes"], axis=1).mean(axis=0), settings["widths"][-1]
    model = HolisticAAM(
        images,
        group="face",
        diagonal=round(finest * np.hypot(*extent) / extent.max()),
        scales=[width / finest for width in settings["widths"]],
        max_shape_components=settings["shape_components"],
        max_appearance_components=settings["texture_components"],
    )
    components = model.shape_models[-1].model.components
    out = {"basis": components.reshape(len(components), -1, 2)[..., ::-1].reshape(len(components), -1)}
    for way, algorithm in ("forward", WibergForwardCompositional), ("inverse", WibergInverseCompositional):
        fitter, began = LucasKanadeAAMFitter(model, lk_algorithm_cls=algorithm), time.process_time()
        iterations = [settings["iterations"]] * len(settings["widths"])
        results = [
            fitter.fit_from_shape(Image(grey / 255.0), PointCloud(start[:, ::-1].astype(float)), iterations)
            for grey, start in zip(data["test"], data["starts"], strict=True)
        ]
        out[way] = np.stack([result.final_shape.points[:, ::-1] for result in results])
        out[f"{way}_seconds"] = (time.process_time() - began) / len(results)
    np.savez(taken, **out)


if __name__ == "__main__":
    main(*sys.argv[1:])
