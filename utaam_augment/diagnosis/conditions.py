"""The conditions of a stress test: how each one changes a face, and what to train with if it hurts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..edit.census import BAND_EDGES
from ..edit.change import FaceChange
from ..edit.editor import Editor
from ..edit.fitted_face import Edit, PhotoFace
from ..edit.framing import on_the_image
from ..edit.occluders.kinds import kind_weights
from ..edit.occluders.occlusion import Occlusion
from ..edit.random_edits import draw_light
from ..edit.repose import by_expression
from ..edit.retouch import Retouch
from ..model.multilinear.anatomy import CLOSED_EYES, OPEN_MOUTH
from ..model.multilinear.weights import MAX_PITCH, MAX_YAW, USUAL_PITCH
from ..support.arguments import Range

PLAIN = "plain"
_ADVISED_SHARE = 0.06
"""The share of the training faces that the advice gives to one kind of occluder, light or expression."""

DrawEdit = Callable[[PhotoFace, np.random.Generator], Edit | None]
Changer = Callable[[PhotoFace, tuple[int, ...], np.random.Generator], FaceChange | None]


@dataclass(frozen=True)
class Condition:
    """One way to make a face harder.

    Attributes
    ----------
    change : callable
        Draws the change for a face in an image of a given shape. It gives None if the face does not suit.
    settings : mapping
        The arguments of `FaceMix` that supply such faces.
    transform : str
        The transform that supplies them, if `FaceMix` has no argument for it.
    """

    name: str
    change: Changer
    settings: Mapping[str, Any] = field(default_factory=dict)
    transform: str = ""


def conditions(editor: Editor) -> list[Condition]:
    """List the conditions that the editor's model can make."""
    model = editor.model

    def edited(name: str, draw: DrawEdit, **remedy: Any) -> Condition:
        return Condition(name, partial(_retouch, editor, draw), **remedy)

    found = []
    widest = min(MAX_YAW, *map(abs, model.yaw_range))
    for low, high in pairwise(BAND_EDGES[1:]):
        if low < widest:
            reach = min(high, widest)
            turn = partial(_turn, (low, reach))
            found.append(edited(f"yaw {low:g}-{high:g}", turn, settings={"max_yaw": round(reach)}))
    for way, limit in zip(("down", "up"), np.clip(model.pitch_range, -MAX_PITCH, MAX_PITCH), strict=True):
        if abs(limit) > USUAL_PITCH:
            nod = partial(_nod, (np.sign(limit) * USUAL_PITCH, limit))
            name = f"pitch {USUAL_PITCH:g}-{abs(limit):g} {way}"
            found.append(edited(name, nod, settings={"max_pitch": round(abs(limit))}))
    for kind in kind_weights(model):
        found.append(Condition(kind, partial(Occlusion, kind), {"occluders": {kind: _ADVISED_SHARE}}))
    if len(model.illuminations) > 1:
        found.append(edited("relit", _light, transform=f"RandomFaceLighting(p={_ADVISED_SHARE})"))
    for name in CLOSED_EYES, OPEN_MOUTH:
        if name in model.expressions[1:]:
            transform = f"RandomExpression(expressions={{{name!r}: 1}}, p={_ADVISED_SHARE})"
            found.append(edited(name.replace("_", " "), partial(_expression, name), transform=transform))
    return found


def _retouch(
    editor: Editor, draw: DrawEdit, face: PhotoFace, shape: tuple[int, ...], rng: np.random.Generator
) -> Retouch | None:
    edit = draw(face, rng)
    return None if edit is None else Retouch(editor, face, edit, shape, framing=on_the_image)


def _turn(yaws: Range, face: PhotoFace, rng: np.random.Generator) -> Edit | None:
    """Turn the face farther to its own side. One that is past ``yaws`` lacks the side to turn back with."""
    yaw = face.fit.pose[0]
    low, high = yaws
    if abs(yaw) > high:
        return None
    return Edit(yaw=float(np.copysign(rng.uniform(max(low, abs(yaw)), high), yaw)) - yaw)


def _nod(pitches: Range, face: PhotoFace, rng: np.random.Generator) -> Edit | None:
    """Pitch the face into the range ``pitches``, if one edit can reach it."""
    low = max(min(pitches) - face.fit.pitch, -MAX_PITCH)
    high = min(max(pitches) - face.fit.pitch, MAX_PITCH)
    return Edit(pitch=rng.uniform(low, high)) if low <= high else None


def _light(face: PhotoFace, rng: np.random.Generator) -> Edit:
    return Edit(illumination=draw_light(face.model, rng, strength=(1, 1)))


def _expression(name: str, face: PhotoFace, rng: np.random.Generator) -> Edit:
    """Take one expression to its full extent. Painted eyelids close whatever opening is left."""
    change = by_expression(face.model, name)
    if name != CLOSED_EYES or face.lids is None:
        change *= (1 - face.expression(Edit())).clip(0, 1)
    return Edit(expression=change, look=rng.random())
