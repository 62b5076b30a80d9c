"""A trained landmark detector: predicting, saving and loading."""

from typing import Any, Literal, Self, overload

import numpy as np

from ..geometry.boxes import tight_box
from ..geometry.schemes import Scheme
from ..io.archive import read_archive, write_archive
from ..sample.images import as_array, as_rgb
from ..support.arguments import FilePath
from .confidence import Verifier
from .eyelids import Eyelids
from .features.crops import check_box
from .landmark_space import LandmarkSpace
from .regression.cascade import Cascade
from .search import Search

FORMAT_VERSION = 3
"""Version 1 has one range of yaw, no coarse stages and no verifier. Versions 1 and 2 have no eyelids."""

_VERIFIER_PREFIX = "verifier_"
_EYELIDS_PREFIX = "eyelids_"


class Detector:
    """A trained landmark detector: a fitted `SDM` or `CCR`, or the result of `load_detector`.

    Attributes
    ----------
    n_points : int
        The number of points that it finds on a face.
    scheme : Scheme or None
        The layout of the points, if it is known.
    yaw_edges : ndarray
        (ranges - 1,) float64: the absolute yaws, in degrees, that separate the ranges of yaw. Each range has
        its own regressors.
    weights_by_yaw : ndarray
        (stages, ranges, synthetic sources) float64: the weight that one face of each synthetic source had in
        training, where a real face had 1.
    weights : ndarray
        (stages, synthetic sources) float64: the weights of the frontal range alone.
    """

    scheme: Scheme | None
    yaw_edges: np.ndarray
    weights_by_yaw: np.ndarray
    _space: LandmarkSpace
    _cascade: Cascade
    _verifier: Verifier | None
    _eyelids: Eyelids | None

    @property
    def n_points(self) -> int:
        return len(self._fitted().start_shape)

    @property
    def weights(self) -> np.ndarray:
        return self.weights_by_yaw[:, 0]

    @property
    def has_confidence(self) -> bool:
        """Whether `predict` can return a confidence. Only a detector saved by version 0.1 cannot."""
        return self._verifier is not None

    @overload
    def predict(
        self, image: Any, box: Any = None, *, start: Any = None, return_confidence: Literal[False] = False
    ) -> np.ndarray: ...

    @overload
    def predict(
        self, image: Any, box: Any = None, *, start: Any = None, return_confidence: Literal[True]
    ) -> tuple[np.ndarray, Any]: ...

    def predict(
        self, image: Any, box: Any = None, *, start: Any = None, return_confidence: bool = False
    ) -> Any:
        """Find the points of a face, or of a batch of B faces.

        Parameters
        ----------
        image : image or sequence of images
            For a batch, either one image that holds all the faces, or a list or stack with one for each.
        box : array_like, optional
            (4,) or (B, 4) ``x_min, y_min, x_max, y_max``, the same kind of box as in training.
        start : array_like, optional
            (N, 2) or (B, N, 2) points to start from instead of a box, such as the previous video frame's.
        return_confidence : bool
            Whether to also return how likely the points are to be right.

        Returns
        -------
        points : ndarray
            (N, 2) or (B, N, 2) float32, in the image's pixels.
        confidence : float or ndarray
            From 0 to 1, and (B,) for a batch. It is returned only with ``return_confidence``.
        """
        places, is_single = self._check_places(box, start)
        if return_confidence and not self.has_confidence:
            raise ValueError("this detector was saved without a confidence: train it again")
        if is_single:
            found = self._find(_as_uint8(image), places)
            return found if return_confidence else found[0]
        shared_image = None if _is_batch(image, len(places)) else _as_uint8(image)
        if shared_image is None and len(image) != len(places):
            noun = "boxes" if start is None else "starts"
            raise ValueError(f"got {len(image)} images for {len(places)} {noun}")
        points = np.empty((len(places), self.n_points, 2), np.float32)
        confidences = np.empty(len(places))
        for row, place in enumerate(places):
            pixels = _as_uint8(image[row]) if shared_image is None else shared_image
            points[row], confidences[row] = self._find(pixels, place)
        return (points, confidences) if return_confidence else points

    def _check_places(self, box: Any, start: Any) -> tuple[np.ndarray, bool]:
        """Return the boxes or starts as an array, and whether they are for one face rather than a batch."""
        n_points = self.n_points
        if box is None and start is None:
            raise ValueError("give a box, or points to start from")
        places = np.asarray(box if start is None else start, float)
        single_shape = (4,) if start is None else (n_points, 2)
        if places.size and single_shape not in (places.shape, places.shape[1:]):
            if start is None:
                raise ValueError(
                    f"a box is x_min, y_min, x_max, y_max, so (4,) or (B, 4), not {places.shape}"
                )
            raise ValueError(f"start must be ({n_points}, 2) or (B, {n_points}, 2), not {places.shape}")
        return places, places.shape == single_shape

    def _find(self, image: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, float]:
        """Find one face's points and confidence, from a (4,) box or from (N, 2) points."""
        if place.ndim == 1:
            check_box(place, image.shape)
            return self._search.in_box(image, place)
        if not np.isfinite(place).all():
            raise ValueError("start must have every point, with no NaN")
        check_box(tight_box(place), image.shape)
        return self._search.from_points(image, place)

    def save(self, path: FilePath) -> None:
        """Save the detector for `load_detector`, as a versioned ``.npz`` with no pickle.

        Parameters
        ----------
        path : str or path
            The file to write.
        """
        arrays = self._fitted().to_arrays() | self._cascade.to_arrays()
        arrays |= {"weights": self.weights_by_yaw, "yaw_edges": self.yaw_edges}
        meta: dict[str, Any] = {"scheme": self.scheme and self.scheme.to_dict()}
        if self._verifier:
            meta["verifier_stage"] = self._verifier.stage
            scores = Cascade([self._verifier.regressors]).to_arrays()
            arrays |= {_VERIFIER_PREFIX + name: array for name, array in scores.items()}
        if self._eyelids:
            arrays |= {_EYELIDS_PREFIX + name: array for name, array in self._eyelids.to_arrays().items()}
        write_archive(path, "detector", FORMAT_VERSION, meta, arrays)

    def _set(
        self, space: LandmarkSpace, cascade: Cascade, verifier: Verifier | None, eyelids: Eyelids | None
    ) -> Self:
        self._space = space
        self._cascade = cascade
        self._verifier = verifier
        self._eyelids = eyelids
        self._search = Search(space, cascade, verifier, eyelids)
        return self

    def _fitted(self) -> LandmarkSpace:
        if not hasattr(self, "_space"):
            raise ValueError(f"this {type(self).__name__} has not been trained: call fit first")
        return self._space


def load_detector(path: FilePath) -> Detector:
    """Load a detector that `Detector.save` wrote.

    Parameters
    ----------
    path : str or path
        The ``.npz`` file.

    Returns
    -------
    Detector
        A detector that predicts as the saved one did.

    Raises
    ------
    ValueError
        If the file is damaged. The message names the file.

    Examples
    --------
    >>> ua.SDM(starts=200, stages=[(44, 12)]).fit(ua.LandmarkDataset("photos/")).save("sdm.npz")
    >>> ua.load_detector("sdm.npz").n_points
    68
    """
    return read_archive(path, "detector", FORMAT_VERSION, _from_archive)


def _from_archive(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Detector:
    space = LandmarkSpace.from_arrays(arrays)
    scheme = meta["scheme"] and Scheme.from_dict(meta["scheme"])
    if scheme is not None and scheme.n_points != len(space.start_shape):
        raise ValueError("its scheme has another number of points")
    n_ranges = len(space.edges) + 1
    cascade = Cascade.from_arrays(arrays, space.sizes, space.start_shape.size, n_ranges)
    verifier = None
    if "verifier_stage" in meta:
        stage = range(len(space.sizes))[meta["verifier_stage"]]  # Raises unless there is such a stage.
        scores = Cascade.from_arrays(
            _with_prefix(arrays, _VERIFIER_PREFIX), [space.sizes[stage]], 1, n_ranges
        )
        verifier = Verifier(stage, scores.stages[0])
    eyelid_arrays = _with_prefix(arrays, _EYELIDS_PREFIX)
    eyelids = Eyelids.from_arrays(eyelid_arrays, space.frame) if eyelid_arrays else None
    weights = arrays["weights"]
    detector = Detector()
    detector.scheme = scheme
    detector.yaw_edges = arrays.get("yaw_edges", np.empty(0))
    detector.weights_by_yaw = weights[:, None] if meta["version"] == 1 else weights
    if not 1 <= len(weights) <= len(cascade.stages) or (verifier and len(verifier.regressors) != n_ranges):
        raise ValueError("its weights or its verifier do not match its stages")
    return detector._set(space, cascade, verifier, eyelids)


def _with_prefix(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _as_uint8(image: Any) -> np.ndarray:
    """Convert to uint8 grey or RGB. Grey stays grey: converting it would take longer than the prediction."""
    image = as_array(image)
    return image if image.ndim == 2 and image.dtype == np.uint8 and image.size else as_rgb(image)


def _is_batch(images: Any, n_boxes: int) -> bool:
    if isinstance(images, list | tuple):
        return True
    shape: tuple[int, ...] = getattr(images, "shape", ())
    # (B, H, W) is a grey stack, unless it is a tensor's (C, H, W).
    grey_stack = isinstance(images, np.ndarray) and len(shape) == 3 and shape[0] == n_boxes and shape[2] > 4
    return len(shape) == 4 or grey_stack
