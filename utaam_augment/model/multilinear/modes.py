"""Mixture weights for a mode: from a label, an index or a mixture, and from angles for the pose."""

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
"""Degrees by which a pose may pass the range of the views; it is clipped."""


def state_weights(state: State, labels: Sequence[str], mode: str) -> np.ndarray:
    """One weight for each label, summing to 1."""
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
    """Why a yaw or a pitch is refused."""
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
        """Indices of the views of each pitch, by rising pitch and then yaw."""
        by_pitch = np.argsort(self.angles[:, 1], kind="stable")
        rows = np.split(by_pitch, np.nonzero(np.diff(self.angles[by_pitch, 1]) >= _ROW_GAP)[0] + 1)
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
        """Refuse a pose that the views do not span."""
        for name, angle, (low, high) in ("yaw", yaw, self.yaw_range), ("pitch", pitch, self.pitch_range):
            if not low - SLACK <= angle <= high + SLACK:
                raise ValueError(f"{name} {angle:g} is out of reach: {describe_reach(name, low, high)}")

    def weights(self, yaw: float, pitch: float, rigid: bool = False) -> np.ndarray:
        """(P,) weights, summing to 1, for a pose that is clipped to the range.

        With ``rigid``, wide gaps are bridged exactly for anything linear in 1, cos and sin of the
        angle, as a projected point is; otherwise the blend is straight.
        """
        out = np.zeros(len(self))
        for r, share in _bridge(self._pitches, pitch, rigid):
            row = self._rows[r]
            reach = min(max(yaw, self.angles[row[0], 0]), self.angles[row[-1], 0])
            terms = [(row, reach, share)]
            if reach != yaw:
                # A short row lends its pitch, and the widest row the rest of the yaw.
                terms += [(self._widest_row, yaw, share), (self._widest_row, reach, -share)]
            for views, angle, factor in terms:
                for v, weight in _bridge(self.angles[views, 0], angle, rigid):
                    out[views[v]] += factor * weight
        return out


def _bridge(nodes: np.ndarray, angle: float, rigid: bool) -> list[tuple[int, float]]:
    """(index, weight) pairs that interpolate between rising angles."""
    if angle <= nodes[0] or angle >= nodes[-1]:
        return [(0 if angle <= nodes[0] else len(nodes) - 1, 1.0)]
    left = int(nodes.searchsorted(angle, side="right")) - 1
    gap = nodes[left + 1] - nodes[left]
    along = float((angle - nodes[left]) / gap)
    curved = rigid and gap > _WIDE_GAP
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
    """The flat indices of the cells of a grid that its modes' weights touch, and each cell's weight."""
    cells = [(0, 1.0)]
    for mode in weights:
        used = [(state, float(mode[state])) for state in mode.nonzero()[0].tolist()]
        cells = [(cell * len(mode) + state, share * own) for cell, share in cells for state, own in used]
    indices, shares = np.reshape(cells, (-1, 2)).T
    return indices.astype(np.int64), shares.astype(np.float32)
