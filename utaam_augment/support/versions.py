"""Refusing the releases of other libraries with which labels would be wrong, or that we cannot run on."""

import re
from typing import Any

_LEAST_TORCHVISION = (0, 24)
_LAST_ALBUMENTATIONS, _LEAST_X = (2, 0, 8), (2, 4, 3)
"""AlbumentationsX took over albumentations' import name, and went on from its last version."""


def release(version: str) -> tuple[int, ...]:
    """``"0.24.1+cpu"`` is (0, 24, 1)."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def is_albumentations_x(version: str) -> bool:
    """Whether this ``albumentations.__version__`` is AlbumentationsX's. One that is too old is refused."""
    if _LAST_ALBUMENTATIONS < release(version) < _LEAST_X:
        raise ImportError(
            f"on AlbumentationsX {version} these transforms fail, or repeat their draws in DataLoader "
            "workers: install AlbumentationsX 2.4.3 or later, or albumentations 2.0.8"
        )
    return release(version) >= _LEAST_X


def torchvision_tensors() -> Any:
    """The module ``torchvision.tv_tensors``."""
    import torchvision

    if release(torchvision.__version__) < _LEAST_TORCHVISION:
        raise ImportError(
            f"torchvision {torchvision.__version__} moves keypoints that leave the image onto its border, "
            "where they are wrong labels: install torchvision 0.24 or later"
        )
    return torchvision.tv_tensors
