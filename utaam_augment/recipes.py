"""The default ways to make a synthetic sample, for the Datasets and the commands. They need no torch."""

import copy
from collections.abc import Sequence

import numpy as np

from .edit.draws import MAX_YAW, Turns, draw_expression, draw_light
from .edit.repose import FaceFinder
from .edit.retouch import clear_of
from .geometry.schemes import SchemeLike
from .geometry.similarity import transform_points
from .model.storage import ModelLike, resolve_model
from .multilinear.points import point_map
from .multilinear.weights import Range, pose_ranges, random_face
from .pose.fit import shape_fitter
from .pose.labelling import learn_offset, offset_at, spaced_labels
from .render.renderer import check_margin, check_size, framing
from .render.scene import Backdrops, Backgrounds, occlude, photograph, wear_glasses
from .sample import Sample, Samples, carry_box, make_sample

OCCLUDERS = 0.3
"""The share of virtual faces that get an occluder when they are made for training."""
LIGHTING, EXPRESSION = 0.4, 0.3
"""The shares of re-posed faces that also get a new light and a new expression."""


def check_share(value: float, name: str) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value!r}")
    return float(value)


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
        margin: float = 0.3,
        camera: bool = True,
    ) -> None:
        check_size(size)
        check_margin(margin)
        self.model, self.size, self.margin, self.camera = resolve_model(model), size, margin, camera
        self.points = point_map(self.model, scheme)
        self.points.check_complete()
        self.poses = pose_ranges(self.model, yaw, pitch)
        self.backdrops, self.occluders = Backdrops(backgrounds), check_share(occluders, "occluders")
        self.offset: np.ndarray | None = None

    def labelled_like(self, real: Samples, scheme: SchemeLike) -> "VirtualRecipe":
        """A copy whose points follow the ``scheme`` and the labelling habits of ``real``."""
        recipe, fitter = copy.copy(self), shape_fitter(self.model, scheme)
        fitter.points.check_complete()
        recipe.points, recipe.offset = fitter.points, learn_offset(fitter, spaced_labels(real))
        return recipe

    def __call__(self, rng: np.random.Generator) -> Sample:
        renderer, face = self.model.renderer, random_face(self.model, rng, self.poses)
        head = renderer.head(face)
        points, visible = head.labels(self.points)
        if self.offset is not None:
            points += offset_at(self.offset, face.yaw)
        placement = framing(head.points, self.size, rng.normal(0, 6), self.margin)
        image = self.backdrops.draw(self.size, rng)
        renderer.draw(face, head, placement, image)
        if rng.random() < self.occluders / 2 and self.model.standard:
            wear_glasses(image, transform_points(placement, head.points), rng)
        if rng.random() < self.occluders:
            occlude(image, transform_points(placement, head.points), rng)
        if self.camera:
            image = photograph(image, rng)
        return make_sample(image, transform_points(placement, points), visible=visible, synthetic=True)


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
    ) -> None:
        self.fitter = shape_fitter(model, scheme)
        self.model = self.fitter.model
        self.turns = Turns(self.model, yaw, pitch, max_yaw)
        self.lighting = check_share(lighting, "lighting") * (len(self.model.illuminations) > 1)
        self.expression = check_share(expression, "expression") * (len(self.model.expressions) > 1)
        self._find = FaceFinder()
        self.offset: np.ndarray | None = None

    def adapt(self, shapes: Sequence[np.ndarray]) -> "ReposeRecipe":
        """Favour the yaws that these (n, 2) shapes lack, and label turns as they do. Returns this recipe."""
        self.turns.adapt(self.fitter, shapes)
        self.offset = learn_offset(self.fitter, shapes)
        return self

    def turned_poses(self, shapes: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """(M, 2) the yaw and pitch that this recipe turns each shape to, without drawing a picture."""
        faces = filter(None, (self._find(self.fitter, points) for points in shapes))
        return np.reshape([face.shown_angles(self.turns.draw(face, rng)) for face in faces], (-1, 2))

    def __call__(self, sample: Sample, rng: np.random.Generator, others: np.ndarray | None = None) -> Sample:
        """``others`` are the (K, n, 2) points of the photo's other faces, which stay as they are."""
        image, points = sample["image"], sample["keypoints"]
        retouch, face = None, self._find(self.fitter, points, self.offset)
        if face is not None:
            edit = self.turns.draw(face, rng)
            if rng.random() < self.expression:
                edit = edit.then(draw_expression(face, rng))
            if rng.random() < self.lighting:
                edit = edit.then(draw_light(self.model, rng))
            retouch = clear_of(others, face, edit, image.shape)
        box, was_visible = sample.get("box"), sample.get("visible")
        if retouch is None:
            return make_sample(image, points, box, was_visible, sample.get("synthetic", False))
        moved, visible = retouch.landmarks
        if was_visible is not None:
            # What a hand hid stays hidden; what only the old pose hid may now show.
            visible = visible & (was_visible | retouch.face.self_occluded)
        box = None if box is None else carry_box(box, points, moved)
        return make_sample(retouch.image(image), moved, box, visible, synthetic=True)
