"""A user's landmark scheme in terms of a model's points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.schemes import Scheme, SchemeLike, check_count, resolve_scheme
from .model import MultilinearModel


@dataclass(frozen=True, eq=False)
class PointMap:
    """Each of a user's n points as a mix of the model's N."""

    weights: np.ndarray
    """(n, N) mixing weights. A row is all zeros where the mix is unknown."""
    anchored: np.ndarray
    """(n,) bool: the points that a pose is fitted to."""
    mirror: np.ndarray | None
    scheme: Scheme | None
    """The user's scheme, or None if the model has points of its own rather than iBUG's 68."""

    @property
    def n_points(self) -> int:
        return len(self.weights)

    @property
    def projected(self) -> bool:
        """Whether hidden points stay behind the face, rather than move to its outline."""
        return self.scheme is not None and self.scheme.hidden == "projected"

    @cached_property
    def known(self) -> np.ndarray:
        return np.abs(self.weights).sum(axis=1) > 0

    @cached_property
    def vertex(self) -> np.ndarray:
        """(n,) the index of the mesh vertex at each point, or -1 for a point that lies between vertices."""
        return np.where(self.anchored & (self.weights.max(axis=1) == 1), self.weights.argmax(axis=1), -1)

    @cached_property
    def shares(self) -> np.ndarray:
        """(n, N) non-negative weights, for mixing flags such as visibility."""
        return np.abs(self.weights) / np.maximum(np.abs(self.weights).sum(axis=1, keepdims=True), 1e-9)

    def convert(self, points: np.ndarray, visible: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert the model's (N, 2) points and their visibility to the user's scheme."""
        return self.weights @ points, self.shares @ visible >= 0.5

    def check_count(self, count: int) -> None:
        if self.scheme is not None:
            check_count(count, self.scheme)
        elif count != self.n_points:
            raise ValueError(
                f"got {count} keypoints where the model has {self.n_points}. It turns only faces labelled in "
                "its own scheme; remove_invisible=True drops points, and a reflecting border multiplies them."
            )

    def check_complete(self) -> None:
        if not self.known.all():
            raise ValueError(
                f"virtual faces cannot be labelled in this scheme: point {np.argmin(self.known)} is in "
                "neither its anchors nor its estimates"
            )


def point_map(model: MultilinearModel, scheme: SchemeLike) -> PointMap:
    """Make the `PointMap` for a ``scheme=`` argument. None means the model's own points."""
    if model.scheme is not None:
        resolved = resolve_scheme(scheme)
        return PointMap(resolved.weights, resolved.anchored, resolved.mirror, resolved)
    mirror = model.mirror
    if scheme is not None:
        resolved = resolve_scheme(scheme)
        if resolved.n_points != model.n_points:
            raise ValueError(
                f"this model knows only its own {model.n_points} points, not a scheme of {resolved.n_points}"
            )
        if resolved.mirror is not None:
            mirror = resolved.mirror
    return PointMap(np.eye(model.n_points), np.ones(model.n_points, bool), mirror, None)
