"""The result of a user's transform, in the same form for every library."""

from typing import Any, NamedTuple

import numpy as np


class Outcome(NamedTuple):
    values: dict[str, Any]
    """The image, the masks and whatever else came back."""
    points: np.ndarray
    order: np.ndarray | None
    """The index that each point had before the transform, or None if that is unknown."""
    shown: np.ndarray | None = None
    """False for each point that is known to lie on padding, or to be covered by something."""
