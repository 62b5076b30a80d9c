"""torch Datasets of real and synthetic faces."""

from .augmented import AugmentedDataset
from .blended import BlendedDataset
from .mixed import MixedDataset
from .sources import LandmarkDataset, ReposedDataset, VirtualFaceDataset

__all__ = [
    "AugmentedDataset",
    "BlendedDataset",
    "LandmarkDataset",
    "MixedDataset",
    "ReposedDataset",
    "VirtualFaceDataset",
]
