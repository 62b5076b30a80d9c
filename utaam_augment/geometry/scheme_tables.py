"""The built-in landmark layouts, each in terms of the 68 points of Multi-PIE and 300-W.

"Left" and "right" are the image's. A mix is ``{68-point index: weight}``, with weights that sum to 1.
"""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Mix = dict[int, float]


def _mirror(n_points: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    order = list(range(n_points))
    for a, b in pairs:
        order[a], order[b] = b, a
    return order


def _opposite_pairs(runs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Pair the first point of each (first, last) run with the last, the second with the last but one, etc."""
    return [(first + i, last - i) for first, last in runs for i in range((last - first + 1) // 2)]


def _mean(indices: Sequence[int]) -> Mix:
    return dict.fromkeys(indices, 1 / len(indices))


def _on_curve(indices: Sequence[int], position: float) -> Mix:
    """Return the mix at ``position`` on the polynomial through these points, which lie at 0, 1, 2, ..."""
    steps = range(len(indices))
    return {indices[i]: float(np.prod([(position - j) / (i - j) for j in steps if j != i])) for i in steps}


def _mirrored(mix: Mix) -> Mix:
    return {MIRROR_68[index]: weight for index, weight in mix.items()}


def _both_sides(left: dict[int, Mix], mirror: list[int]) -> dict[int, Mix]:
    return left | {mirror[point]: _mirrored(mix) for point, mix in left.items()}


_RUNS_68 = [(0, 16), (17, 26), (31, 35), (48, 54), (55, 59), (60, 64), (65, 67)]
_EYES_68 = [(36, 45), (37, 44), (38, 43), (39, 42), (40, 47), (41, 46)]
MIRROR_68 = _mirror(68, _opposite_pairs(_RUNS_68) + _EYES_68)
LEFT_EYE, RIGHT_EYE = range(36, 42), range(42, 48)
_PUPIL = _mean((37, 38, 40, 41))
_NOSE_WING = {31: 1.1, 35: -0.2, 39: 0.1}
"""The outer edge of the nose's wing: wider than the 68's nostril, and a little higher."""


def _sketch() -> np.ndarray:
    half = {
        **{i: (-np.cos(i * np.pi / 16), 1.5 * np.sin(i * np.pi / 16)) for i in range(9)},
        **{17: (-0.8, -0.2), 18: (-0.7, -0.3), 19: (-0.5, -0.35), 20: (-0.35, -0.3), 21: (-0.15, -0.25)},
        **{27: (0, 0), 28: (0, 0.15), 29: (0, 0.3), 30: (0, 0.45)},
        **{31: (-0.2, 0.6), 32: (-0.1, 0.62), 33: (0, 0.65)},
        **{36: (-0.6, 0), 37: (-0.5, -0.06), 38: (-0.37, -0.06), 39: (-0.25, 0)},
        **{40: (-0.37, 0.05), 41: (-0.5, 0.05)},
        **{48: (-0.4, 0.9), 49: (-0.25, 0.83), 50: (-0.1, 0.8), 51: (0, 0.82)},
        **{57: (0, 1.1), 58: (-0.1, 1.08), 59: (-0.25, 1.02)},
        **{60: (-0.33, 0.9), 61: (-0.1, 0.9), 62: (0, 0.9), 66: (0, 0.95), 67: (-0.1, 0.95)},
    }
    points = np.zeros((68, 2))
    for index, (x, y) in half.items():
        points[MIRROR_68[index]] = -x, y
        points[index] = x, y
    return points


SKETCH_68 = _sketch()
"""A schematic front view, 2 wide, symmetric about x = 0. It serves only to check a scheme's geometry."""


def _subset(name: str, kept: Sequence[int]) -> dict[str, Any]:
    mirror = [kept.index(MIRROR_68[index]) for index in kept]
    return {"name": name, "n_points": len(kept), "anchors": dict(enumerate(kept)), "mirror": mirror}


def _wflw() -> dict[str, Any]:
    runs = [(0, 32), (55, 59), (76, 82), (83, 87), (88, 92), (93, 95), (96, 97)]
    brows = [(33 + i, 46 - i) for i in range(5)] + [(38 + i, 50 - i) for i in range(4)]
    eyes = [(60 + i, 72 - i) for i in range(5)] + [(65 + i, 75 - i) for i in range(3)]
    mirror = _mirror(98, _opposite_pairs(runs) + brows + eyes)
    same = {
        **{2 * i: i for i in range(17)},
        **{33 + i: 17 + i for i in range(5)},
        **{42 + i: 22 + i for i in range(5)},
        **{51 + i: 27 + i for i in range(9)},
        **{60: 36, 64: 39, 68: 42, 72: 45},
        **{76 + i: 48 + i for i in range(20)},
    }
    # A lid has three points at its quarters where the 68 have two at its thirds.
    lids = {
        **{61 + i: _on_curve((36, 37, 38, 39), 0.75 * (i + 1)) for i in range(3)},
        **{65 + i: _on_curve((39, 40, 41, 36), 0.75 * (i + 1)) for i in range(3)},
    }
    estimates = {
        1: _on_curve((0, 1, 2), 0.5),
        **{2 * i + 1: _on_curve(range(i - 1, i + 3), 1.5) for i in range(1, 8)},
        # The brow's lower edge, part of the way from its upper edge to the eye.
        **{38: {21: 0.75, 39: 0.25}, 39: {20: 0.7, 38: 0.3}, 40: {19: 0.7, 37: 0.3}, 41: {18: 0.8, 36: 0.2}},
        96: _PUPIL,
    }
    return {
        "name": "wflw",
        "n_points": 98,
        "anchors": same | _both_sides(lids, mirror),
        "estimates": _both_sides(estimates, mirror),
        "mirror": mirror,
        "pupils": ((96,), (97,)),
    }


def _cofw() -> dict[str, Any]:
    brows_and_eyes = [(0, 1), (2, 3), (4, 6), (5, 7), (8, 9), (10, 11), (12, 14), (13, 15), (16, 17)]
    mirror = _mirror(29, [*brows_and_eyes, (18, 19), (22, 23)])
    sides = {0: 17, 2: 21, 4: 19, 8: 36, 10: 39, 22: 48}
    middle = {20: 30, 21: 33, 24: 51, 25: 62, 26: 66, 27: 57, 28: 8}
    anchors: dict[int, Mix] = {point: {index: 1.0} for point, index in (sides | middle).items()}
    anchors |= {12: _on_curve((36, 37, 38, 39), 1.5), 13: _on_curve((39, 40, 41, 36), 1.5)}
    estimates = {5: {19: 0.7, 37: 0.3}, 16: _PUPIL, 18: _NOSE_WING}
    return {
        "name": "cofw",
        "n_points": 29,
        "anchors": _both_sides(anchors, mirror),
        "estimates": _both_sides(estimates, mirror),
        "mirror": mirror,
        "pupils": ((16,), (17,)),
    }


def _aflw(with_ears: bool) -> dict[str, Any]:
    kept = [point for point in range(21) if with_ears or point not in (12, 16)]
    twins = _mirror(21, _opposite_pairs([(0, 5), (6, 11), (12, 16), (17, 19)]))
    same = {0: 17, 1: 19, 2: 21, 6: 36, 8: 39, 14: 30, 17: 48, 20: 8}
    anchors: dict[int, Mix] = {point: {index: 1.0} for point, index in same.items()}
    anchors |= {7: _PUPIL, 13: _NOSE_WING, 18: _mean((62, 66))}
    # The lower end of the ear, which lies behind the jaw.
    estimates = {12: {2: 1.08, 31: -0.08}}

    def renumbered(mixes: dict[int, Mix]) -> dict[int, Mix]:
        return {kept.index(point): mix for point, mix in _both_sides(mixes, twins).items() if point in kept}

    return {
        "name": f"aflw{len(kept)}",
        "n_points": len(kept),
        "anchors": renumbered(anchors),
        "estimates": renumbered(estimates),
        "mirror": [kept.index(twins[point]) for point in kept],
        "pupils": ((7,), (10,)),
    }


def _lapa() -> dict[str, Any]:
    """Describe LaPa's layout: WFLW's points, with a fuller nose and each pupil twice."""
    wflw = _wflw()
    runs = (range(55), range(58, 63), range(66, 74), range(75, 83), range(84, 106))
    place = [point for run in runs for point in run]
    pairs = [(place[point], place[twin]) for point, twin in enumerate(wflw["mirror"])]
    mirror = _mirror(106, [*pairs, (55, 65), (56, 64), (57, 63), (74, 83)])
    anchors = {place[point]: mix for point, mix in wflw["anchors"].items()}
    estimates = {place[point]: mix for point, mix in wflw["estimates"].items()}
    # The side of the nose: beside the bridge, above the wing, and the wing's outer edge.
    nose = {55: {39: 0.5, 27: 0.25, 28: 0.25}, 56: {31: 0.6, 39: 0.25, 29: 0.15}, 57: _NOSE_WING}
    estimates |= _both_sides(nose | {74: estimates[104]}, mirror)
    fields = {"name": "lapa", "n_points": 106, "anchors": anchors, "estimates": estimates}
    return fields | {"mirror": mirror, "pupils": ((104,), (105,))}


def _mediapipe(n_points: int) -> dict[str, Any]:
    """Describe Face Mesh, with or without the irises. ``tools/mediapipe_scheme.py`` made the table."""
    table = json.loads(Path(__file__).with_name("mediapipe.json").read_bytes())
    mixes = {
        kind: {k: mix for k, mix in table[kind].items() if int(k) < n_points}
        for kind in ("anchors", "estimates")
    }
    fields = {"name": f"mediapipe{n_points}", "n_points": n_points, "mirror": table["mirror"][:n_points]}
    fields |= {"eye_corners": (33, 263), "pupils": ((33, 133), (362, 263)), "hidden": "projected"}
    return fields | mixes


BUILT_IN: dict[str, dict[str, Any]] = {
    "68": _subset("68", range(68)),
    "51": _subset("51", range(17, 68)),
    "49": _subset("49", [index for index in range(17, 68) if index not in (60, 64)]),
    "98": _wflw(),
    "29": _cofw(),
    "5": {
        "name": "5",
        "n_points": 5,
        "anchors": {0: _mean(LEFT_EYE), 1: _mean(RIGHT_EYE), 2: 30, 3: 48, 4: 54},
        "mirror": [1, 0, 2, 4, 3],
        "pupils": ((0,), (1,)),
    },
    "dlib5": _subset("dlib5", [45, 42, 36, 39, 33]),
    "19": _aflw(with_ears=False),
    "21": _aflw(with_ears=True),
    "106": _lapa(),
    "468": _mediapipe(468),
    "478": _mediapipe(478),
}
"""The arguments of each `Scheme`, by name. Of two with as many points, the commoner is named by its count."""

ALIASES = {"wflw": "98", "cofw": "29", "aflw19": "19", "aflw21": "21", "lapa": "106", "jd": "106"}
ALIASES |= {"mediapipe468": "468", "mediapipe478": "478"}
PROJECTED_68 = "300w-lp"
"""The name of the 68 points when hidden ones are projected from behind the face, as in 300W-LP."""
