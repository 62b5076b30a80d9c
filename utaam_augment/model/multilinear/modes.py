"""Weights over the states of a mode, from a label, an index, a mixture or, for the pose, angles."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

State = int | str | Mapping[int | str, float] | Sequence[float] | np.ndarray
"""An index, a label, a mapping from either to weights, or one weight for each state."""

_ROW_GAP = 5.0
"""Views whose pitches are closer than this, in degrees, count as one row."""
_WIDE_GAP = 15.0
"""Past this many degrees between views, a straight blend of shapes visibly shrinks the face."""
SLACK = 0.5
"""A pose may pass the range of the views by this many degrees, and is then clipped rather than refused."""


def state_weights(state: State, labels: Sequence[str], mode: str) -> np.ndarray:
    """Turn a `State` into one weight for each label, summing to 1. ``mode`` names the mode in errors."""
    if isinstance(state, str | int | np.integer):
        state = {state: 1.0}
    if isinstance(state, Mapping):
        weights = np.zeros(len(labels))
        for key, weight in state.items():
            weights[state_index(key, labels, mode)] += weight
    else:
        weights = np.array(state, np.float64)
        if weights.shape != (len(labels),):
            raise ValueError(f"{mode} must be an index, a label, a mapping or {len(labels)} weights")
    if not (np.isfinite(weights).all() and weights.sum() > 0):
        raise ValueError(f"the weights of {mode} must be finite, with a positive sum")
    return weights / weights.sum()


def state_index(key: int | str, labels: Sequence[str], mode: str) -> int:
    if isinstance(key, str) and key in labels:
        return labels.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < len(labels):
        return int(key)
    known = ", ".join(labels[:12]) + (", ..." if len(labels) > 12 else "")
    raise ValueError(f"unknown {mode} {key!r}: give an index below {len(labels)} or one of {known}")


def describe_reach(name: str, low: float, high: float) -> str:
    """Describe the range of yaw or pitch that a model has seen, for an error message."""
    seen = f"only a {name} of {low:g}" if low == high else f"{name} from {low:g} to {high:g}"
    return f"the model has seen {seen} degrees"


class Views:
    """The states of a pose mode, as (P, 2) yaw and pitch in degrees. They need not form a full grid."""

    def __init__(self, angles: np.ndarray) -> None:
        self.angles = np.array(angles, np.float64)
        if self.angles.ndim != 2 or self.angles.shape[1] != 2 or not 0 <= np.abs(self.angles).max() <= 180:
            raise ValueError("views must be rows of yaw and pitch, from -180 to 180 degrees")

    def __len__(self) -> int:
        return len(self.angles)

    @cached_property
    def _rows(self) -> list[np.ndarray]:
        """The indices of the views, grouped into rows of rising pitch. Each row is sorted by yaw."""
        by_pitch = np.argsort(self.angles[:, 1], kind="stable")
        row_starts = np.flatnonzero(np.diff(self.angles[by_pitch, 1]) >= _ROW_GAP) + 1
        rows = np.split(by_pitch, row_starts)
        return [row[np.argsort(self.angles[row, 0], kind="stable")] for row in rows]

    @cached_property
    def _pitches(self) -> np.ndarray:
        return np.array([np.median(self.angles[row, 1]) for row in self._rows])

    @cached_property
    def _widest_row(self) -> np.ndarray:
        return max(self._rows, key=lambda row: np.ptp(self.angles[row, 0]))

    @cached_property
    def yaw_range(self) -> tuple[float, float]:
        return float(self.angles[:, 0].min()), float(self.angles[:, 0].max())

    @cached_property
    def pitch_range(self) -> tuple[float, float]:
        return float(self._pitches[0]), float(self._pitches[-1])

    def check(self, yaw: float, pitch: float) -> None:
        """Raise a ValueError if a pose lies outside the range of the views."""
        for name, angle, (low, high) in ("yaw", yaw, self.yaw_range), ("pitch", pitch, self.pitch_range):
            if not low - SLACK <= angle <= high + SLACK:
                raise ValueError(f"{name} {angle:g} is out of reach: {describe_reach(name, low, high)}")

    def weights(self, yaw: float, pitch: float, rigid: bool = False) -> np.ndarray:
        """Find the (P,) weights, summing to 1, that blend the views into a pose, clipped to their range.

        The blend is linear by default. With ``rigid``, wide gaps between views are interpolated exactly for
        anything that is linear in 1, cos and sin of the angle, as the projection of a rotating point is.
        """
        out = np.zeros(len(self))
        for r, share in _bridge(self._pitches, pitch, rigid):
            row = self._rows[r]
            reach = min(max(yaw, self.angles[row[0], 0]), self.angles[row[-1], 0])
            terms = [(row, reach, share)]
            if reach != yaw:
                # This row stops short of the yaw, so add the rest of the turn from the widest row.
                terms += [(self._widest_row, yaw, share), (self._widest_row, reach, -share)]
            for views, angle, factor in terms:
                for v, weight in _bridge(self.angles[views, 0], angle, rigid):
                    out[views[v]] += factor * weight
        return out


def _bridge(nodes: np.ndarray, angle: float, rigid: bool) -> list[tuple[int, float]]:
    """Find the (index, weight) pairs that interpolate ``angle`` between the rising angles ``nodes``."""
    if angle <= nodes[0]:
        return [(0, 1.0)]
    if angle >= nodes[-1]:
        return [(len(nodes) - 1, 1.0)]
    left = int(nodes.searchsorted(angle, side="right")) - 1
    gap = nodes[left + 1] - nodes[left]
    along = float((angle - nodes[left]) / gap)
    curved = rigid and gap > _WIDE_GAP
    # A curve goes through three views in a row. Average the curves that start at ``left`` and before it.
    firsts = [first for first in (left - 1, left) if curved and 0 <= first < len(nodes) - 2]
    # A third view close to the second would amplify the noise between the two.
    firsts = [first for first in firsts if np.diff(nodes[first : first + 3]).min() > gap / 3]
    if not firsts:
        return [(left, 1 - along), (left + 1, along)]
    pairs = []
    for first in firsts:
        radians = np.radians([*nodes[first : first + 3], angle])
        basis = np.stack([np.ones(4), np.cos(radians), np.sin(radians)])
        weights = np.linalg.solve(basis[:, :3], basis[:, 3]) / len(firsts)
        pairs += [(first + k, float(weights[k])) for k in range(3)]
    return pairs


def touched_cells(*weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the flat indices and weights of the nonzero cells in the outer product of the modes' weights."""
    cells = [(0, 1.0)]
    for mode in weights:
        used = [(state, float(mode[state])) for state in mode.nonzero()[0].tolist()]
        cells = [(cell * len(mode) + state, share * own) for cell, share in cells for state, own in used]
    indices, shares = np.reshape(cells, (-1, 2)).T
    return indices.astype(np.int64), shares.astype(np.float32)
