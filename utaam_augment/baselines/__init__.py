"""The models that the papers compare with. Each has ``fit(samples)`` and ``predict(image, box)``."""

from .aam import AAM, FastSIC, ViewBasedAAM
from .eigen_mode import EigenModeAAM
from .taam import TensorAAM

__all__ = ["AAM", "EigenModeAAM", "FastSIC", "TensorAAM", "ViewBasedAAM"]
