"""The recipe for a network: which faces become turned, blended or virtual ones, and making those."""

import contextlib
import operator
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geometry.schemes import SchemeLike
from ..model.multilinear.anatomy import CLOSED_EYES
from ..model.render.lids import CLOSED_RATIO, eye_aspect_ratio
from ..model.utaam import ModelLike
from ..pose.annotation_bias import learn_offset
from ..pose.fit import ShapeFitter, UnfittableShape, shape_fitter
from ..sample.keys import ASPECTS, EXPRESSION, LIGHT, POSE, Keys
from ..sample.sample import Sample
from ..sample.survey import Survey, small_crop
from ..support.arguments import check_max_yaw
from .blend import Blend, BlendWeights
from .change import FaceChange
from .editor import Editor
from .fitted_face import PhotoFace
from .framing import in_place
from .partners import Partners, can_blend
from .plan import BAND_EDGES, BLENDED, CLOSED, LEAST_TO_BLEND, TURNED, VIRTUAL, Plan, Source, impossible_kinds
from .random_edits import EXPRESSION_SHARE, LIGHTING_SHARE, Turns
from .retouch import clear_of
from .virtual import OCCLUDERS, People, Replacement

_PARTNER_CROP = 1.5
"""The side of the crop that is kept of each partner, in face sizes."""

FindPartner = Callable[[np.ndarray, np.random.Generator], Sample | None]
"""Gives a face to blend with the one that has these points, or None if there is none."""


@dataclass(frozen=True)
class Census:
    """What the recipe needs to know of the real faces.

    Attributes
    ----------
    n_faces : how many there are.
    counts : how many lie in each band of yaw.
    n_closed : how many have closed eyes; None if the points do not outline the lids.
    offset : their annotation bias, from `learn_offset`.
    """

    n_faces: int
    counts: list[int]
    n_closed: float | None
    offset: list[Any]

    @classmethod
    def of_shapes(cls, fitter: ShapeFitter, shapes: list[np.ndarray], n_faces: int) -> "Census":
        """From the (n, 2) ``shapes`` of some of the faces."""
        yaws, eyes = [], []
        for points in filter(len, shapes):
            with contextlib.suppress(UnfittableShape):
                face = PhotoFace(fitter, points)
                yaws.append(abs(face.fit.yaw))
                if face.lids is not None:
                    eyes.append(eye_aspect_ratio(face.rest.vertices))
        counts = np.histogram(yaws, [*BAND_EDGES[:-1], np.inf])[0] * n_faces / max(len(yaws), 1)
        n_closed = None
        if len(eyes) > len(yaws) / 2:
            n_closed = n_faces * float(np.mean(np.less(eyes, CLOSED_RATIO)))
        offset = learn_offset(fitter, shapes).tolist()
        return cls(n_faces, np.rint(counts).astype(int).tolist(), n_closed, offset)


class Mix:
    """The plan for one set of real faces, and the changes that it calls for.

    ``keys`` are the user's own, which may bar some changes. See `FaceMix` for the other arguments.
    """

    def __init__(
        self,
        census: Census,
        keys: Keys,
        model: ModelLike,
        scheme: SchemeLike,
        max_yaw: float,
        epochs: int | None,
    ) -> None:
        if epochs is not None and operator.index(epochs) < 1:
            raise ValueError(f"epochs must be 1 or more, not {epochs}")
        self.census, self.keys, self.epochs = census, keys, epochs
        self.editor = Editor(model, scheme)
        self.editor.offset = np.array(census.offset)
        self._reach = min(check_max_yaw(max_yaw), max(map(abs, self.editor.model.yaw_range)))
        self._plans: dict[frozenset[str], Plan] = {}
        self._makers: dict[tuple[Any, ...], Any] = {}
        self.plan = self.plan_holding(keys.held)
        self.editor.prepare(self._reach)
        if self.makes(VIRTUAL):
            self.editor.model.renderer.appearance.prepare()

    @classmethod
    def for_survey(
        cls, survey: Survey, model: ModelLike, scheme: SchemeLike, max_yaw: float, epochs: int | None
    ) -> "Mix":
        if not survey.n_faces:
            raise ValueError("there are no real faces")
        census = Census.of_shapes(shape_fitter(model, scheme), survey.shapes, survey.n_faces)
        return cls(census, survey.keys, model, scheme, max_yaw, epochs)

    def partners_from(self, survey: Survey) -> Partners | None:
        """Small crops of some real faces, if the plan has blends."""
        faces = [face for face in survey.kept if self.makes(BLENDED) and can_blend(survey.shapes[face])]
        crops = {face: small_crop(survey[face], _PARTNER_CROP) for face in faces}
        shapes = {face: crop["keypoints"] for face, crop in crops.items() if can_blend(crop["keypoints"])}
        return Partners(shapes, crops.__getitem__, self.editor.fitter.points.mirror) if shapes else None

    def makes(self, kind: str) -> bool:
        return any(source.kind == kind for source in self.plan.sources)

    def plan_holding(self, held: frozenset[str]) -> Plan:
        """The plan that leaves the ``held`` aspects of each face as they are."""
        if held not in self._plans:
            census = self.census
            possible = {
                TURNED: POSE not in held,
                VIRTUAL: not held and VIRTUAL not in impossible_kinds(self.editor.fitter.points),
                BLENDED: not held and census.n_faces >= LEAST_TO_BLEND,
                CLOSED: EXPRESSION not in held and census.n_closed is not None,
            }
            kinds = [kind for kind, can in possible.items() if can]
            self._plans[held] = Plan.for_faces(
                census.counts, census.n_closed or 0, self._reach, kinds, self.epochs, self.keys.notes(ASPECTS)
            )
        return self._plans[held]

    def change(
        self,
        source: Source,
        points: np.ndarray,
        shape: tuple[int, ...],
        rng: np.random.Generator,
        find_partner: FindPartner | None,
        held: Collection[str] = (),
        others: np.ndarray | None = None,
    ) -> FaceChange | None:
        """A change of this kind for the face at ``points``, in an image of ``shape``; None if it is no face.

        A face with no partner becomes a virtual one, which is a new person too. ``others`` are the (K, n, 2)
        points of the photo's other faces.
        """
        face, kind = self.editor.face(points), source.kind
        if face is None:
            return None
        if kind == BLENDED:
            if partner := find_partner and find_partner(points, rng):
                return Blend(points, shape, partner, BlendWeights.draw(rng))
            kind = VIRTUAL if self.makes(VIRTUAL) else TURNED
        key = kind, source.yaws, frozenset(held)
        if key not in self._makers:
            self._makers[key] = self._maker(*key)
        if kind == VIRTUAL:
            return Replacement(self._makers[key], face, shape, rng)
        edit = self._makers[key].draw(face, rng)
        return clear_of(others, self.editor, face, edit, shape, framing=in_place) if edit else None

    def _maker(self, kind: str, yaws: tuple[float, float] | None, held: Collection[str]) -> People | Turns:
        model = self.editor.model
        if yaws is None:
            return Turns(model, 0, 0, 0, lighting=0, expression=1, expressions={CLOSED_EYES: 1})
        low, high = yaws
        if kind == VIRTUAL:
            scheme = self.editor.fitter.points.scheme
            return People(model, scheme, None, None, high, low, OCCLUDERS, self.editor.offset)
        lighting = 0 if LIGHT in held else LIGHTING_SHARE
        expression = 0 if EXPRESSION in held else EXPRESSION_SHARE
        return Turns(model, None, None, high, lighting, expression, low)
