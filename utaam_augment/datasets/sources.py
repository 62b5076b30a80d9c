"""Datasets of real, virtual and re-posed faces."""

import warnings
from collections.abc import Mapping

import numpy as np

from ..edit.fitted_face import self_occluded
from ..edit.occluders.kinds import VIRTUAL_SHARE, Occluders
from ..edit.random_edits import EXPRESSION_SHARE, LIGHTING_SHARE
from ..edit.recipes import ReposeRecipe, VirtualRecipe
from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..io.annotations import read_annotations
from ..io.columns import ColumnsLike
from ..io.photos import Photos, read_sample
from ..model.multilinear.weights import MAX_YAW
from ..model.render.scene import Backgrounds
from ..model.utaam import ModelLike
from ..pose.crossed_sides import uncross_faces
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import shape_fitter
from ..sample.keys import GEOMETRY, PER_POINT, PLACE, Describes
from ..sample.resolution import current_need, shrunk
from ..sample.sample import Sample
from ..sample.sequences import Samples
from ..support.arguments import FilePath, Range
from ..support.shared import Shared
from .base import FaceDataset, has_pose, survey_of
from .draws import Draw
from .user_transform.caller import Transform

_HEADROOM = 1.2
"""A large face is turned at this many times the size of its crop, which then resamples it once more."""
_WORTH_SHRINKING = 1.3
_TURN_ROOM = 0.3
"""A turn moves the crop, and brings pixels into it from outside, by up to this many face sizes."""


class LandmarkDataset(FaceDataset):
    """The labelled faces in a folder or an annotation file.

    Parameters
    ----------
    path : path
        An annotation file, or a folder that is searched recursively for images with ``.pts`` files.
    size : int, optional
        If given, each item is a square crop around the face, with a side of this many pixels.
    transform : callable, optional
        Called as ``transform(image=..., keypoints=...)``, after the crop.
    seed : int, optional
        Makes a run repeatable, together with torch's own seed. An item that is read outside a loader is
        then the same each time.
    margin : float
        The room that the crop leaves on each side of the points, as a share of their extent.
    pose : bool
        Whether each item also has a ``pose``: its (3,) yaw, pitch and roll after the transform.
    scheme : Scheme, str or int, optional
        By default, the built-in scheme that the faces fit, or else the one that `infer_scheme` finds.
    images : path, optional
        The folder of the images, if they are not near their labels.
    columns : str, optional
        The fields of a list or table, such as ``"image left right top bottom xy:5 first=1"``.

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
        self.crossed = frozenset(uncross_faces(self.annotations, self.fitter()))
        self.faces = self.annotations.faces
        self._fitted = Shared(np.zeros((len(self.faces), len(self.faces[0].keypoints) + 1), bool))
        if report := self.annotations.report():
            warnings.warn(f"{path}: {report}", stacklevel=2)

    def keypoints(self, index: int) -> np.ndarray:
        """Return a face's (N, 2) points in its photo's pixels, without reading the photo."""
        return self.faces[index].keypoints.copy()

    def make(self, index: int, draw: Draw) -> Sample:
        face = self.faces[index]
        visible = face.visible
        # A synthetic face's file already says exactly what is hidden.
        if self.scheme is not None and not (face.synthetic and visible is not None):
            shown = self._shown(index)
            visible = shown if visible is None else visible & shown
        return read_sample(face, visible)

    def _shown(self, index: int) -> np.ndarray:
        """Find the points that a face's pose does not hide. The fit is done once, for all workers."""
        row = self._fitted.values[index]
        if not row[-1]:
            row[:-1] = ~self_occluded(shape_fitter(None, self.scheme), self.faces[index].keypoints)
            row[-1] = True
        return row[:-1]


class VirtualFaceDataset(FaceDataset):
    """Virtual people in random poses, expressions, lights and scenes, made on the fly.

    ``size``, ``transform``, ``seed``, ``margin`` and ``pose`` are as in `LandmarkDataset`.

    Parameters
    ----------
    length : int
        The number of items.
    yaw, pitch : float or (float, float), optional
        The ranges of the pose, in degrees. By default, every pose that the model reaches, though seldom
        a pitch of over 25 degrees.
    min_yaw : float
        The least yaw of the default range, to the left and to the right alike.
    max_yaw : float
        The greatest yaw of the default range.
    backgrounds : path or sequence, optional
        A folder of images, or a sequence of paths or images. By default, scenes are generated.
    occluders : float or mapping of str to float
        The share of faces that are partly covered, 0.3 by default, or that share for each kind of occluder.
    camera : bool
        Whether to vary exposure, colour, blur and noise.
    labelled_like : sequence, optional
        Real samples. The virtual points then follow their scheme and annotation bias.
    model : UTAAM, path or str, optional
        The face model, its file, or the name of a pretrained one.
    scheme : Scheme, str or int, optional
        The scheme to label the faces in. By default, the model's own.

    Examples
    --------
    >>> ua.VirtualFaceDataset(length=100, size=96, seed=0)[7]["virtual"]
    True
    """

    make_crops = True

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
        occluders: Occluders = VIRTUAL_SHARE,
        camera: bool = True,
        labelled_like: Samples | None = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
    ) -> None:
        if length < 0:
            raise ValueError(f"length must be zero or more, not {length}")
        super().__init__(length, size, margin, transform, seed, pose)
        self.model = model
        shapes = []
        if labelled_like is not None:
            survey = survey_of(labelled_like)
            scheme = settle_scheme(survey, model, scheme)
            shapes = survey.shapes
        self.recipe = VirtualRecipe(
            model, size, scheme, yaw, pitch, backgrounds, occluders, margin, camera, shapes, max_yaw, min_yaw
        )
        self.scheme = self.recipe.people.points.scheme
        self.recipe.model.renderer.appearance.prepare()

    def make(self, index: int, draw: Draw) -> Sample:
        return self.recipe(draw.rng)


class ReposedDataset(FaceDataset):
    """The faces of another dataset in new poses, some also with a new light or expression.

    ``size``, ``transform``, ``seed``, ``margin`` and ``pose`` are as in `LandmarkDataset`. ``yaw``, ``pitch``
    and ``max_yaw`` are as in `RandomHeadPose`.

    Parameters
    ----------
    dataset : sequence
        Samples or ``(image, keypoints)`` pairs.
    copies : int
        The number of items made from each face.
    min_yaw : float
        If above 0, every head turns to a yaw between this and ``max_yaw``, in degrees.
    lighting : float
        The share of items that also get a new light.
    expression : float
        The share of items that also get a new expression.
    expressions : mapping of str to float, optional
        The chance of each expression among the items that get a new one, as in `RandomExpression`.
    occluders : float or mapping of str to float
        The share of the items that are partly covered, or that share for each kind, as in `FaceMix`.
    describes : mapping of str to str, optional
        As in `FaceMix`. A change that would make one of the samples' own keys false is not made.
    model : UTAAM, path or str, optional
        The face model, its file, or the name of a pretrained one.
    scheme : Scheme, str or int, optional
        The default is as in `LandmarkDataset`. It is an error if most of the faces do not fit the scheme.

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
        occluders: Occluders = 0.0,
        describes: Describes = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
    ) -> None:
        if copies < 1:
            raise ValueError(f"copies must be 1 or more, not {copies}")
        super().__init__(len(dataset) * copies, size, margin, transform, seed, pose or has_pose(dataset))
        self.dataset = dataset
        self.copies = copies
        self.model = model
        self.repeats_faces = copies > 1
        survey = survey_of(dataset, describes)
        self.take_keys(survey.keys, PLACE, GEOMETRY, PER_POINT)
        self.scheme = settle_scheme(survey, model, scheme)
        self.take_sides(survey)
        self.recipe = ReposeRecipe(
            model,
            self.scheme,
            yaw,
            pitch,
            max_yaw,
            lighting,
            expression,
            labelled_like=survey.shapes,
            min_yaw=min_yaw,
            expressions=expressions,
            held=survey.keys.held,
            occluders=occluders,
        )
        for note in survey.keys.notes(self.recipe.barred):
            warnings.warn(note, stacklevel=2)
        self.recipe.editor.prepare(max_yaw)

    def wrapped(self) -> list[Samples]:
        return [self.dataset]

    def source_indices(self, index: int) -> list[int]:
        """Return the index in ``dataset`` of the face that an item is made from, as a list of one."""
        return [index % len(self.dataset)]

    def make(self, index: int, draw: Draw) -> Sample:
        sample = self.fetch(self.dataset, index % len(self.dataset))
        need = current_need()
        factor = need.spare(sample["keypoints"]) / _HEADROOM
        if factor > _WORTH_SHRINKING:
            small = shrunk(sample, factor, need.margin + _TURN_ROOM)
            sample = self._keys.following(sample, small)
        return self.recipe(sample, draw.rng, keys=self._keys)
