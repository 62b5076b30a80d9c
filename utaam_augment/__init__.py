"""New head poses with exact labels, for training facial landmark detectors.

Names are imported on first use, so that neither torch nor albumentations loads until it is needed.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "geometry.outline": ["uniform_landmarks"],
    "geometry.schemes": ["Scheme"],
    "model.utaam": ["UTAAM"],
    "model.storage": ["load_model", "load_pretrained"],
    "pose.fit": ["estimate_pose"],
    "model.build": ["build_model"],
    "edit.repose": ["repose"],
    "detectors.trainers": ["CCR", "SDM"],
    "detectors.detector": ["load_detector"],
    "fitter.cascaded": ["CascadedFitter"],
    "transforms": [
        "CropFace",
        "FlipFace",
        "RandomExpression",
        "RandomFaceLighting",
        "RandomHeadPose",
        "RandomVirtualFace",
    ],
    "datasets": ["LandmarkDataset", "MixedDataset", "ReposedDataset", "VirtualFaceDataset"],
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOME_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
