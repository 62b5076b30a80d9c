"""A trained landmark detector: predicting, saving and loading."""

from typing import Any, Literal, overload

import numpy as np

from ..geometry.boxes import tight_box
from ..geometry.schemes import Scheme
from ..sample.images import as_array, as_rgb
from ..support.arguments import FilePath
from ..support.threads import map_in_threads
from .features.crops import check_box
from .search import Search
from .storage import Saved, read_detector, write_detector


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
    _search: Search

    @property
    def n_points(self) -> int:
        return len(self._fitted().runner.space.start_shape)

    @property
    def weights(self) -> np.ndarray:
        self._fitted()
        return self.weights_by_yaw[:, 0]

    @property
    def has_confidence(self) -> bool:
        """Whether `predict` can return a confidence. Only a detector saved by version 0.1 cannot."""
        return self._fitted().runner.verifier is not None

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
        """Find the points of a face, or of a batch of B faces, which uses all cores.

        Parameters
        ----------
        image : image or sequence of images
            For a batch, either one image that holds all the faces, or a list or stack with one for each.
        box : array_like, optional
            (4,) or (B, 4) ``x_min, y_min, x_max, y_max``, from any face detector. With neither a box nor
            a start, each image is taken for a crop of one face, and the confidence is low if it is not.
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
        places, is_single = self._check_places(image, box, start)
        if return_confidence and not self.has_confidence:
            raise ValueError("this detector was saved without a confidence: train it again")
        if is_single:
            found = self._find(_as_uint8(image), places[0])
            return found if return_confidence else found[0]
        shared_image = None if _is_batch(image, len(places)) else _as_uint8(image)
        if shared_image is None and len(image) != len(places):
            noun = "boxes" if start is None else "starts"
            raise ValueError(f"got {len(image)} images for {len(places)} {noun}")

        def find(row: int) -> tuple[np.ndarray, float]:
            return self._find(_as_uint8(image[row]) if shared_image is None else shared_image, places[row])

        points = np.empty((len(places), self.n_points, 2), np.float32)
        confidences = np.empty(len(places))
        for row, found in enumerate(map_in_threads(find, range(len(places)))):
            points[row], confidences[row] = found
        return (points, confidences) if return_confidence else points

    def _check_places(self, image: Any, box: Any, start: Any) -> tuple[list[np.ndarray | None], bool]:
        """Return each face's box, start or None, and whether they are for one face rather than a batch."""
        n_points = self.n_points
        if box is None and start is None:
            n_images = len(image) if hasattr(image, "__len__") else 1
            return ([None] * n_images, False) if _is_batch(image, n_images) else ([None], True)
        places = np.asarray(box if start is None else start, float)
        single_shape = (4,) if start is None else (n_points, 2)
        if places.size and single_shape not in (places.shape, places.shape[1:]):
            if start is None:
                raise ValueError(
                    f"a box is x_min, y_min, x_max, y_max, so (4,) or (B, 4), not {places.shape}"
                )
            raise ValueError(f"start must be ({n_points}, 2) or (B, {n_points}, 2), not {places.shape}")
        return ([places], True) if places.shape == single_shape else (list(places), False)

    def _find(self, image: np.ndarray, place: np.ndarray | None) -> tuple[np.ndarray, float]:
        """Find one face's points and confidence, from a (4,) box, from (N, 2) points or from nothing."""
        if place is None:
            return self._search.in_crop(image)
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
        write_detector(path, Saved(self._fitted(), self.scheme, self.yaw_edges, self.weights_by_yaw))

    def _fitted(self) -> Search:
        if not hasattr(self, "_search"):
            raise ValueError(f"this {type(self).__name__} has not been trained: call fit first")
        return self._search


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
    detector = Detector()
    detector._search, detector.scheme, detector.yaw_edges, detector.weights_by_yaw = read_detector(path)
    return detector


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
