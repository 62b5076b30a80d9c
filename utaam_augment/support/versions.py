"""Refuse releases of other libraries that would give wrong labels, or that we cannot run on."""

import re
from typing import Any

_LEAST_TORCHVISION = (0, 24)
# AlbumentationsX took over albumentations' import name, and continued its version numbers.
_LAST_ALBUMENTATIONS = (2, 0, 8)
_LEAST_X = (2, 4, 3)


def release(version: str) -> tuple[int, ...]:
    """Parse a version string: ``"0.24.1+cpu"`` gives (0, 24, 1)."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def is_albumentations_x(version: str) -> bool:
    """Return whether ``albumentations.__version__`` is AlbumentationsX's. Raise if that is too old."""
    if _LAST_ALBUMENTATIONS < release(version) < _LEAST_X:
        raise ImportError(
            f"on AlbumentationsX {version} these transforms fail, or repeat their draws in DataLoader "
            "workers: install AlbumentationsX 2.4.3 or later, or albumentations 2.0.8"
        )
    return release(version) >= _LEAST_X


def torchvision_tensors() -> Any:
    """Import ``torchvision.tv_tensors``, and refuse a torchvision that is too old."""
    import torchvision

    if release(torchvision.__version__) < _LEAST_TORCHVISION:
        raise ImportError(
            f"torchvision {torchvision.__version__} moves keypoints that leave the image onto its border, "
            "where they are wrong labels: install torchvision 0.24 or later"
        )
    return torchvision.tv_tensors
