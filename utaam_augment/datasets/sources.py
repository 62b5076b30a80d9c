"""Real, virtual and re-posed faces."""

import warnings
from collections.abc import Mapping

import numpy as np

from ..edit.fitted_face import self_occluded
from ..edit.random_edits import EXPRESSION_SHARE, LIGHTING_SHARE
from ..edit.recipes import ReposeRecipe, VirtualRecipe
from ..edit.virtual import OCCLUDERS
from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..io.annotations import read_annotations
from ..io.columns import ColumnsLike
from ..io.photos import Photos
from ..model.multilinear.weights import MAX_YAW
from ..model.render.scene import Backgrounds
from ..model.utaam import ModelLike
from ..pose.crossed_sides import uncross_faces
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import shape_fitter
from ..sample.keys import GEOMETRY, PER_POINT, PLACE, Describes
from ..sample.sample import Sample, make_sample
from ..sample.sequences import Samples
from ..support.arguments import FilePath, Range
from .base import FaceDataset, has_pose, survey_of
from .draws import Draw
from .user_transform.caller import Transform


class LandmarkDataset(FaceDataset):
    """The labelled faces of a folder (images beside ``.pts``, recursive) or of an annotation file.

    Parameters
    ----------
    size : if given, each item is a square crop of this side around the face.
    transform : called as ``transform(image=..., keypoints=...)``, after the crop.
    seed : makes a run repeatable, together with torch's own seed. Outside a loader, an item is then the same
        each time.
    margin : the crop's room on each side of the points, as a share of their extent.
    scheme : by default the built-in one that the faces fit, or else the one that `infer_scheme` finds.
    pose : whether each item also has a ``pose``: its (3,) yaw, pitch and roll after the transform.
    images : the folder of the images, if they are not near their labels.
    columns : the fields of a list or table, such as ``"image left right top bottom xy:5 first=1"``.

    Examples
    --------
    >>> ua.LandmarkDataset("photos/", size=96)[0]["image"].shape
    (96, 96, 3)
    """

    def __init__(
        self,
        path: FilePath,
        size: int | None = None,
        transform: Transform | None = None,
        seed: int | None = None,
        *,
        margin: float = MARGIN,
        pose: bool = False,
        scheme: SchemeLike = None,
        images: FilePath | None = None,
        columns: ColumnsLike = None,
    ) -> None:
        self.annotations = read_annotations(path, images, columns)
        super().__init__(len(self.annotations.faces), size, margin, transform, seed, pose)
        self.scheme = settle_scheme(Photos(self.annotations.faces), None, scheme, required=pose)
        uncross_faces(self.annotations, self.fitter())
        self.faces = self.annotations.faces
        if report := self.annotations.report():
            warnings.warn(f"{path}: {report}", stacklevel=2)

    def keypoints(self, index: int) -> np.ndarray:
        """A face's points in its photo, without reading the photo."""
        return self.faces[index].keypoints.copy()

    def make(self, index: int, draw: Draw) -> Sample:
        face = self.faces[index]
        visible = face.visible
        # A synthetic face's file already says exactly what is hidden.
        if self.scheme is not None and not (face.synthetic and visible is not None):
            shown = ~self_occluded(shape_fitter(None, self.scheme), face.keypoints)
            visible = shown if visible is None else visible & shown
        return make_sample(face.read_photo(), face.keypoints, face.box, visible, face.synthetic)


class VirtualFaceDataset(FaceDataset):
    """Virtual people in random poses, expressions, lights and scenes, made on the fly.

    Parameters
    ----------
    yaw, pitch : ranges of the pose in degrees; by default all that the model reaches.
    min_yaw, max_yaw : narrow the default range of yaw, on both sides.
    backgrounds : a folder of images, or a sequence of paths or images; by default made-up scenes.
    occluders : the share of faces that are partly covered; half as many wear glasses.
    camera : whether to vary exposure, colour, blur and noise.
    labelled_like : real samples. The points then follow their scheme and annotation bias.
    model : a model, a path or a pretrained name.
    scheme : the scheme to label in; by default the model's own.
    size, transform, seed, margin, pose : as in `LandmarkDataset`.

    Examples
    --------
    >>> ua.VirtualFaceDataset(length=100, size=96, seed=0)[7]["virtual"]
    True
    """

    def __init__(
        self,
        length: int = 46_800,
        size: int = 256,
        transform: Transform | None = None,
        seed: int | None = None,
        *,
        margin: float = MARGIN,
        pose: bool = False,
        yaw: float | Range | None = None,
        pitch: float | Range | None = None,
        min_yaw: float = 0.0,
        max_yaw: float = MAX_YAW,
        backgrounds: Backgrounds = None,
        occluders: float = OCCLUDERS,
        camera: bool = True,
        labelled_like: Samples | None = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
    ) -> None:
        if length < 0:
            raise ValueError(f"length must be zero or more, not {length}")
        super().__init__(length, size, margin, transform, seed, pose)
        self.model, shapes = model, []
        if labelled_like is not None:
            survey = survey_of(labelled_like)
            scheme, shapes = settle_scheme(survey, model, scheme), survey.shapes
        scene = backgrounds, occluders, margin, camera
        self.recipe = VirtualRecipe(model, size, scheme, yaw, pitch, *scene, shapes, max_yaw, min_yaw)
        self.scheme = self.recipe.people.points.scheme
        self.recipe.model.renderer.appearance.prepare()

    def make(self, index: int, draw: Draw) -> Sample:
        return self.recipe(draw.rng)

    def cropped(self, sample: Sample, size: int) -> Sample:
        return sample


class ReposedDataset(FaceDataset):
    """Each face of ``dataset`` in ``copies`` new poses, some with a new light or expression.

    Parameters
    ----------
    dataset : any sequence of samples or of ``(image, keypoints)`` pairs.
    yaw, pitch, max_yaw : as in `RandomHeadPose`.
    min_yaw : if given, every head turns to a yaw between this and ``max_yaw``.
    lighting, expression : the shares of items that also get these changed.
    expressions : for the items that get a new expression, the chance of each, as in `RandomExpression`.
    describes : as in `FaceMix`. Only those changes are made that keep the samples' own keys true.
    model : a model, a path or a pretrained name.
    scheme : by default as in `LandmarkDataset`. It is an error if most of the faces do not fit it.
    size, transform, seed, margin, pose : as in `LandmarkDataset`.

    Examples
    --------
    >>> ua.ReposedDataset(ua.LandmarkDataset("photos/"), copies=2)[0]["synthetic"]
    True
    """

    def __init__(
        self,
        dataset: Samples,
        copies: int = 4,
        size: int | None = None,
        transform: Transform | None = None,
        seed: int | None = None,
        *,
        margin: float = MARGIN,
        pose: bool = False,
        yaw: float | Range | None = None,
        pitch: float | Range | None = None,
        min_yaw: float = 0.0,
        max_yaw: float = MAX_YAW,
        lighting: float = LIGHTING_SHARE,
        expression: float = EXPRESSION_SHARE,
        expressions: Mapping[str, float] | None = None,
        describes: Describes = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
    ) -> None:
        if copies < 1:
            raise ValueError(f"copies must be 1 or more, not {copies}")
        super().__init__(len(dataset) * copies, size, margin, transform, seed, pose or has_pose(dataset))
        self.dataset, self.copies, self.model = dataset, copies, model
        self.repeats_faces = copies > 1
        survey = survey_of(dataset, describes)
        self.take_keys(survey.keys, PLACE, GEOMETRY, PER_POINT)
        self.scheme = settle_scheme(survey, model, scheme)
        self.take_sides(survey)
        changes = yaw, pitch, max_yaw, lighting, expression
        self.recipe = ReposeRecipe(
            model, self.scheme, *changes, survey.shapes, min_yaw, expressions, survey.keys.held
        )
        for note in survey.keys.notes(self.recipe.barred):
            warnings.warn(note, stacklevel=2)
        self.recipe.editor.prepare(max_yaw)

    def wrapped(self) -> list[Samples]:
        return [self.dataset]

    def source_indices(self, index: int) -> list[int]:
        """The index in ``dataset`` of the face behind an item."""
        return [index % len(self.dataset)]

    def make(self, index: int, draw: Draw) -> Sample:
        return self.recipe(self.fetch(self.dataset, index % len(self.dataset)), draw.rng, keys=self._keys)
