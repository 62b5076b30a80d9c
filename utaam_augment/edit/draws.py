"""Random edits of a face in a photo, shared by the transforms and the Datasets."""

from collections.abc import Iterable

import numpy as np

from ..model.utaam import UTAAM
from ..multilinear.weights import Range, as_range, random_light
from ..pose.fit import ShapeFitter, UnfittableShape
from .photo import Edit, PhotoFace
from .repose import check_turn

AWAY = (-5.0, 35.0)
"""The default change of yaw, counted away from the front: a turn toward it shows what was never seen."""
PITCH = (-15.0, 15.0)
MAX_YAW = 60.0
_MAX_PITCH = 22.0
_YAW_BINS = np.arange(0.0, 181.0, 5.0)

_EXPRESSION_CHANGES = {
    "smiling": (0.3, -0.4, 0.7),
    "open_mouth": (0.4, 0.0, 0.9),
    "closed_eyes": (0.25, 0.3, 1.3),
    "raised_brows": (0.25, 0.0, 0.9),
    "frowning": (0.2, 0.0, 0.9),
    "pursed_lips": (0.15, 0.0, 0.8),
}
"""How often each expression's weight moves, and from where to where the change is drawn."""


class Turns:
    """Draws changes of pose. ``yaw`` and ``pitch`` are ranges of change; None means the defaults."""

    def __init__(
        self,
        model: UTAAM,
        yaw: float | Range | None = None,
        pitch: float | Range | None = None,
        max_yaw: float = MAX_YAW,
    ) -> None:
        self.yaw = None if yaw is None else as_range(yaw, "yaw")
        self.pitch = PITCH if pitch is None else as_range(pitch, "pitch")
        if not max_yaw >= 0:
            raise ValueError(f"max_yaw must be zero or more degrees, not {max_yaw!r}")
        for end in range(2):
            check_turn(model, self.yaw[end] if self.yaw else 0, 0 if pitch is None else self.pitch[end])
        self.max_yaw, self._max_pitch = max_yaw, _MAX_PITCH if pitch is None else 90.0
        self._wanted: np.ndarray | None = None

    def adapt(self, fitter: ShapeFitter, shapes: Iterable[np.ndarray]) -> None:
        """Favour, from now on, the yaws that these faces lack."""
        counts = np.histogram(np.abs(poses_of(fitter, shapes)[:, 0]), _YAW_BINS)[0]
        counts = np.convolve(np.pad(counts, 1, "edge"), [0.25, 0.5, 0.25], "valid")
        self._wanted = 1.15 - counts / max(counts.max(), 1)

    def draw(self, face: PhotoFace, rng: np.random.Generator, after: Edit | None = None) -> Edit:
        """A turn of ``face``, as it stands ``after`` an earlier edit."""
        yaw, pitch = face.shown_angles(after or Edit())
        # The draws come first and in fixed number, so that a replay on another face repeats them.
        along, up, coin = rng.random(3)
        limit = max(self.max_yaw, abs(yaw))
        if self.yaw is not None:
            turn = _within(self.yaw, -limit - yaw, limit - yaw, along)
        else:
            # A nearly frontal face shows both of its sides, and may turn either way.
            side = 1.0 if yaw > 16 * (coin - 0.5) else -1.0
            turn = side * self._away(side * yaw, limit, along)
        limit = max(self._max_pitch, abs(pitch))
        return Edit(turn, _within(self.pitch, -limit - pitch, limit - pitch, up))

    def _away(self, yaw: float, limit: float, along: float) -> float:
        if self._wanted is None:
            return _within(AWAY, -np.inf, limit - yaw, along)
        changes = np.linspace(AWAY[0], min(AWAY[1], limit - yaw), 17)
        weights = np.interp(np.abs(yaw + changes), _YAW_BINS[:-1] + 2.5, self._wanted)
        total = np.concatenate([[0], np.cumsum(weights[1:] + weights[:-1])])
        return float(np.interp(along * total[-1], total, changes))


def _within(wanted: Range, low: float, high: float, along: float) -> float:
    """The point ``along`` the part of ``wanted`` between the limits, or the nearer limit if there is none."""
    start, stop = (min(max(end, low), high) for end in wanted)
    return start + along * (stop - start)


def poses_of(fitter: ShapeFitter, shapes: Iterable[np.ndarray]) -> np.ndarray:
    """(M, 3) yaw, pitch and roll of those shapes that can be fitted."""
    poses = []
    for points in shapes:
        try:
            if len(points):
                poses.append(fitter.fit(points).pose)
        except UnfittableShape:
            continue
    return np.reshape(poses, (-1, 3))


def draw_light(model: UTAAM, rng: np.random.Generator, strength: Range = (0.4, 1.0)) -> Edit:
    return Edit(illumination=random_light(model, rng, rng.uniform(*strength)))


def draw_expression(face: PhotoFace, rng: np.random.Generator, strength: float = 1.0) -> Edit:
    """A change of one expression or more."""
    table = [_EXPRESSION_CHANGES.get(name, (0.4, -0.5, 0.8)) for name in face.model.expressions[1:]]
    chance, low, high = np.array(table).T
    chosen = rng.random(len(table)) / chance
    change = strength * rng.uniform(low, high) * (chosen <= max(chosen.min(), 1))
    # An expression is not taken past its full extent, nor a face made less than neutral.
    own = face.expression(Edit())
    top = np.array([1.4 if name == "closed_eyes" else 1.1 for name in face.model.expressions[1:]])
    return Edit(expression=np.clip(change, np.minimum(-own, 0), np.maximum(top - own, 0)))
