"""albumentations transforms. Import this module before ``A.load`` in a fresh process."""

from .edits import RandomExpression, RandomFaceLighting, RandomHeadPose, RandomVirtualFace
from .flat import CropFace, FlipFace
from .mix import FaceMix

__all__ = [
    "CropFace",
    "FaceMix",
    "FlipFace",
    "RandomExpression",
    "RandomFaceLighting",
    "RandomHeadPose",
    "RandomVirtualFace",
]
