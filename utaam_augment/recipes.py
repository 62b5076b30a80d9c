"""The default ways to make a synthetic sample, for the Datasets and the commands. They need no torch."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .arguments import Range, check_margin, check_min_yaw, check_share, check_size
from .edit.draws import Turns
from .edit.editor import Editor
from .edit.photo import PhotoFace
from .edit.retouch import Retouch, clear_of
from .geometry.boxes import carry_box
from .geometry.crop import MARGIN
from .geometry.schemes import SchemeLike
from .geometry.similarity import transform_points
from .model.utaam import ModelLike, resolve_model
from .multilinear.points import point_map
from .multilinear.weights import MAX_YAW, pose_ranges, random_face
from .pose.fit import shape_fitter
from .pose.labelling import learn_offset, offset_at
from .render.renderer import placed_in_square
from .render.scene import Backdrops, Backgrounds, occlude, photograph, wear_glasses
from .sample import Sample, make_sample, moved_masks, on_image, without_geometry

OCCLUDERS = 0.3
"""The share of virtual faces that get an occluder when they are made for training."""
LIGHTING, EXPRESSION = 0.4, 0.3
"""The shares of re-posed faces that also get a new light and a new expression."""
_ROLL_SPREAD = 6


class VirtualRecipe:
    """``recipe(rng)`` is a new person in a scene. See `VirtualFaceDataset` for the arguments."""

    def __init__(
        self,
        model: ModelLike = None,
        size: int = 256,
        scheme: SchemeLike = None,
        yaw: float | Range | None = None,
        pitch: float | Range | None = None,
        backgrounds: Backgrounds = None,
        occluders: float = 0.0,
        margin: float = MARGIN,
        camera: bool = True,
        labelled_like: Sequence[np.ndarray] = (),
        max_yaw: float = MAX_YAW,
        min_yaw: float = 0.0,
    ) -> None:
        self.model = resolve_model(model)
        self.size, self.margin, self.camera = check_size(size), check_margin(margin), camera
        self.points = point_map(self.model, scheme)
        self.points.check_complete()
        self.poses = pose_ranges(self.model, yaw, pitch, max_yaw)
        self.min_yaw = check_min_yaw(min_yaw, max(map(abs, self.poses[0])), yaw)
        self.backdrops = Backdrops(backgrounds)
        self.occluders = check_share(occluders, "occluders")
        self.offset = learn_offset(shape_fitter(model, scheme), labelled_like) if len(labelled_like) else None

    def __call__(self, rng: np.random.Generator) -> Sample:
        (left, right), pitches = self.poses
        if self.min_yaw:
            sides = [
                (low, high) for low, high in [(left, -self.min_yaw), (self.min_yaw, right)] if low <= high
            ]
            left, right = sides[rng.integers(len(sides))]
        renderer, face = self.model.renderer, random_face(self.model, rng, ((left, right), pitches))
        head = renderer.head(face, self.points.projected)
        points, visible = self.points.convert(head.points, head.visible)
        placement = placed_in_square(
            np.vstack([head.points, points]), self.size, rng.normal(0, _ROLL_SPREAD), self.margin
        )
        if self.offset is not None:
            points += offset_at(self.offset, face.yaw)
        image = self.backdrops.draw(self.size, rng)
        renderer.draw(face, head, placement, image)
        if rng.random() < self.occluders / 2 and self.model.ibug68:
            wear_glasses(image, transform_points(placement, head.points), rng)
        if rng.random() < self.occluders:
            occlude(image, transform_points(placement, head.points), rng)
        if self.camera:
            image = photograph(image, rng)
        return make_sample(image, transform_points(placement, points), visible=visible, virtual=True)


class ReposeRecipe:
    """``recipe(sample, rng)`` is the sample's face in a new pose. See `ReposedDataset` for the arguments."""

    def __init__(
        self,
        model: ModelLike = None,
        scheme: SchemeLike = None,
        yaw: float | Range | None = None,
        pitch: float | Range | None = None,
        max_yaw: float = MAX_YAW,
        lighting: float = LIGHTING,
        expression: float = EXPRESSION,
        labelled_like: Sequence[np.ndarray] = (),
        min_yaw: float = 0.0,
        expressions: Mapping[str, float] | None = None,
    ) -> None:
        self.editor = Editor(model, scheme)
        self.turns = Turns(self.editor.model, yaw, pitch, max_yaw, lighting, expression, min_yaw, expressions)
        if len(labelled_like):
            self.editor.offset = learn_offset(self.editor.fitter, labelled_like)

    def turned_poses(self, shapes: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """(M, 2) the yaw and pitch that this recipe turns each shape to, without drawing a picture."""
        faces = filter(None, map(self.editor.face, shapes))
        return np.reshape([face.shown_angles(self.turns.draw(face, rng)) for face in faces], (-1, 2))

    def __call__(self, sample: Sample, rng: np.random.Generator, others: np.ndarray | None = None) -> Sample:
        """``others`` are the (K, n, 2) points of the photo's other faces, which stay as they are."""
        face = self.editor.face(sample["keypoints"])
        if face is None:
            return without_geometry(sample)
        retouch = clear_of(others, self.editor, face, self.turns.draw(face, rng), sample["image"].shape)
        if retouch is None:
            return without_geometry(sample)
        if others is None and (overrun := _overrun(sample, retouch.landmarks)):
            # In a tight crop the face would leave the picture. So the picture follows it, at the same size.
            wide = _widened(sample, abs(overrun))
            face = PhotoFace(self.editor.fitter, wide["keypoints"], self.editor.offset)
            turned = _retouched(wide, Retouch(self.editor, face, retouch.edit, wide["image"].shape))
            return _columns(turned, abs(overrun) + overrun, sample["image"].shape[1])
        return _retouched(sample, retouch)


def _retouched(sample: Sample, retouch: Retouch) -> Sample:
    box = carry_box(sample["box"], sample["keypoints"], retouch.landmarks)
    visible = retouch.visible_given(sample["visible"])
    turned = make_sample(
        retouch.image(sample["image"]), retouch.landmarks, box, visible, True, sample["virtual"]
    )
    return without_geometry(sample) | moved_masks(sample, retouch.mask) | turned


def _overrun(sample: Sample, points: np.ndarray) -> int:
    """By how many pixels to the right, or to the left if negative, a turn takes points off the image."""
    x, last = points[on_image(sample["keypoints"], sample["image"].shape), 0], sample["image"].shape[1] - 1
    return math.ceil(x.max(initial=last) - last) + math.floor(x.min(initial=0))


def _widened(sample: Sample, extra: int) -> Sample:
    def pad(array: np.ndarray) -> np.ndarray:
        return np.pad(array, [(0, 0), (extra, extra), (0, 0)][: array.ndim], "edge")

    return _moved_sideways(sample, pad, extra)


def _columns(sample: Sample, first: int, width: int) -> Sample:
    return _moved_sideways(sample, lambda array: array[:, first : first + width].copy(), -first)


def _moved_sideways(sample: Sample, move: Callable[[np.ndarray], np.ndarray], shift: int) -> Sample:
    offset = np.array([shift, 0])
    labels = sample["keypoints"] + offset, sample["box"] + np.tile(offset, 2), sample["visible"]
    moved = make_sample(move(sample["image"]), *labels, sample["synthetic"], sample["virtual"])
    return sample | moved_masks(sample, move) | moved
