"""albumentations transforms. Import this module before ``A.load`` in a fresh process."""

from .edits import RandomExpression, RandomFaceLighting, RandomHeadPose, RandomVirtualFace
from .face_mix import FaceMix
from .flat import CropFace, FlipFace
from .occlusion import RandomOcclusion

__all__ = [
    "CropFace",
    "FaceMix",
    "FlipFace",
    "RandomExpression",
    "RandomFaceLighting",
    "RandomHeadPose",
    "RandomOcclusion",
    "RandomVirtualFace",
]
