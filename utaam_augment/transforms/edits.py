"""Transforms that move the model's weights on the face in a photo."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..edit.draws import MAX_YAW, Turns, draw_expression, draw_light
from ..edit.photo import Edit, PhotoFace
from ..edit.repose import FaceFinder
from ..edit.retouch import Retouch, clear_of
from ..edit.swap import Swap
from ..geometry.schemes import SchemeLike
from ..model.storage import ModelLike
from ..multilinear.weights import Range, as_range, random_face
from ..pose.fit import shape_fitter
from ..pose.labelling import learn_offset, spaced_labels
from ..sample import Samples
from . import stack
from .adapter import FaceTransform, split_faces


@dataclass
class _Retouches:
    """The retouches of an image's faces, applied one after the other."""

    faces: np.ndarray
    steps: list[Retouch] = field(default_factory=list)
    """From the targets as they were handed in."""
    stackable: bool = False
    earlier: stack.Stacked | None = None
    whole: Retouch | None = None
    """With ``earlier``: from the pixels that it started from."""

    def image(self, image: np.ndarray) -> np.ndarray:
        out = self.earlier.undone(image) if self.earlier else image.copy()
        for retouch in [self.whole] if self.whole else self.steps:
            before = out[retouch.warp.window].copy() if self.stackable else None
            retouch.image(out, in_place=True)
            if before is not None:
                stack.remember(retouch, before, out)
        return out

    def mask(self, mask: np.ndarray) -> np.ndarray:
        for retouch in self.steps:
            mask = retouch.mask(mask)
        return mask

    def keypoints(self, rows: np.ndarray, are_faces: bool) -> np.ndarray:
        if are_faces:
            rows[:, :2] = self.faces.reshape(-1, 2)
        else:
            for retouch in self.steps:
                rows[:, :2] = retouch.points(rows[:, :2])
        return rows

    def boxes(self, corners: np.ndarray) -> np.ndarray:
        for retouch in self.steps:
            corners = retouch.boxes(corners)
        return corners

    def size(self, before: tuple[int, int]) -> tuple[int, int]:
        return before


class _FaceEdit(FaceTransform):
    """Fits each face, has `draw` choose an edit, and applies it."""

    stacks = True

    def __init__(self, model: ModelLike, scheme: SchemeLike, multiple_faces: bool, p: float) -> None:
        super().__init__(p=p)
        self.model, self.scheme, self.multiple_faces = model, scheme, multiple_faces
        self._fitter = shape_fitter(model, scheme)
        self._find = FaceFinder()
        self._offset: np.ndarray | None = None
        self.prepare()

    def prepare(self) -> None:
        """Load now what forked workers should share."""

    def draw(self, face: PhotoFace, rng: np.random.Generator, after: Edit | None) -> Edit:
        raise NotImplementedError

    def kind(self, rng: np.random.Generator) -> Callable[..., Retouch]:
        return Retouch

    def change(
        self, points: np.ndarray, size: tuple[int, int], seed: int, data: dict[str, Any]
    ) -> _Retouches | None:
        rng, kinds = np.random.default_rng(seed), [self.kind_of(key) for key in data]
        faces = split_faces(points, self._fitter.points.n_points, self.multiple_faces).copy()
        one_image = data.get("image") is not None and kinds.count("image") + kinds.count("images") == 1
        change = _Retouches(faces, stackable=self.stacks and one_image and len(faces) == 1)
        if change.stackable and (earlier := stack.recall(self._fitter, data["image"], points)):
            fitted, done = earlier.retouch.face, earlier.retouch.edit
            if self._offset is not None:
                fitted.offset = self._offset
            change.earlier, change.whole = (
                earlier,
                Retouch(fitted, done.then(self.draw(fitted, rng, done)), size),
            )
            faces[0] = change.whole.landmarks[0]
            if len(kinds) - kinds.count(None) > 2:
                change.steps.append(change.whole.since(earlier.retouch))
            return change
        for number, given in enumerate(faces):
            face = self._find(self._fitter, given.copy(), self._offset)
            if face is not None:
                others = np.delete(faces, number, axis=0) if len(faces) > 1 else None
                if retouch := clear_of(others, face, self.draw(face, rng, None), size, self.kind(rng)):
                    faces[number] = retouch.landmarks[0]
                    change.steps.append(retouch)
        return change if change.steps else None


class RandomHeadPose(_FaceEdit):
    """Turn the head in the photo, with its keypoints, masks and boxes.

    Parameters
    ----------
    yaw : the range of change in degrees, positive to image-right; one number means either way. By default
        the head turns from 5 degrees toward the front to 35 away from it.
    pitch : the range of change, positive up; by default 15 degrees either way.
    max_yaw : no head is turned out past this yaw.
    labelled_like : real samples. Points then shift in a turn as theirs do, along the jaw above all.
    model : a model, a path or a pretrained name.
    scheme : the keypoints' scheme; by default the model's own, which for the pretrained one is 68.
    multiple_faces : whether the keypoints may be several faces, one after the other. A face turns less, or
        not at all, where it would touch another.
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
    ) -> None:
        super().__init__(model, scheme, multiple_faces, p)
        # What is learnt is kept in place of the samples, so that the transform can be saved.
        if labelled_like is not None and not isinstance(labelled_like, Mapping):
            labelled_like = {"offset": learn_offset(self._fitter, spaced_labels(labelled_like)).tolist()}
        self.labelled_like = labelled_like
        self._offset = None if labelled_like is None else np.array(labelled_like["offset"])
        self._turns = Turns(self._fitter.model, yaw, pitch, max_yaw)
        self.yaw, self.pitch, self.max_yaw = (
            self._turns.yaw,
            None if pitch is None else self._turns.pitch,
            max_yaw,
        )

    def draw(self, face: PhotoFace, rng: np.random.Generator, after: Edit | None) -> Edit:
        return self._turns.draw(face, rng, after)


class RandomVirtualFace(RandomHeadPose):
    """Replace the face with a virtual person's in a new pose, matched in colour and blended into the photo.

    The parameters are those of `RandomHeadPose`. With ``labelled_like``, the virtual points follow the real
    samples' labelling habits and not the model's.
    """

    stacks = False

    def prepare(self) -> None:
        self._fitter.model.renderer.appearance.prepare()

    def kind(self, rng: np.random.Generator) -> Callable[..., Retouch]:
        return partial(Swap, person=random_face(self._fitter.model, rng))


class RandomFaceLighting(_FaceEdit):
    """Light the face in the photo from a random side, with the shadows of its nose and brows.

    Parameters
    ----------
    strength : the range of the light's strength, from 0 (no change) to 1.

    The others are those of `RandomHeadPose`.
    """

    def __init__(
        self,
        strength: Range = (0.4, 1.0),
        model: ModelLike = None,
        scheme: SchemeLike = None,
        multiple_faces: bool = False,
        p: float = 0.5,
    ) -> None:
        super().__init__(model, scheme, multiple_faces, p)
        self.strength = _strength(strength)
        if len(self._fitter.model.illuminations) < 2:
            raise ValueError("cannot change the light: the model has seen only one")

    def draw(self, face: PhotoFace, rng: np.random.Generator, after: Edit | None) -> Edit:
        return draw_light(face.model, rng, self.strength)


class RandomExpression(_FaceEdit):
    """Change the expression in the photo: smile, open the mouth, close the eyes, move the brows.

    Parameters
    ----------
    strength : the range of a factor, from 0 to 1, on the size of the change.

    The others are those of `RandomHeadPose`.
    """

    def __init__(
        self,
        strength: Range = (1.0, 1.0),
        model: ModelLike = None,
        scheme: SchemeLike = None,
        multiple_faces: bool = False,
        p: float = 0.5,
    ) -> None:
        super().__init__(model, scheme, multiple_faces, p)
        self.strength = _strength(strength)
        if len(self._fitter.model.expressions) < 2:
            raise ValueError("cannot change the expression: the model has seen only one")

    def draw(self, face: PhotoFace, rng: np.random.Generator, after: Edit | None) -> Edit:
        return draw_expression(face, rng, rng.uniform(*self.strength))


def _strength(value: float | Range) -> Range:
    low, high = as_range((value, value) if isinstance(value, int | float) else value, "strength")
    if not 0 <= low <= high <= 1:
        raise ValueError(f"strength must lie from 0 to 1, not {value!r}")
    return low, high
