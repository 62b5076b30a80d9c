"""Random edits of a face in a photo, shared by the transforms and the Datasets."""

from collections.abc import Mapping

import numpy as np

from ..model.multilinear.anatomy import CLOSED_EYES
from ..model.multilinear.weights import random_light
from ..model.utaam import UTAAM
from ..support.arguments import Range, as_range, check_max_yaw, check_min_yaw, check_share
from .fitted_face import Edit, PhotoFace
from .repose import by_expression, check_turn
from .warp import WIDE_TURN

AWAY = (-5.0, WIDE_TURN)
"""The default change of yaw, counted away from the front: a turn toward it shows what was never seen."""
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
    "open_mouth": (0.4, 0.0, 0.9),
    CLOSED_EYES: (0.4, 0.5, 2.5),
    "raised_brows": (0.25, 0.0, 0.9),
    "frowning": (0.2, 0.0, 0.9),
    "pursed_lips": (0.15, 0.0, 0.8),
}
"""How often each expression's weight moves, and from where to where the change is drawn."""
_OTHER_CHANGE = (0.4, -0.5, 0.8)
_FULL_EXTENT, _FULLY_CLOSED = 1.1, 1.4


class Turns:
    """Draws changes of pose, of which the shares ``lighting`` and ``expression`` also change those.

    ``yaw`` and ``pitch`` are ranges of change; None means the defaults. With a ``min_yaw``, every head turns
    to a yaw between that and ``max_yaw``. ``expressions`` are as in `expression_chances`.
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
    ) -> None:
        self.chances = expression_chances(model, expressions)
        self.lighting = check_share(lighting, "lighting") * (len(model.illuminations) > 1)
        self.expression = check_share(expression, "expression") * (len(model.expressions) > 1)
        self.yaw = None if yaw is None else as_range(yaw, "yaw")
        self.pitch = None if pitch is None else as_range(pitch, "pitch")
        for end in range(2):
            check_turn(model, self.yaw[end] if self.yaw else 0, self.pitch[end] if self.pitch else 0)
        self.max_yaw = check_max_yaw(max_yaw)
        if self.yaw is None:
            self.max_yaw = min(self.max_yaw, max(map(abs, model.yaw_range)))
        self.min_yaw = check_min_yaw(min_yaw, self.max_yaw, self.yaw)

    def draw(self, face: PhotoFace, rng: np.random.Generator) -> Edit:
        yaw, pitch, _ = face.fit.pose
        # The draws come first and in fixed number, so that a replay on another face repeats them.
        along, up, coin, width, expressive, lit, look = rng.random(7).tolist()
        limit, nods = max(self.max_yaw, abs(yaw)), PITCH
        if self.yaw is not None:
            turn = _within(self.yaw, -limit - yaw, limit - yaw, along)
        else:
            side = 1.0 if yaw > _FRONTAL_YAW * (2 * coin - 1) else -1.0
            room, turns = limit - side * yaw, AWAY
            if self.min_yaw:
                turns, nods = (max(self.min_yaw - side * yaw, AWAY[0]), room), (-np.inf, np.inf)
            elif width < WIDE_SHARE and room > AWAY[1]:
                turns, nods = (AWAY[1], room), (-np.inf, np.inf)
            turn = side * _within(turns, -np.inf, room, along)
        lowest, highest = face.model.pitch_range
        nod = _within(self.pitch or nods, lowest - pitch, highest - pitch, up)
        expression = draw_expression(face, rng, 1.0, self.chances) if expressive < self.expression else None
        return Edit(turn, nod, expression, draw_light(face.model, rng) if lit < self.lighting else None, look)


def _within(wanted: Range, low: float, high: float, along: float) -> float:
    """The point ``along`` the part of ``wanted`` between the limits, or the nearer limit if there is none."""
    start, stop = (min(max(end, low), high) for end in wanted)
    return start + along * (stop - start)


def draw_light(model: UTAAM, rng: np.random.Generator, strength: Range = LIGHT_STRENGTH) -> np.ndarray:
    """An `Edit`'s illumination."""
    return random_light(model, rng, rng.uniform(*strength))


def expression_chances(model: UTAAM, expressions: Mapping[str, float] | None) -> np.ndarray | None:
    """The ``chances`` for `draw_expression`, from those of the only expressions that should occur."""
    if expressions is None:
        return None
    chances = by_expression(model, expressions)
    for name, chance in expressions.items():
        check_share(chance, f"the chance of {name}")
    return chances


def draw_expression(
    face: PhotoFace, rng: np.random.Generator, strength: float = 1.0, chances: np.ndarray | None = None
) -> np.ndarray | None:
    """An `Edit`'s change of one expression or more. With ``chances``, one for each, it may be of none."""
    names = face.model.expressions[1:]
    defaults, low, high = np.array([_EXPRESSION_CHANGES.get(name, _OTHER_CHANGE) for name in names]).T
    luck, sizes = rng.random(len(names)), rng.uniform(low, high)
    chosen = luck / defaults <= max((luck / defaults).min(), 1) if chances is None else luck < chances
    if not chosen.any():
        return None
    # An expression is not taken past its full extent, nor a face made less than neutral.
    own = face.expression(Edit())
    room = np.array([_FULLY_CLOSED if name == CLOSED_EYES else _FULL_EXTENT for name in names]) - own
    if face.lids is not None:
        room[face.lids] = 1
    return strength * np.clip(sizes * chosen, np.minimum(-own, 0), np.maximum(room, 0))
