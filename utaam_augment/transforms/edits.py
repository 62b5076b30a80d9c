"""Transforms that change the pose, person, light or expression of the face in a photo."""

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
    """A transform that fits the model to each face, lets `draw` choose an edit, and applies the edit."""

    edits_faces = True

    def __init__(self, model: ModelLike, scheme: SchemeLike, multiple_faces: bool, p: float) -> None:
        super().__init__(p=p)
        self.model = model
        self.scheme = scheme
        self.multiple_faces = multiple_faces
        self._editor = Editor(model, scheme)

    def draw(self, face: PhotoFace, rng: np.random.Generator) -> Edit:
        raise NotImplementedError

    def retouch_type(self, rng: np.random.Generator) -> Callable[..., Retouch]:
        return Retouch

    def change(self, points: np.ndarray, size: tuple[int, int], seed: int) -> FaceChanges | None:
        rng = np.random.default_rng(seed)

        def retouch(given: np.ndarray, others: np.ndarray | None) -> Retouch | None:
            face = self._editor.face(given)
            if face is None:
                return None
            edit = self.draw(face, rng)
            return clear_of(others, self._editor, face, edit, size, self.retouch_type(rng))

        faces = split_faces(points, self._editor.fitter.points.n_points, self.multiple_faces)
        return change_each(faces, retouch)


class RandomHeadPose(_FaceEdit):
    """Turn the head in the photo, with its keypoints, masks and boxes.

    Parameters
    ----------
    yaw : float or (float, float), optional
        The range of the change in degrees, positive to image-right. One number means that far either way.
        By default, the head turns by between 5 degrees toward the front and 35 away from it, and three heads
        in ten make a wide turn, up to ``max_yaw``.
    pitch : float or (float, float), optional
        The range of the change in degrees, positive up. By default it is 15 either way, and a wide turn may
        end at any pitch.
    max_yaw : float
        No head is turned outward past this yaw, in degrees.
    labelled_like : sequence, optional
        Real samples. They give the scheme, and points then shift in a turn as the samples' labels do.
    model : UTAAM, path or str, optional
        The face model, its file, or the name of a pretrained one.
    scheme : Scheme, str or int, optional
        The keypoints' scheme. By default the model's own, which has 68 points in the pretrained model.
    multiple_faces : bool
        Whether the keypoints may be those of several faces, one after the other. A face turns less, or not
        at all, where it would touch another.
    p : float
        The probability of applying the transform.
    expression, lighting : float
        The shares of turns that also change the expression and the light, in the same fit and resampling.
    visibility_column : int, optional
        An extra column of the keypoints to update, which holds 0 and 1 or COCO's visibility flags. A label
        field named ``visible`` is always updated.
    depth_column : int, optional
        An extra column of the keypoints that holds z, in any unit and sign. It turns with the head.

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
        # Keep the learnt offset in place of the samples, so that the transform can be saved.
        if labelled_like is not None and not isinstance(labelled_like, Mapping):
            survey = Survey(labelled_like)
            scheme = settle_scheme(survey, model, scheme)
            offset = learn_offset(shape_fitter(model, scheme), survey.shapes)
            labelled_like = {"offset": offset.tolist()}
        super().__init__(model, scheme, multiple_faces, p)
        self.visibility_column = visibility_column
        self.depth_column = depth_column
        self.labelled_like = labelled_like
        self._editor.offset = None if labelled_like is None else np.array(labelled_like["offset"])
        self._turns = Turns(self._editor.model, yaw, pitch, max_yaw, lighting, expression)
        self.yaw, self.pitch = self._turns.yaw, self._turns.pitch
        self.max_yaw = max_yaw
        self.expression = expression
        self.lighting = lighting
        self.prepare()

    def prepare(self) -> None:
        """Load the data that the edits need now, so that forked workers share one copy."""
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

    def retouch_type(self, rng: np.random.Generator) -> Callable[..., Retouch]:
        return partial(Swap, random_face(self._editor.model, rng))


class RandomFaceLighting(_FaceEdit):
    """Light the face in the photo from a random side, with the shadows of its nose and brows.

    ``model``, ``scheme``, ``multiple_faces`` and ``p`` are as in `RandomHeadPose`.

    Parameters
    ----------
    strength : (float, float)
        The range of the light's strength, from 0 (no change) to 1.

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

    ``model``, ``scheme``, ``multiple_faces`` and ``p`` are as in `RandomHeadPose`.

    Parameters
    ----------
    strength : (float, float)
        The range of a factor, from 0 to 1, that scales the change.
    expressions : mapping of str to float, optional
        The chance of each expression in a call, such as ``{"closed_eyes": 0.5}``. Expressions that are not
        named then never occur. By default, every call changes one or more of the model's expressions.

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
        self.strength = _strength(strength)
        self.expressions = expressions
        if len(self._editor.model.expressions) < 2:
            raise ValueError("cannot change the expression: the model has seen only one")
        self._chances = expression_chances(self._editor.model, expressions)

    def draw(self, face: PhotoFace, rng: np.random.Generator) -> Edit:
        strength = rng.uniform(*self.strength)
        change = draw_expression(face, rng, strength, self._chances)
        return Edit(expression=change, look=rng.random())


def _strength(value: float | Range) -> Range:
    low, high = as_range((value, value) if isinstance(value, int | float) else value, "strength")
    if not 0 <= low <= high <= 1:
        raise ValueError(f"strength must lie from 0 to 1, not {value!r}")
    return low, high
