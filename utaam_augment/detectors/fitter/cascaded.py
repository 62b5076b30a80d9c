"""Fit a UT-AAM to a face by cascaded regression (paper, IV-D and Algorithm 1)."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...geometry.schemes import Scheme, SchemeLike, resolve_scheme
from ...geometry.similarity import invert, similarity_of, transform_points
from ...io.archive import read_archive, write_archive
from ...model.multilinear.point_map import point_map
from ...model.storage import write_model
from ...model.utaam import ModelLike, load_model, load_pretrained, resolve_model
from ...pose.annotation_bias import offsets_by_pose
from ...sample.images import as_rgb
from ...sample.sequences import Samples
from ...support.arguments import FilePath
from ..features.cropped_faces import crop_faces
from ..features.crops import SEARCH_SIZE, check_box, check_width, crop_face
from ..features.shape_indexed import CompactFeatures
from ..features.starts import BoxPrior, place_in_box
from ..regression.cascade import Cascade
from ..regression.training import ONE_REGION, Starts, exchange_errors, train_cascade
from .result import FitResult
from .shape import ParameterSpace, ShapeParameters, mixing_matrix, placements
from .texture import TextureEstimator

FORMAT_VERSION = 2
"""A file of version 1 may hold the name of a pretrained model instead of the model itself."""
STAGES = ((40, 24), (68, 36), (96, 52), (120, 68), (144, 68))
"""For each stage, the face's width in pixels and the maximum number of HOG descriptors."""
STARTS = 10_000
MIN_FACES = 5

_FIRST_PRETRAINED = 4235138770
"""The checksum by which a file of version 1 names the pretrained model, which it does not hold."""
_MODES = ("identity", "pose", "expression")
_MAX_STARTS_PER_FACE = 100
_RIDGE = 0.06
_OFFSET_PRIOR_FACES = 10
_UNLIKE_A_FACE = 0.2
"""If the model's best fits miss the labels by this RMS, in the model's unit, it cannot form those shapes."""


class CascadedFitter:
    """A fitter that finds a UT-AAM's shape parameters by cascaded regression on HOG, and then its texture.

    It needs no estimate of the pose, light or expression. A result's parameters are ``similarity``
    (2 x 3, from the model's frame to the image), ``yaw`` and ``pitch`` in degrees, and weights over the
    model : UTAAM, path or str, optional
        The face model. The default is the pretrained one.
    seed : int, optional
        The same seed and samples give the same fitter.
    scheme : Scheme, str or path, optional
        The layout of the samples' points. The default is the model's own.
    starts : int, optional
        How many starting shapes to train on. The default is 10,000, or 100 for each face if that is fewer.
    stages : sequence of (float, int)
        ``(face width in pixels, number of HOG descriptors)`` for each stage.
    ridge : float
        A factor on the regularisation, which already adapts to the number of faces.
    ranks : (int, int, int)
        The maximum numbers of identity, pose and expression coefficients to regress.
    progress : bool
        Whether to show progress bars on stderr.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> fitter = ua.CascadedFitter(starts=200, stages=[(44, 12)], progress=False).fit(real)
    >>> fitter.predict(real[0]["image"], real[0]["box"]).keypoints.shape
    (68, 2)
    """

    def __init__(
        self,
        model: ModelLike = None,
        seed: int | None = None,
        *,
        scheme: SchemeLike = None,
        starts: int | None = None,
        stages: Sequence[tuple[float, int]] = STAGES,
        ridge: float = 1.0,
        ranks: tuple[int, int, int] = (50, 10, 10),
        progress: bool = True,
    ) -> None:
        if (starts is not None and starts < 1) or not 0 < ridge < np.inf or len(ranks) != 3 or min(ranks) < 0:
            raise ValueError("starts and ridge must be positive, and ranks three numbers from 0")
        self.stages = [(check_width(width), int(count)) for width, count in stages]
        if not self.stages or min(count for _, count in self.stages) < 1:
            raise ValueError("there must be at least one stage, each with at least one descriptor")
        self.model = resolve_model(model)
        self.scheme = None if scheme is None else resolve_scheme(scheme)
        self._points = point_map(self.model, self.scheme)
        self._points.check_complete()
        self.seed = seed
        self.starts = starts
        self.ridge = ridge
        self.ranks = ranks
        self.progress = progress

    def fit(self, samples: Samples) -> Self:
        """Train the cascade on labelled faces.

        Parameters
        ----------
        samples : sequence of samples
            The faces. Their boxes should be like those that `predict` will get.

        Returns
        -------
        Self
            This fitter.
        """
        rng = np.random.default_rng(self.seed)
        faces = crop_faces(samples, progress=self.progress)
        if len(faces) < MIN_FACES:
            raise ValueError(f"training needs at least {MIN_FACES} labelled faces, and got {len(faces)}")
        self._points.check_count(faces.shapes.shape[1])
        # A model that has seen one side only has no parameters for a mirrored face.
        mirror = self._points.mirror if self.model.sees_both_sides else None
        shape = self.model.shape
        mixers = []
        for mode, rank in enumerate(self.ranks):
            unfolded = np.moveaxis(shape.core, mode, 0).reshape(shape.core.shape[mode], -1)
            mixers.append(mixing_matrix(shape.factors[mode] * np.linalg.norm(unfolded, axis=1), rank))
        own = ShapeParameters.of(self.model, mixers)

        count = max(self.starts or min(STARTS, _MAX_STARTS_PER_FACE * len(faces)), len(faces))
        crops, shapes = faces.views(np.arange(len(faces)), count, mirror, rng)
        distinct, which = np.unique(shapes, axis=0, return_inverse=True)
        labelled, goals = self._labelled_like(own, distinct)
        goals = goals[which.ravel()]
        space = ParameterSpace.learn(labelled, self.stages, crops, goals)
        boxed = np.isfinite(faces.boxes).all(axis=1)
        if boxed.mean() < 0.5:
            raise ValueError("most boxes are not around their points: a box is x_min, y_min, x_max, y_max")
        box_prior = BoxPrior.learn(space.mean_shape, faces.shapes[boxed], faces.boxes[boxed])

        starts = Starts(crops, labelled.place(space.mean_state, box_prior.draw(shapes, rng)), goals)
        ridge = self.ridge * _RIDGE / np.sqrt(len(faces))
        scatter = partial(exchange_errors, space, rng=rng, share=1.0)
        cascade = train_cascade(
            space, [starts], [ONE_REGION] * len(self.stages), lambda *_: ridge, None, self.progress, scatter
        )
        return self._set(mixers, own, space, box_prior.start_shape, cascade)

    def predict(self, image: Any, box: Any) -> FitResult:
        """Fit the model to one face.

        Parameters
        ----------
        image : image
            The image that holds the face.
        box : array_like
            (4,) ``x_min, y_min, x_max, y_max`` around the face, in pixels.

        Returns
        -------
        FitResult
            The points, the parameters and a reconstruction.
        """
        self._check_trained()
        image = as_rgb(image)
        box = np.asarray(box, np.float64)
        if box.shape != (4,):
            raise ValueError(f"a box is x_min, y_min, x_max, y_max, so of shape (4,), not {box.shape}")
        check_box(box, image.shape)
        labelled = self._space.parameters
        start = place_in_box(self._start_shape, box)
        crop, to_crop = crop_face(image, start, SEARCH_SIZE)
        first = labelled.place(self._space.mean_state, transform_points(to_crop, start)[None])
        states = self._cascade.run(self._space, [crop], first)

        to_image = invert(to_crop)
        steps = transform_points(to_image, labelled.points(np.concatenate(states))).astype(np.float32)
        state = states[-1]
        factor, shift = (complex(part[0, 0]) for part in placements(state))
        parameters = {"similarity": to_image @ np.vstack([similarity_of(factor, shift), [0, 0, 1]])}
        for mode, vector, mixer in zip(_MODES, labelled.vectors(state[:, 4:]), self._mixers, strict=True):
            parameters[f"shape_{mode}"] = vector[0] @ mixer
        lowest, highest = np.transpose([self.model.yaw_range, self.model.pitch_range])
        yaw, pitch = np.clip(parameters["shape_pose"] @ self.model.shape.views.angles, lowest, highest)
        points = transform_points(to_image, self._own.points(state)[0])
        parameters |= {"yaw": yaw, "pitch": pitch, **self._texture.estimate(image, points, yaw, pitch)}
        return FitResult(steps, parameters, partial(self._texture.draw, parameters, points, image.shape[:2]))

    def save(self, path: FilePath) -> None:
        """Save the fitter together with its model, as a versioned ``.npz`` with no pickle.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        self._check_trained()
        space = self._space
        arrays = {"core": space.parameters.core, "usual": space.mean_state, "start_shape": self._start_shape}
        arrays |= {f"{mode}_mixer": mixer for mode, mixer in zip(_MODES, self._mixers, strict=True)}
        for index, stage in enumerate(space.stages):
            arrays |= stage.to_arrays(index)
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.npz")
            write_model(self.model, file)
            arrays["model"] = np.fromfile(file, np.uint8)
        meta = {"stages": self.stages, "scheme": self.scheme and self.scheme.to_dict()}
        write_archive(path, "fitter", FORMAT_VERSION, meta, arrays | self._cascade.to_arrays())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Load a fitter that `save` wrote.

        Parameters
        ----------
        path : str or path
            The ``.npz`` file. If it is damaged, a ValueError names it.

        Returns
        -------
        Self
            A fitter that predicts as the saved one did.
        """
        return read_archive(path, "fitter", FORMAT_VERSION, cls._from_archive)

    @classmethod
    def _from_archive(cls, meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        if "model" in arrays:
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, "model.npz")
                arrays["model"].tofile(file)
                model = load_model(file)
        else:
            model = load_pretrained(meta["pretrained"])
            if meta["checksum"] != _FIRST_PRETRAINED:
                raise ValueError("it was trained on another version of its model; train it again")
            # The pretrained model has since gained poses and an expression, which come after the old ones.
            for mode, factor in zip(_MODES, model.shape.factors, strict=False):
                mixer = arrays[f"{mode}_mixer"]
                arrays[f"{mode}_mixer"] = np.pad(mixer, ((0, 0), (0, len(factor) - mixer.shape[1])))
        fitter = cls(model, scheme=meta["scheme"] and Scheme.from_dict(meta["scheme"]), stages=meta["stages"])
        mixers = [arrays[f"{mode}_mixer"] for mode in _MODES]
        n_points = fitter._points.n_points
        core, mean, start_shape = (arrays[key].astype(np.float32) for key in ("core", "usual", "start_shape"))
        own = ShapeParameters.of(model, mixers)
        expected = (*own.core.shape[:3], 2 * n_points), (own.size,), (n_points, 2)
        if (core.shape, mean.shape, start_shape.shape) != expected or not np.ptp(start_shape) > 0.01:
            raise ValueError("its parameters do not match its model")
        widths = [width for width, _ in fitter.stages]
        stages = [CompactFeatures.load(arrays, index, width, n_points) for index, width in enumerate(widths)]
        space = ParameterSpace(ShapeParameters(core), mean, stages)
        cascade = Cascade.from_arrays(arrays, [stage.size for stage in stages], own.size)
        return fitter._set(mixers, own, space, start_shape, cascade)

    def _labelled_like(self, own: ShapeParameters, shapes: np.ndarray) -> tuple[ShapeParameters, np.ndarray]:
        """Adapt the model's ``own`` shapes to the samples' scheme and labelling convention.

        What the model misses on average at each pose, such as a jaw drawn higher, is added to its mean.
        Returns the adapted parameters, and the state of each of the (B, N, 2) ``shapes`` in them.
        """
        core = self._points.weights.astype(np.float32) @ own.core.reshape(*own.core.shape[:3], -1, 2)
        labelled = ShapeParameters(core.reshape(*core.shape[:3], -1))
        states = labelled.fit(shapes)
        misses = labelled.misses(states, shapes)
        _, poses, _ = labelled.vectors(states[:, 4:])
        rms_misses = np.sqrt(np.square(misses).sum(axis=2).mean(axis=1))
        if not np.median(rms_misses) < _UNLIKE_A_FACE:
            raise ValueError("the model cannot form these shapes: are their points in its order? See scheme=")
        offsets = offsets_by_pose(poses, misses, _OFFSET_PRIOR_FACES * np.eye(poses.shape[1]))
        labelled.core[0, :, 0] += offsets.reshape(len(offsets), -1)
        return labelled, labelled.fit(shapes)

    def _set(
        self,
        mixers: list[np.ndarray],
        own: ShapeParameters,
        space: ParameterSpace,
        start_shape: np.ndarray,
        cascade: Cascade,
    ) -> Self:
        self._texture = TextureEstimator(self.model)
        self._mixers = mixers
        self._own = own
        self._space = space
        self._start_shape = start_shape
        self._cascade = cascade
        return self

    def _check_trained(self) -> None:
        if not hasattr(self, "_cascade"):
            raise ValueError("this CascadedFitter has not been trained: call fit first")
