"""Building a UT-AAM from a table of photos."""

from .builder import Builder, build_model

__all__ = ["Builder", "build_model"]
