"""2D transforms that know that the keypoints are a face: a flip and a crop."""

from dataclasses import dataclass

import numpy as np

from ..geometry.crop import MARGIN, crop_image, crop_mask, square_around
from ..geometry.schemes import SchemeLike
from ..geometry.similarity import transform_points
from ..model.multilinear.point_map import point_map
from ..model.utaam import ModelLike, resolve_model
from ..support.arguments import check_margin, check_size
from .adapter import Change, FaceTransform, split_faces

_ANGLE, _SCALE = 3, 4
"""The columns of a keypoint's angle and scale inside an albumentations pipeline."""


class FlipFace(FaceTransform):
    """Mirror the image and swap left and right points, so that each index keeps its meaning.

    Extra keypoint columns and label fields are reordered with their points.

    Parameters
    ----------
    scheme : Scheme, str or int, optional
        The keypoints' scheme, which must have a mirror order. By default, the 68-point scheme.
    model : UTAAM, path or str, optional
        A model of your own, whose mirror order is used instead.
    multiple_faces : bool
        Whether the keypoints may be those of several faces, one after the other.
    p : float
        The probability of applying the transform.

    Examples
    --------
    >>> face = ua.load_pretrained().synthesize()
    >>> out = ua.FlipFace(p=1)(image=face["image"], keypoints=face["keypoints"])
    >>> bool(out["keypoints"][36, 0] < out["keypoints"][45, 0])
    True
    """

    def __init__(
        self, scheme: SchemeLike = None, model: ModelLike = None, multiple_faces: bool = False, p: float = 0.5
    ) -> None:
        super().__init__(p=p)
        self.scheme = scheme
        self.model = model
        self.multiple_faces = multiple_faces
        self._points = point_map(resolve_model(model), scheme)
        if self._points.mirror is None:
            raise ValueError("cannot mirror these points: their scheme or model has no mirror order")

    def change(self, points: np.ndarray, size: tuple[int, int], seed: int) -> "_Flip | None":
        if not len(points):
            return None
        faces = split_faces(points, self._points.n_points, self.multiple_faces)
        self._points.check_count(faces.shape[1])
        indices = np.arange(len(points)).reshape(len(faces), -1)
        return _Flip(width=size[1], twins=indices[:, self._points.mirror].ravel())


@dataclass(frozen=True)
class _Flip(Change):
    width: int
    twins: np.ndarray

    def image(self, image: np.ndarray) -> np.ndarray:
        return np.take(image, np.arange(self.width - 1, -1, -1), axis=1)

    def mask(self, mask: np.ndarray) -> np.ndarray:
        return self.image(mask)

    def keypoints(self, rows: np.ndarray, are_faces: bool) -> np.ndarray:
        rows[:, 0] = self.width - 1 - rows[:, 0]
        if rows.shape[1] > _SCALE:
            rows[:, _ANGLE] = (np.pi - rows[:, _ANGLE]) % (2 * np.pi)
        return rows[self.twins] if len(rows) == len(self.twins) else rows

    def boxes(self, corners: np.ndarray) -> np.ndarray:
        return corners[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (self.width - 1, 0, self.width - 1, 0)

    def order(self) -> np.ndarray:
        return self.twins


class CropFace(FaceTransform):
    """Cut a square around the keypoints, of any scheme, and resize it. What lies off the image is black.

    A sample with no face is resized whole, so that it still collates.

    Parameters
    ----------
    size : int
        The side of the result, in pixels.
    margin : float
        The room on each side of the points, as a share of their extent.
    p : float
        The probability of applying the transform.

    Examples
    --------
    >>> face = ua.load_pretrained().synthesize()
    >>> out = ua.CropFace(size=96)(image=face["image"], keypoints=face["keypoints"])
    >>> out["image"].shape
    (96, 96, 3)
    """

    def __init__(self, size: int = 256, margin: float = MARGIN, p: float = 1.0) -> None:
        super().__init__(p=p)
        self.size = check_size(size)
        self.margin = check_margin(margin)

    def change(self, points: np.ndarray, size: tuple[int, int], seed: int) -> "_Crop":
        return _Crop(square_around(points, size, self.size, self.margin), self.size)


@dataclass(frozen=True)
class _Crop(Change):
    matrix: np.ndarray
    side: int

    def image(self, image: np.ndarray) -> np.ndarray:
        return crop_image(image, self.matrix, self.side)

    def mask(self, mask: np.ndarray) -> np.ndarray:
        return crop_mask(mask, self.matrix, self.side)

    def keypoints(self, rows: np.ndarray, are_faces: bool) -> np.ndarray:
        rows[:, :2] = rows[:, :2] * self.matrix[0, 0] + self.matrix[:, 2]
        rows[:, _SCALE : _SCALE + 1] *= self.matrix[0, 0]
        return rows

    def boxes(self, corners: np.ndarray) -> np.ndarray:
        return transform_points(self.matrix, corners.reshape(-1, 2)).reshape(-1, 4)

    def size(self, before: tuple[int, int]) -> tuple[int, int]:
        return self.side, self.side
