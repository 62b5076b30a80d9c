"""albumentations transforms. Import this module before ``A.load`` in a fresh process."""

from .edits import RandomExpression, RandomFaceLighting, RandomHeadPose, RandomVirtualFace
from .flat import CropFace, FlipFace

__all__ = [
    "CropFace",
    "FlipFace",
    "RandomExpression",
    "RandomFaceLighting",
    "RandomHeadPose",
    "RandomVirtualFace",
]
