"""The training mix for a network: which real faces to replace with synthetic ones, and making those."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ..geometry.schemes import SchemeLike
from ..model.multilinear.anatomy import CLOSED_EYES
from ..model.multilinear.weights import MAX_PITCH, MAX_YAW
from ..model.utaam import ModelLike
from ..pose.fit import shape_fitter
from ..sample.keys import ASPECTS, EXPRESSION, LIGHT, OCCLUSION, POSE, Keys
from ..sample.sample import Sample
from ..sample.survey import Survey, small_crop
from ..support.arguments import check_max_yaw
from .blend import Blend, BlendWeights
from .census import Census
from .change import FaceChange
from .editor import Editor
from .framing import in_place
from .occluders.covering import cover, prepared
from .occluders.kinds import Occluders, kind_shares
from .partners import Partners, can_blend
from .plan import (
    BLENDED,
    CLOSED,
    LEAST_TO_BLEND,
    TURNED,
    VIRTUAL,
    Plan,
    Source,
    covered_share,
    impossible_kinds,
)
from .random_edits import EXPRESSION_SHARE, LIGHTING_SHARE, Turns
from .retouch import clear_of
from .virtual import People, Replacement

_PARTNER_CROP = 1.5
"""The side of the crop that is stored for each blending partner, in face sizes."""

FindPartner = Callable[[np.ndarray, np.random.Generator], Sample | None]
"""A function that finds a face to blend with the one at these points, or returns None."""


class Mix:
    """The plan for one set of real faces, and the changes that it calls for.

    ``keys`` are the user's own labels, which may rule out some changes. See `FaceMix` for the rest.
    """

    def __init__(
        self,
        census: Census,
        keys: Keys,
        model: ModelLike,
        scheme: SchemeLike,
        max_yaw: float = MAX_YAW,
        max_pitch: float = MAX_PITCH,
        occluders: Occluders | None = None,
        epochs: int | None = None,
    ) -> None:
        if not max_pitch >= 0:
            raise ValueError(f"max_pitch must be zero or more degrees, not {max_pitch!r}")
        if epochs is not None and operator.index(epochs) < 1:
            raise ValueError(f"epochs must be 1 or more, not {epochs}")
        self.census = census
        self.keys = keys
        self.epochs = epochs
        self.editor = Editor(model, scheme)
        self.editor.offset = np.array(census.offset)
        self._max_yaw = min(check_max_yaw(max_yaw), max(map(abs, self.editor.model.yaw_range)))
        down, up = np.clip((-max_pitch, max_pitch), *self.editor.model.pitch_range).tolist()
        self._pitches = down, up
        occluders = covered_share(census.n_faces) if occluders is None else occluders
        self._occluders = prepared(kind_shares(self.editor.model, occluders))
        self._plans: dict[frozenset[str], Plan] = {}
        self._makers: dict[tuple[Any, ...], Any] = {}
        self.plan = self.plan_holding(keys.held)
        self.editor.prepare(self._max_yaw)
        if self.makes(VIRTUAL):
            self.editor.model.renderer.appearance.prepare()

    @classmethod
    def for_survey(cls, survey: Survey, model: ModelLike, scheme: SchemeLike, **settings: Any) -> "Mix":
        if not survey.n_faces:
            raise ValueError("there are no real faces")
        census = Census.of_shapes(shape_fitter(model, scheme), survey.shapes, survey.n_faces)
        return cls(census, survey.keys, model, scheme, **settings)

    def partners_from(self, survey: Survey) -> Partners | None:
        """Store small crops of some real faces as blending partners. Return None if no blends are made."""
        if not self.makes(BLENDED):
            return None
        faces = [face for face in survey.kept if can_blend(survey.shapes[face])]
        crops = {face: small_crop(survey[face], _PARTNER_CROP) for face in faces}
        shapes = {face: crop["keypoints"] for face, crop in crops.items() if can_blend(crop["keypoints"])}
        return Partners(shapes, crops.__getitem__, self.editor.fitter.points.mirror) if shapes else None

    def makes(self, kind: str) -> bool:
        return any(source.kind == kind for source in self.plan.sources)

    def plan_holding(self, held: frozenset[str]) -> Plan:
        """Return the plan that leaves the ``held`` aspects of each face, such as its pose, unchanged."""
        if held not in self._plans:
            census = self.census
            possible = {
                TURNED: POSE not in held,
                VIRTUAL: not held and VIRTUAL not in impossible_kinds(self.editor.fitter.points),
                BLENDED: not held and census.n_faces >= LEAST_TO_BLEND,
                CLOSED: EXPRESSION not in held and census.n_closed is not None,
            }
            kinds = [kind for kind, can in possible.items() if can]
            notes = self.keys.notes(ASPECTS)
            occluders = {} if OCCLUSION in held else self._occluders
            self._plans[held] = Plan.for_faces(
                census, self._max_yaw, self._pitches, kinds, occluders, self.epochs, notes
            )
        return self._plans[held]

    def change(
        self,
        source: Source | None,
        points: np.ndarray,
        shape: tuple[int, ...],
        rng: np.random.Generator,
        find_partner: FindPartner | None,
        held: frozenset[str] = frozenset(),
        others: np.ndarray | None = None,
    ) -> FaceChange | None:
        """Draw a change of the kind that ``source`` names for the face at ``points``, and perhaps cover it.

        ``shape`` is the image's, and ``others`` are the (K, n, 2) points of its other faces. The result is
        None if the face stays as it is, as it must if the points form no face.
        """
        edit = self._edit(source, points, shape, rng, find_partner, held, others) if source else None
        return cover(edit, self.plan_holding(held).occluders, self.editor, points, shape, rng, others)

    def _edit(
        self,
        source: Source,
        points: np.ndarray,
        shape: tuple[int, ...],
        rng: np.random.Generator,
        find_partner: FindPartner | None,
        held: frozenset[str],
        others: np.ndarray | None,
    ) -> FaceChange | None:
        """Draw the new face. If a blend finds no partner it becomes a virtual face, also a new person."""
        face = self.editor.face(points)
        if face is None:
            return None
        kind = source.kind
        if kind == BLENDED:
            partner = find_partner(points, rng) if find_partner else None
            if partner:
                return Blend(points, shape, partner, BlendWeights.draw(rng))
            kind = VIRTUAL if self.makes(VIRTUAL) else TURNED
        key = kind, source, held
        if key not in self._makers:
            self._makers[key] = self._maker(*key)
        if kind == VIRTUAL:
            return Replacement(self._makers[key], face, shape, rng)
        edit = self._makers[key].draw(face, rng)
        return clear_of(others, self.editor, face, edit, shape, framing=in_place) if edit else None

    def _maker(self, kind: str, source: Source, held: frozenset[str]) -> People | Turns:
        """Build the sampler for one kind of face, in the poses of ``source``."""
        model = self.editor.model
        if source.yaws is None:
            return Turns(model, 0, 0, max_yaw=0, lighting=0, expression=1, expressions={CLOSED_EYES: 1})
        min_yaw, max_yaw = source.yaws
        if kind == VIRTUAL:
            scheme = self.editor.fitter.points.scheme
            return People(model, scheme, None, source.pitches, max_yaw, min_yaw, self.editor.offset)
        lighting = 0 if LIGHT in held else LIGHTING_SHARE
        expression = 0 if EXPRESSION in held else EXPRESSION_SHARE
        return Turns(model, None, None, max_yaw, lighting, expression, min_yaw, to_pitch=source.pitches)
