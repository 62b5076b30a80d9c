"""Refusing the releases of other libraries with which labels would be wrong, or that we cannot run on."""

import re
from typing import Any

_LEAST_TORCHVISION = (0, 24)


def release(version: str) -> tuple[int, ...]:
    """``"0.24.1+cpu"`` is (0, 24, 1)."""
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def torchvision_tensors() -> Any:
    """The module ``torchvision.tv_tensors``."""
    import torchvision

    if release(torchvision.__version__) < _LEAST_TORCHVISION:
        raise ImportError(
            f"torchvision {torchvision.__version__} moves keypoints that leave the image onto its border, "
            "where they are wrong labels: install torchvision 0.24 or later"
        )
    return torchvision.tv_tensors
