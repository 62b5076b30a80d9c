"""torch Datasets of real, virtual and re-posed faces."""

from .mixed import MixedDataset
from .sources import LandmarkDataset, ReposedDataset, VirtualFaceDataset

__all__ = ["LandmarkDataset", "MixedDataset", "ReposedDataset", "VirtualFaceDataset"]
