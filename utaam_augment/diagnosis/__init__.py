"""Find what is wrong with a training set's labels, and where a detector fails."""

from .checking import check
from .stress import stress_test

__all__ = ["check", "stress_test"]
