"""Transforms that move the model's weights on the face in a photo."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..edit.editor import Editor
from ..edit.fitted_face import Edit, PhotoFace
from ..edit.random_edits import LIGHT_STRENGTH, Turns, draw_expression, draw_light, expression_chances
from ..edit.retouch import Retouch, clear_of
from ..edit.swap import Swap
from ..geometry.schemes import SchemeLike
from ..model.multilinear.weights import MAX_YAW, random_face
from ..model.utaam import ModelLike
from ..pose.annotation_bias import learn_offset
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import shape_fitter
from ..sample.sequences import Samples
from ..sample.survey import Survey
from ..support.arguments import Range, as_range
from .adapter import FaceTransform, split_faces
from .face_changes import FaceChanges, change_each


class _FaceEdit(FaceTransform):
    """Fits each face, has `draw` choose an edit, and applies it."""

    edits_faces = True

    def __init__(self, model: ModelLike, scheme: SchemeLike, multiple_faces: bool, p: float) -> None:
        super().__init__(p=p)
        self.model, self.scheme, self.multiple_faces = model, scheme, multiple_faces
        self._editor = Editor(model, scheme)

    def draw(self, face: PhotoFace, rng: np.random.Generator) -> Edit:
        raise NotImplementedError

    def kind(self, rng: np.random.Generator) -> Callable[..., Retouch]:
        return Retouch

    def change(self, points: np.ndarray, size: tuple[int, int], seed: int) -> FaceChanges | None:
        rng, editor = np.random.default_rng(seed), self._editor

        def retouch(given: np.ndarray, others: np.ndarray | None) -> Retouch | None:
            if (face := editor.face(given)) is None:
                return None
            return clear_of(others, editor, face, self.draw(face, rng), size, self.kind(rng))

        return change_each(split_faces(points, editor.fitter.points.n_points, self.multiple_faces), retouch)


class RandomHeadPose(_FaceEdit):
    """Turn the head in the photo, with its keypoints, masks and boxes.

    Parameters
    ----------
    yaw : the range of change in degrees, positive to image-right; one number means either way. By default
        the head turns from 5 degrees toward the front to 35 away from it, and three in ten turn farther, up
        to ``max_yaw``.
    pitch : the range of change, positive up; by default 15 degrees either way, and any in those wide turns.
    max_yaw : no head is turned out past this yaw.
    labelled_like : real samples. They give the scheme, and points shift in a turn as theirs do.
    model : a model, a path or a pretrained name.
    scheme : the keypoints' scheme; by default the model's own, which for the pretrained one is 68.
    multiple_faces : whether the keypoints may be several faces, one after the other. A face turns less, or
        not at all, where it would touch another.
    expression, lighting : the shares of turns that also change these, with one fit and one resampling.
    visibility_column : a further column of the keypoints, of 0 and 1 or of COCO's flags, to keep right.
        A label field named ``visible`` is always kept right.
    depth_column : a further column that holds z, in any unit and sign. It turns with the head.

    Examples
    --------
    >>> face = ua.load_pretrained().synthesize()
    >>> out = ua.RandomHeadPose(yaw=(30, 30), p=1)(image=face["image"], keypoints=face["keypoints"])
    >>> round(ua.estimate_pose(out["keypoints"])[0], -1)
    30.0
    """

    def __init__(
        self,
        yaw: float | Range | None = None,
        pitch: float | Range | None = None,
        max_yaw: float = MAX_YAW,
        labelled_like: Samples | Mapping[str, Any] | None = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
        multiple_faces: bool = False,
        p: float = 0.5,
        expression: float = 0.0,
        lighting: float = 0.0,
        visibility_column: int | None = None,
        depth_column: int | None = None,
    ) -> None:
        # What is learnt is kept in place of the samples, so that the transform can be saved.
        if labelled_like is not None and not isinstance(labelled_like, Mapping):
            survey = Survey(labelled_like)
            scheme = settle_scheme(survey, model, scheme)
            labelled_like = {"offset": learn_offset(shape_fitter(model, scheme), survey.shapes).tolist()}
        super().__init__(model, scheme, multiple_faces, p)
        self.visibility_column, self.depth_column = visibility_column, depth_column
        self.labelled_like = labelled_like
        self._editor.offset = None if labelled_like is None else np.array(labelled_like["offset"])
        self._turns = Turns(self._editor.model, yaw, pitch, max_yaw, lighting, expression)
        self.yaw, self.pitch = self._turns.yaw, self._turns.pitch
        self.max_yaw, self.expression, self.lighting = max_yaw, expression, lighting
        self.prepare()

    def prepare(self) -> None:
        """Load now what forked workers should share."""
        self._editor.prepare(self.max_yaw)

    def draw(self, face: PhotoFace, rng: np.random.Generator) -> Edit:
        return self._turns.draw(face, rng)


class RandomVirtualFace(RandomHeadPose):
    """Replace the face with a virtual person's in a new pose, matched in colour and blended into the photo.

    The parameters are those of `RandomHeadPose`. With ``labelled_like``, the virtual points follow the real
    samples' annotation bias. Every virtual person has a random expression, so ``expression`` must stay 0.

    Examples
    --------
    >>> face = ua.load_pretrained().synthesize()
    >>> out = ua.RandomVirtualFace(p=1)(image=face["image"], keypoints=face["keypoints"])
    >>> out["keypoints"].shape
    (68, 2)
    """

    def prepare(self) -> None:
        if self.expression:
            raise ValueError("every virtual person has a random expression: leave expression= out")
        self._editor.model.renderer.appearance.prepare()

    def kind(self, rng: np.random.Generator) -> Callable[..., Retouch]:
        return partial(Swap, random_face(self._editor.model, rng))


class RandomFaceLighting(_FaceEdit):
    """Light the face in the photo from a random side, with the shadows of its nose and brows.

    Parameters
    ----------
    strength : the range of the light's strength, from 0 (no change) to 1.
    model, scheme, multiple_faces : as in `RandomHeadPose`.

    Examples
    --------
    >>> face = ua.load_pretrained().synthesize()
    >>> out = ua.RandomFaceLighting(p=1)(image=face["image"], keypoints=face["keypoints"])
    >>> bool((out["keypoints"] == face["keypoints"]).all())
    True
    """

    def __init__(
        self,
        strength: Range = LIGHT_STRENGTH,
        model: ModelLike = None,
        scheme: SchemeLike = None,
        multiple_faces: bool = False,
        p: float = 0.5,
    ) -> None:
        super().__init__(model, scheme, multiple_faces, p)
        self.strength = _strength(strength)
        if len(self._editor.model.illuminations) < 2:
            raise ValueError("cannot change the light: the model has seen only one")

    def draw(self, face: PhotoFace, rng: np.random.Generator) -> Edit:
        return Edit(illumination=draw_light(face.model, rng, self.strength))


class RandomExpression(_FaceEdit):
    """Change the expression in the photo: smile, open the mouth, close the eyes, move the brows.

    Parameters
    ----------
    strength : the range of a factor, from 0 to 1, on the size of the change.
    expressions : the chance of each expression in a call, such as ``{"closed_eyes": 0.5}``; no others then
        occur. By default every call changes one or more of them all.
    model, scheme, multiple_faces : as in `RandomHeadPose`.

    Examples
    --------
    >>> face = ua.load_pretrained().synthesize()
    >>> out = ua.RandomExpression(p=1)(image=face["image"], keypoints=face["keypoints"])
    >>> out["keypoints"].shape
    (68, 2)
    """

    def __init__(
        self,
        strength: Range = (1.0, 1.0),
        model: ModelLike = None,
        scheme: SchemeLike = None,
        multiple_faces: bool = False,
        p: float = 0.5,
        expressions: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(model, scheme, multiple_faces, p)
        self.strength, self.expressions = _strength(strength), expressions
        if len(self._editor.model.expressions) < 2:
            raise ValueError("cannot change the expression: the model has seen only one")
        self._chances = expression_chances(self._editor.model, expressions)

    def draw(self, face: PhotoFace, rng: np.random.Generator) -> Edit:
        change = draw_expression(face, rng, rng.uniform(*self.strength), self._chances)
        return Edit(expression=change, look=rng.random())


def _strength(value: float | Range) -> Range:
    low, high = as_range((value, value) if isinstance(value, int | float) else value, "strength")
    if not 0 <= low <= high <= 1:
        raise ValueError(f"strength must lie from 0 to 1, not {value!r}")
    return low, high
