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

_VERIFIER, _EYELIDS = "verifier_", "eyelids_"


class Detector:
    """What ``SDM`` and ``CCR`` become once fitted, and what ``load_detector`` returns.

    Attributes
    ----------
    n_points : int
    scheme : Scheme or None
        The layout of the points, where it is known.
    yaw_edges : (ranges - 1,) float64
        The yaws, either way, at which one range's regressors hand over to the next's.
    weights_by_yaw : (stages, ranges, synthetic sources) float64
        What one face of each synthetic source counted for, against 1 for a real face.
    weights : (stages, synthetic sources) float64
        The same for the frontal range alone.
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
        """False only for a detector that was saved by version 0.1."""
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
        image : one image. For a batch, one that holds all the faces, or a list or stack with one for each.
        box : (4,) or (B, 4) ``x_min, y_min, x_max, y_max``, of the same kind as in training.
        start : (N, 2) or (B, N, 2) points to go on from in place of a box, such as a video's last ones.
        return_confidence : whether to add how likely the points are to be right, from 0 to 1.

        Returns
        -------
        (N, 2) float32 points, or (B, N, 2); with ``return_confidence`` also a float, or (B,) of them.
        """
        shape, given = self._places(box, start)
        if return_confidence and not self.has_confidence:
            raise ValueError("this detector was saved without a confidence: train it again")
        if given.shape == shape:
            found = self._find(_as_uint8(image), given)
            return found if return_confidence else found[0]
        shared = None if _is_batch(image, len(given)) else _as_uint8(image)
        if shared is None and len(image) != len(given):
            raise ValueError(
                f"got {len(image)} images for {len(given)} {'boxes' if start is None else 'starts'}"
            )
        points, confidences = np.empty((len(given), self.n_points, 2), np.float32), np.empty(len(given))
        for row, one in enumerate(given):
            points[row], confidences[row] = self._find(
                _as_uint8(image[row]) if shared is None else shared, one
            )
        return (points, confidences) if return_confidence else points

    def _places(self, box: Any, start: Any) -> tuple[tuple[int, ...], np.ndarray]:
        """The shape of one face's box or start, and those that were given."""
        n_points = self.n_points
        if box is None and start is None:
            raise ValueError("give a box, or points to start from")
        shape, given = (
            ((4,), np.asarray(box, float)) if start is None else ((n_points, 2), np.asarray(start, float))
        )
        if given.size and shape not in (given.shape, given.shape[1:]):
            if start is None:
                raise ValueError(f"a box is x_min, y_min, x_max, y_max, so (4,) or (B, 4), not {given.shape}")
            raise ValueError(f"start must be ({n_points}, 2) or (B, {n_points}, 2), not {given.shape}")
        return shape, given

    def _find(self, image: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, float]:
        if place.ndim == 1:
            check_box(place, image.shape)
            return self._search.in_box(image, place)
        if not np.isfinite(place).all():
            raise ValueError("start must have every point, with no NaN")
        check_box(tight_box(place), image.shape)
        return self._search.from_points(image, place)

    def save(self, path: FilePath) -> None:
        """Write a versioned ``.npz`` with no pickle, for ``load_detector``."""
        arrays = self._fitted().to_arrays() | self._cascade.to_arrays()
        arrays |= {"weights": self.weights_by_yaw, "yaw_edges": self.yaw_edges}
        meta: dict[str, Any] = {"scheme": self.scheme and self.scheme.to_dict()}
        if self._verifier:
            meta["verifier_stage"] = self._verifier.stage
            scores = Cascade([self._verifier.regressors]).to_arrays()
            arrays |= {_VERIFIER + name: array for name, array in scores.items()}
        if self._eyelids:
            arrays |= {_EYELIDS + name: array for name, array in self._eyelids.to_arrays().items()}
        write_archive(path, "detector", FORMAT_VERSION, meta, arrays)

    def _set(
        self, space: LandmarkSpace, cascade: Cascade, verifier: Verifier | None, eyelids: Eyelids | None
    ) -> Self:
        self._space, self._cascade, self._verifier, self._eyelids = space, cascade, verifier, eyelids
        self._search = Search(space, cascade, verifier, eyelids)
        return self

    def _fitted(self) -> LandmarkSpace:
        if not hasattr(self, "_space"):
            raise ValueError(f"this {type(self).__name__} has not been trained: call fit first")
        return self._space


def load_detector(path: FilePath) -> Detector:
    """Read what ``save`` wrote. A damaged file raises a ValueError that names it.

    Returns
    -------
    A `Detector`, which predicts as the saved one did.

    Examples
    --------
    >>> ua.SDM(starts=200, stages=[(44, 12)]).fit(ua.LandmarkDataset("photos/")).save("sdm.npz")
    >>> ua.load_detector("sdm.npz").n_points
    68
    """
    return read_archive(path, "detector", FORMAT_VERSION, _from_archive)


def _from_archive(meta: dict[str, Any], arrays: dict[str, np.ndarray]) -> Detector:
    space, scheme = LandmarkSpace.from_arrays(arrays), meta["scheme"] and Scheme.from_dict(meta["scheme"])
    if scheme is not None and scheme.n_points != len(space.start_shape):
        raise ValueError("its scheme has another number of points")
    n_ranges, verifier = len(space.edges) + 1, None
    cascade = Cascade.from_arrays(arrays, space.sizes, space.start_shape.size, n_ranges)
    if "verifier_stage" in meta:
        stage = range(len(space.sizes))[meta["verifier_stage"]]
        own = _with_prefix(arrays, _VERIFIER)
        verifier = Verifier(stage, Cascade.from_arrays(own, [space.sizes[stage]], 1, n_ranges).stages[0])
    own = _with_prefix(arrays, _EYELIDS)
    eyelids = Eyelids.from_arrays(own, space.frame) if own else None
    detector, weights = Detector(), arrays["weights"]
    detector.scheme, detector.yaw_edges = scheme, arrays.get("yaw_edges", np.empty(0))
    detector.weights_by_yaw = weights[:, None] if meta["version"] == 1 else weights
    if not 1 <= len(weights) <= len(cascade.stages) or (verifier and len(verifier.regressors) != n_ranges):
        raise ValueError("its weights or its verifier do not match its stages")
    return detector._set(space, cascade, verifier, eyelids)


def _with_prefix(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _as_uint8(image: Any) -> np.ndarray:
    """Grey or RGB. A grey photo stays grey, since tripling it would cost more than the face does."""
    image = as_array(image)
    return image if image.ndim == 2 and image.dtype == np.uint8 and image.size else as_rgb(image)


def _is_batch(images: Any, n_boxes: int) -> bool:
    if isinstance(images, list | tuple):
        return True
    shape: tuple[int, ...] = getattr(images, "shape", ())
    # (B, H, W) is a grey stack, unless it is a tensor's (C, H, W).
    grey_stack = isinstance(images, np.ndarray) and len(shape) == 3 and shape[0] == n_boxes and shape[2] > 4
    return len(shape) == 4 or grey_stack
