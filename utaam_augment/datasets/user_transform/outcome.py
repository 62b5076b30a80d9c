"""What a user's transform gave for a sample, whichever library it is from."""

from typing import Any, NamedTuple

import numpy as np


class Outcome(NamedTuple):
    values: dict[str, Any]
    """The image, the masks and whatever else came back."""
    points: np.ndarray
    order: np.ndarray | None
    """Which point each one was, where that is known."""
    shown: np.ndarray | None = None
    """False for each point that is known to lie on padding, or under something that was laid over it."""
