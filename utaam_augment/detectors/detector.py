"""A trained landmark detector: predicting, saving and loading."""

from typing import Any, Self

import numpy as np

from ..arguments import FilePath
from ..features.crops import FACE_SIZE, SEARCH_SIZE, check_box, crop_at
from ..geometry.boxes import box_centre, box_size, face_size, tight_box
from ..geometry.schemes import Scheme
from ..io.archive import read_archive, write_archive
from ..regression.cascade import Cascade
from ..sample import as_array, as_rgb
from .space import LandmarkSpace

FORMAT_VERSION = 1


class Detector:
    """What ``SDM`` and ``CCR`` become once fitted, and what ``load_detector`` returns.

    Attributes
    ----------
    n_points : int
    scheme : Scheme or None
        The layout of the points, where it is known.
    weights : (stages, synthetic sources) float64
        What one face of each synthetic source counted for at each stage, against 1 for a real face.
    """

    scheme: Scheme | None
    weights: np.ndarray
    _space: LandmarkSpace
    _cascade: Cascade

    @property
    def n_points(self) -> int:
        return len(self._fitted().start_shape)

    def predict(self, image: Any, box: Any) -> np.ndarray:
        """Find the points of the face in ``box``, which is ``x_min, y_min, x_max, y_max``.

        Give the same kind of box as in training. With (B, 4) boxes, ``image`` is one image that holds all
        the faces, or a list or (B, H, W, C) stack with an image for each.

        Returns
        -------
        (N, 2) float32 points, or (B, N, 2).
        """
        self._fitted()
        boxes = np.asarray(box, np.float64)
        if boxes.shape == (4,):
            return self._predict(_as_uint8(image), boxes)
        if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
            raise ValueError(f"a box is x_min, y_min, x_max, y_max, so (4,) or (B, 4), not {boxes.shape}")
        shared = None if _is_batch(image, len(boxes)) else _as_uint8(image)
        if shared is None and len(image) != len(boxes):
            raise ValueError(f"got {len(image)} images for {len(boxes)} boxes")
        points = np.empty((len(boxes), self.n_points, 2), np.float32)
        for row, one in enumerate(boxes):
            points[row] = self._predict(_as_uint8(image[row]) if shared is None else shared, one)
        return points

    def _predict(self, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        check_box(box, image.shape)
        x, y, face = (self._placement @ (*box_centre(box), box_size(box))).tolist()
        crop, matrix = crop_at(image, x, y, face, SEARCH_SIZE)
        space, cascade = self._quick
        (points,) = cascade.run(space, [crop], self._start[None])[-1]
        return ((points - matrix[:, 2]) / matrix[0, 0]).astype(np.float32)

    def save(self, path: FilePath) -> None:
        """Write a versioned ``.npz`` with no pickle, for ``load_detector``."""
        arrays = {**self._fitted().to_arrays(), **self._cascade.to_arrays(), "weights": self.weights}
        meta = {"scheme": self.scheme and self.scheme.to_dict()}
        write_archive(path, "detector", FORMAT_VERSION, meta, arrays)

    def _set(
        self, space: LandmarkSpace, cascade: Cascade, scheme: Scheme | None, weights: np.ndarray
    ) -> Self:
        self._space, self._cascade, self.scheme, self.weights = space, cascade, scheme, weights
        self._quick = space.for_single_faces(cascade)
        # A crop follows its box, so every start is the same shape in its crop.
        (x, y), face = box_centre(tight_box(space.start_shape)), face_size(space.start_shape)
        self._placement = np.array([[1, 0, x], [0, 1, y], [0, 0, face]])
        self._start = (space.start_shape - (x, y)) * (FACE_SIZE / face) + (SEARCH_SIZE - 1) / 2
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
    cascade = Cascade.from_arrays(arrays, space.sizes, space.start_shape.size)
    return Detector()._set(space, cascade, scheme, arrays["weights"])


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
