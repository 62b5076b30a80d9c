"""The training mix for a network: which real faces to replace with synthetic ones, and making those."""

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
"""The side of the crop that is stored for each blending partner, in face sizes."""

FindPartner = Callable[[np.ndarray, np.random.Generator], Sample | None]
"""A function that finds a face to blend with the one at these points, or returns None."""


@dataclass(frozen=True)
class Census:
    """The statistics of the real faces that the mix is planned from.

    Attributes
    ----------
    n_faces : int
        The number of real faces.
    counts : list of int
        The number in each band of yaw.
    n_closed : float or None
        The number with closed eyes, or None if the points do not outline the eyelids.
    offset : list
        Their annotation bias, from `learn_offset`.
    """

    n_faces: int
    counts: list[int]
    n_closed: float | None
    offset: list[Any]

    @classmethod
    def of_shapes(cls, fitter: ShapeFitter, shapes: list[np.ndarray], n_faces: int) -> "Census":
        """Estimate the statistics of ``n_faces`` faces from the (n, 2) ``shapes`` of some of them."""
        yaws, eye_ratios = [], []
        for points in filter(len, shapes):
            with contextlib.suppress(UnfittableShape):
                face = PhotoFace(fitter, points)
                yaws.append(abs(face.fit.yaw))
                if face.lids is not None:
                    eye_ratios.append(eye_aspect_ratio(face.rest.vertices))
        counts = np.histogram(yaws, [*BAND_EDGES[:-1], np.inf])[0] * n_faces / max(len(yaws), 1)
        n_closed = None
        if len(eye_ratios) > len(yaws) / 2:
            n_closed = n_faces * float(np.mean(np.less(eye_ratios, CLOSED_RATIO)))
        offset = learn_offset(fitter, shapes).tolist()
        return cls(n_faces, np.rint(counts).astype(int).tolist(), n_closed, offset)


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
        max_yaw: float,
        epochs: int | None,
    ) -> None:
        if epochs is not None and operator.index(epochs) < 1:
            raise ValueError(f"epochs must be 1 or more, not {epochs}")
        self.census = census
        self.keys = keys
        self.epochs = epochs
        self.editor = Editor(model, scheme)
        self.editor.offset = np.array(census.offset)
        self._max_yaw = min(check_max_yaw(max_yaw), max(map(abs, self.editor.model.yaw_range)))
        self._plans: dict[frozenset[str], Plan] = {}
        self._makers: dict[tuple[Any, ...], Any] = {}
        self.plan = self.plan_holding(keys.held)
        self.editor.prepare(self._max_yaw)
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
            self._plans[held] = Plan.for_faces(
                census.counts, census.n_closed or 0, self._max_yaw, kinds, self.epochs, notes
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
        """Draw a change of the kind that ``source`` names, for the face at ``points``.

        ``shape`` is the image's, and ``others`` are the (K, n, 2) points of its other faces. If a blend finds
        no partner, the face is replaced by a virtual one, which is also a new person. The result is None if
        the points form no face, or if the face cannot be changed.
        """
        face = self.editor.face(points)
        if face is None:
            return None
        kind = source.kind
        if kind == BLENDED:
            partner = find_partner(points, rng) if find_partner else None
            if partner:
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
        """Build the sampler for one kind of face. With no ``yaws``, it keeps the pose and closes the eyes."""
        model = self.editor.model
        if yaws is None:
            return Turns(
                model, yaw=0, pitch=0, max_yaw=0, lighting=0, expression=1, expressions={CLOSED_EYES: 1}
            )
        min_yaw, max_yaw = yaws
        if kind == VIRTUAL:
            scheme = self.editor.fitter.points.scheme
            return People(model, scheme, None, None, max_yaw, min_yaw, OCCLUDERS, self.editor.offset)
        lighting = 0 if LIGHT in held else LIGHTING_SHARE
        expression = 0 if EXPRESSION in held else EXPRESSION_SHARE
        return Turns(model, None, None, max_yaw, lighting, expression, min_yaw)
