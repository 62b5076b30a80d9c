"""The default ways to make a synthetic sample, for the Datasets and the commands. They need no torch."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..geometry.similarity import transform_points
from ..model.multilinear.weights import MAX_YAW
from ..model.render.renderer import placed_in_square
from ..model.render.scene import Backdrops, Backgrounds, photograph
from ..model.utaam import ModelLike, resolve_model
from ..pose.annotation_bias import learn_offset
from ..pose.fit import shape_fitter
from ..sample.keys import EXPRESSION, LIGHT, OCCLUSION, POSE, Keys
from ..sample.sample import Sample, make_sample
from ..support.arguments import Range, check_margin, check_size
from .change import FaceChange
from .editor import Editor
from .occluders.covering import cover, prepared
from .occluders.kinds import Occluders, kind_shares
from .random_edits import EXPRESSION_SHARE, LIGHTING_SHARE, Turns
from .retouch import clear_of
from .virtual import People

_ROLL_SPREAD = 6
"""The standard deviation of a virtual face's roll, in degrees."""


class VirtualRecipe:
    """Makes a sample of a new person in a scene when called. See `VirtualFaceDataset` for the arguments."""

    def __init__(
        self,
        model: ModelLike = None,
        size: int = 256,
        scheme: SchemeLike = None,
        yaw: float | Range | None = None,
        pitch: float | Range | None = None,
        backgrounds: Backgrounds = None,
        occluders: Occluders = 0.0,
        margin: float = MARGIN,
        camera: bool = True,
        labelled_like: Sequence[np.ndarray] = (),
        max_yaw: float = MAX_YAW,
        min_yaw: float = 0.0,
    ) -> None:
        self.model = resolve_model(model)
        self.size = check_size(size)
        self.margin = check_margin(margin)
        self.camera = camera
        offset = learn_offset(shape_fitter(model, scheme), labelled_like) if len(labelled_like) else None
        self.people = People(self.model, scheme, yaw, pitch, max_yaw, min_yaw, offset)
        self._editor = Editor(self.model, scheme)
        # A rare face that cannot be fitted again stays uncovered, and is no fault of the user's.
        self._editor.warns = False
        self._occluders = prepared(kind_shares(self.model, occluders))
        self.backdrops = Backdrops(backgrounds)

    def __call__(self, rng: np.random.Generator) -> Sample:
        person = self.people.draw(rng)
        roll = rng.normal(0, _ROLL_SPREAD)
        all_points = np.vstack([person.head.points, person.points])
        placement = placed_in_square(all_points, self.size, roll, self.margin)
        image = self.backdrops.draw(self.size, rng)
        self.model.renderer.draw(person.weights, person.head, placement, image)
        points = transform_points(placement, person.labels)
        visible = person.visible
        if occlusion := cover(None, self._occluders, self._editor, points, image.shape, rng):
            image = occlusion.image(image)
            visible = occlusion.visible_given(visible)
        if self.camera:
            image = photograph(image, rng, self.size / (1 + 2 * self.margin))
        return make_sample(image, points, visible=visible, virtual=True)


class ReposeRecipe:
    """Turns a sample's face to a random new pose when called. See `ReposedDataset` for the arguments."""

    def __init__(
        self,
        model: ModelLike = None,
        scheme: SchemeLike = None,
        yaw: float | Range | None = None,
        pitch: float | Range | None = None,
        max_yaw: float = MAX_YAW,
        lighting: float = LIGHTING_SHARE,
        expression: float = EXPRESSION_SHARE,
        labelled_like: Sequence[np.ndarray] = (),
        min_yaw: float = 0.0,
        expressions: Mapping[str, float] | None = None,
        held: Collection[str] = (),
        occluders: Occluders = 0.0,
    ) -> None:
        wanted = {POSE: True, LIGHT: lighting, EXPRESSION: expression, OCCLUSION: occluders}
        self.barred = {aspect for aspect in held if wanted.get(aspect)}
        """The changes that were asked for, but that would make one of the user's keys false."""
        if POSE in held:
            yaw = pitch = min_yaw = 0
        lighting = 0 if LIGHT in held else lighting
        expression = 0 if EXPRESSION in held else expression
        self.editor = Editor(model, scheme)
        self._occluders = prepared(kind_shares(self.editor.model, 0 if OCCLUSION in held else occluders))
        self.turns = Turns(self.editor.model, yaw, pitch, max_yaw, lighting, expression, min_yaw, expressions)
        if len(labelled_like):
            self.editor.offset = learn_offset(self.editor.fitter, labelled_like)

    def turned_poses(self, shapes: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """Draw a turn for each shape and return the (M, 2) new yaws and pitches, without rendering."""
        faces = filter(None, map(self.editor.face, shapes))
        return np.reshape([face.shown_angles(self.turns.draw(face, rng)) for face in faces], (-1, 2))

    def change(
        self, sample: Sample, rng: np.random.Generator, others: np.ndarray | None = None
    ) -> FaceChange | None:
        """Draw a change for the sample's face, or return None if it cannot be turned.

        ``others`` are the (K, n, 2) points of the photo's other faces, which stay as they are.
        """
        face = self.editor.face(sample["keypoints"])
        if face is None:
            return None
        shape = sample["image"].shape
        turn = clear_of(others, self.editor, face, self.turns.draw(face, rng), shape)
        return cover(turn, self._occluders, self.editor, face.points, shape, rng, others)

    def __call__(self, sample: Sample, rng: np.random.Generator, keys: Keys | None = None) -> Sample:
        """Return the sample with its face turned. ``keys`` describes the user's own labels in it."""
        change = self.change(sample, rng)
        return sample if change is None else change.sample(sample, keys)
