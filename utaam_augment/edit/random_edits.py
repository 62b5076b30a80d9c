"""Random edits of a face in a photo, shared by the transforms and the Datasets."""

from collections.abc import Mapping

import numpy as np

from ..model.multilinear.anatomy import CLOSED_EYES, OPEN_MOUTH, YAWNING
from ..model.multilinear.weights import MAX_PITCH, default_pitch, random_light
from ..model.utaam import UTAAM
from ..support.arguments import Range, as_range, check_max_yaw, check_min_yaw, check_share
from .fitted_face import Edit, PhotoFace
from .repose import by_expression, check_turn

AWAY = (-5.0, 35.0)
"""The default range of turns away from the front. A turn toward it would reveal what the photo lacks."""
PITCH = (-15.0, 15.0)
WIDE_SHARE = 0.3
"""The share of default turns that go farther than `AWAY`: to any yaw up to the limit, and any pitch."""
_FRONTAL_YAW = 8
"""A face within this yaw shows both of its sides, and may turn either way."""
LIGHT_STRENGTH = (0.4, 1.0)
LIGHTING_SHARE, EXPRESSION_SHARE = 0.4, 0.3
"""The shares of re-posed faces that also get a new light and a new expression."""

_EXPRESSION_CHANGES = {
    "smiling": (0.3, -0.4, 0.7),
    OPEN_MOUTH: (0.4, 0.0, 0.9),
    CLOSED_EYES: (0.4, 0.5, 2.5),
    "raised_brows": (0.25, 0.0, 0.9),
    "frowning": (0.2, 0.0, 0.9),
    "pursed_lips": (0.15, 0.0, 0.8),
    YAWNING: (0.07, 0.6, 1.0),
}
"""For each expression: the chance that its weight changes, and the lowest and the highest change."""
_OTHER_CHANGE = (0.4, -0.5, 0.8)
_FULL_EXTENT, _FULLY_CLOSED = 1.1, 1.4
"""The largest weight of an expression, and that of closed eyes."""


class Turns:
    """Draws random changes of pose, some with a new light or expression.

    Parameters
    ----------
    yaw, pitch : float, pair of float or None
        The ranges of the changes, in degrees. None means the defaults.
    max_yaw, min_yaw : float
        No head turns past ``max_yaw``. With a ``min_yaw``, every head turns to a yaw between the two.
    lighting, expression : float
        The shares of the edits that also change the light and the expression.
    expressions : mapping of str to float, optional
        See `expression_chances`.
    to_pitch : pair of float, optional
        If given, every turn is a wide one, and ends at a pitch in this range.
    """

    def __init__(
        self,
        model: UTAAM,
        yaw: float | Range | None,
        pitch: float | Range | None,
        max_yaw: float,
        lighting: float,
        expression: float,
        min_yaw: float = 0.0,
        expressions: Mapping[str, float] | None = None,
        to_pitch: Range | None = None,
    ) -> None:
        self.to_pitch = to_pitch
        self.always_wide = bool(min_yaw or to_pitch)
        self.chances = expression_chances(model, expressions)
        check_share(lighting, "lighting")
        check_share(expression, "expression")
        self.lighting = lighting if len(model.illuminations) > 1 else 0
        self.expression = expression if len(model.expressions) > 1 else 0
        self.yaw = None if yaw is None else as_range(yaw, "yaw")
        self.pitch = None if pitch is None else as_range(pitch, "pitch")
        for yaw_end, pitch_end in zip(self.yaw or (0, 0), self.pitch or (0, 0), strict=True):
            check_turn(model, yaw_end, pitch_end)
        self.max_yaw = check_max_yaw(max_yaw)
        if self.yaw is None:
            self.max_yaw = min(self.max_yaw, max(map(abs, model.yaw_range)))
        self.min_yaw = check_min_yaw(min_yaw, self.max_yaw, self.yaw)

    def draw(self, face: PhotoFace, rng: np.random.Generator) -> Edit:
        yaw, pitch, _ = face.fit.pose
        # The draws come first and in fixed number, so that a replay on another face repeats them.
        yaw_luck, pitch_luck, side_luck, wide_luck, expression_luck, light_luck, look = rng.random(7).tolist()
        limit = max(self.max_yaw, abs(yaw))
        is_wide = False
        if self.yaw is not None:
            turn = _within(self.yaw, -limit - yaw, limit - yaw, yaw_luck)
        else:
            side = 1.0 if yaw > _FRONTAL_YAW * (2 * side_luck - 1) else -1.0
            room = limit - side * yaw
            turns = AWAY
            is_wide = self.always_wide or (wide_luck < WIDE_SHARE and room > AWAY[1])
            if is_wide:
                least = max(self.min_yaw - side * yaw, AWAY[0]) if self.always_wide else AWAY[1]
                turns = least, room
            turn = side * _within(turns, -np.inf, room, yaw_luck)
        lowest, highest = face.model.pitch_range
        if is_wide and self.pitch is None:
            wanted = self.to_pitch or (default_pitch(face.model, pitch_luck, yaw + turn),) * 2
            nod = min(max(_within(wanted, lowest, highest, pitch_luck) - pitch, -MAX_PITCH), MAX_PITCH)
        else:
            nod = _within(self.pitch or PITCH, lowest - pitch, highest - pitch, pitch_luck)
        is_expressive = expression_luck < self.expression
        expression = draw_expression(face, rng, chances=self.chances) if is_expressive else None
        light = draw_light(face.model, rng) if light_luck < self.lighting else None
        return Edit(turn, nod, expression, light, look)


def _within(wanted: Range, low: float, high: float, along: float) -> float:
    """Clip the range ``wanted`` to the limits, and return the value at the fraction ``along`` of it."""
    start, stop = (min(max(end, low), high) for end in wanted)
    return start + along * (stop - start)


def draw_light(model: UTAAM, rng: np.random.Generator, strength: Range = LIGHT_STRENGTH) -> np.ndarray:
    """Draw a random light for `Edit.illumination`."""
    return random_light(model, rng, rng.uniform(*strength))


def expression_chances(model: UTAAM, expressions: Mapping[str, float] | None) -> np.ndarray | None:
    """Turn chances by name into the array that `draw_expression` takes. Unnamed expressions never occur."""
    if expressions is None:
        return None
    chances = by_expression(model, expressions)
    for name, chance in expressions.items():
        check_share(chance, f"the chance of {name}")
    return chances


def draw_expression(
    face: PhotoFace, rng: np.random.Generator, strength: float = 1.0, chances: np.ndarray | None = None
) -> np.ndarray | None:
    """Draw a random change for `Edit.expression`.

    By default at least one expression changes. With ``chances``, one for each expression after the first,
    it may be that none does, and the result is then None.
    """
    names = face.model.expressions[1:]
    defaults, low, high = np.array([_EXPRESSION_CHANGES.get(name, _OTHER_CHANGE) for name in names]).T
    luck = rng.random(len(names))
    sizes = rng.uniform(low, high)
    if chances is None:
        scores = luck / defaults
        chosen = scores <= max(scores.min(), 1)
    else:
        chosen = luck < chances
    if not chosen.any():
        return None
    if YAWNING in names and chosen[names.index(YAWNING)]:
        # A yawn takes up the whole face, and by default shuts the eyes.
        chosen = np.isin(names, [YAWNING, CLOSED_EYES]) & (chosen | (chances is None))
    # An expression is not taken past its full extent, nor a face made less than neutral.
    own = face.expression(Edit())
    room = np.array([_FULLY_CLOSED if name == CLOSED_EYES else _FULL_EXTENT for name in names]) - own
    if face.lids is not None:
        room[face.lids] = 1
    return strength * np.clip(sizes * chosen, np.minimum(-own, 0), np.maximum(room, 0))
