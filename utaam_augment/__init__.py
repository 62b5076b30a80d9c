"""New head poses with exact labels, for training facial landmark detectors.

The Datasets and transforms are imported on first use, so that neither torch nor albumentations loads until it
is needed. In the docstrings' examples, ``ua`` is this package and ``photos/`` is a folder of labelled faces.
"""

import importlib
from typing import TYPE_CHECKING

from .detectors.detector import load_detector
from .detectors.fitter.cascaded import CascadedFitter
from .detectors.trainers import CCR, SDM
from .edit.repose import repose
from .geometry.outline import uniform_landmarks
from .geometry.schemes import Scheme
from .model.build import build_model
from .model.utaam import UTAAM, load_model, load_pretrained
from .pose.fit import estimate_pose
from .pose.scheme_inference import infer_scheme

__version__ = "0.2.0.dev0"
# fmt: off
__all__ = [
    "CCR", "SDM", "UTAAM", "AugmentedDataset", "BlendedDataset", "CascadedFitter", "CropFace", "FaceMix",
    "FlipFace", "LandmarkDataset", "MixedDataset", "RandomExpression", "RandomFaceLighting", "RandomHeadPose",
    "RandomOcclusion", "RandomVirtualFace",
    "ReposedDataset", "Scheme", "VirtualFaceDataset", "build_model", "check", "estimate_pose",
    "infer_scheme", "load_detector", "load_model", "load_pretrained", "repose", "stress_test",
    "train_detector", "uniform_landmarks",
]
# fmt: on

if TYPE_CHECKING:
    from .datasets import (
        AugmentedDataset,
        BlendedDataset,
        LandmarkDataset,
        MixedDataset,
        ReposedDataset,
        VirtualFaceDataset,
    )
    from .detectors.recipe import train_detector
    from .diagnosis import check, stress_test
    from .transforms import (
        CropFace,
        FaceMix,
        FlipFace,
        RandomExpression,
        RandomFaceLighting,
        RandomHeadPose,
        RandomOcclusion,
        RandomVirtualFace,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        homes = {"train_detector": ".detectors.recipe", "check": ".diagnosis", "stress_test": ".diagnosis"}
        home = homes.get(name, ".datasets" if name.endswith("Dataset") else ".transforms")
        return getattr(importlib.import_module(home, __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
