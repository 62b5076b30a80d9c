"""New head poses with exact labels, for training facial landmark detectors.

The Datasets and transforms are imported on first use, so that neither torch nor albumentations loads until it
is needed. The examples in the docstrings take this package as ``ua``, and ``photos/`` as labelled faces.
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
    "RandomVirtualFace", "ReposedDataset", "Scheme", "VirtualFaceDataset", "build_model", "estimate_pose",
    "infer_scheme", "load_detector", "load_model", "load_pretrained", "repose", "train_detector",
    "uniform_landmarks",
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
    from .transforms import (
        CropFace,
        FaceMix,
        FlipFace,
        RandomExpression,
        RandomFaceLighting,
        RandomHeadPose,
        RandomVirtualFace,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = ".datasets" if name.endswith("Dataset") else ".transforms"
        home = {"train_detector": ".detectors.recipe"}.get(name, home)
        return getattr(importlib.import_module(home, __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
