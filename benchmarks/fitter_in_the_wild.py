"""The pretrained model's `CascadedFitter`, trained and tested on 300-W. NME by the outer eye corners."""

import time

import numpy as np

import utaam_augment as ua
from utaam_augment.metrics import nme

from . import london, w300

if __name__ == "__main__":
    london.one_thread()
    began = time.process_time()
    fitter = ua.CascadedFitter(seed=0).fit(w300.train())
    print(f"training: {time.process_time() - began:.0f} CPU seconds")
    for name, faces in w300.TEST_SETS.items():
        errors = [nme(fitter.predict(f["image"], f["box"]).keypoints, f["keypoints"]) for f in faces()]
        print(f"{name}: NME {np.mean(errors):.2f}")
