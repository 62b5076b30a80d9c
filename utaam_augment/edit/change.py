"""What every edit of one face offers: the same change for images, points, boxes and flags."""

from collections.abc import Callable

import numpy as np

from ..geometry.boxes import carry_box, tight_box
from ..sample.keys import Keys
from ..sample.sample import Sample, make_sample, moved_masks
from .colours import paintable

_FACE_IN_BOX, _BOX_ON_FACE = 0.6, 0.4
"""A box is the face's own if it holds this share of the face, and the face fills this share of it."""
_BOX_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)

Window = tuple[slice, slice]


class FaceChange:
    """One edit of the face that has the (n, 2) points ``given``. Only the pixels in ``window`` change."""

    given: np.ndarray
    window: Window
    virtual = False
    """Whether a model draws the new face."""

    @property
    def landmarks(self) -> np.ndarray:
        """The face's new (n, 2) points."""
        raise NotImplementedError

    def visible_given(self, before: np.ndarray) -> np.ndarray:
        """Which of `landmarks` show, given which of the old points did."""
        raise NotImplementedError

    def painted(self, window: np.ndarray) -> np.ndarray:
        """The new (H, W, C) pixels of the window. The argument is not changed."""
        raise NotImplementedError

    def mask(self, mask: np.ndarray) -> np.ndarray:
        """The edited mask, of any dtype, with no new values."""
        raise NotImplementedError("a mask cannot follow a change of person")

    def depths(self, given: np.ndarray) -> np.ndarray:
        """The (n,) depths of the face's points after the edit."""
        raise NotImplementedError("depths cannot follow a change of person")

    def points(self, points: np.ndarray) -> np.ndarray:
        """Where the pixels at any (M, 2) points go. By default, those around the face stay."""
        return points

    def image(self, image: np.ndarray) -> np.ndarray:
        """The edited (H, W) or (H, W, C) image, of the same dtype."""
        return self.replaced(image, lambda window: self.painted(paintable(window)).reshape(window.shape))

    def sample(self, sample: Sample, keys: Keys | None = None) -> Sample:
        """The edited sample. Its masks follow, and so do those of the user's ``keys`` that can."""
        points = self.landmarks
        box = carry_box(sample["box"], self.given, points)
        visible = self.visible_given(sample["visible"])
        virtual = self.virtual or sample["virtual"]
        edited = make_sample(self.image(sample["image"]), points, box, visible, True, virtual)
        edited = sample | moved_masks(sample, self.mask) | edited
        return keys.following(sample, edited, self.points) if keys else edited

    def replaced(self, array: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A copy of ``array`` whose window has been through ``change``."""
        out = array.copy()
        if out[self.window].size:
            out[self.window] = change(array[self.window])
        return out

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """(M, 4) ``x_min, y_min, x_max, y_max``, moved with what they hold."""
        out, own = np.array(boxes, np.float64), tight_box(self.given)
        for box in out:
            shared = _area(np.r_[np.maximum(box[:2], own[:2]), np.minimum(box[2:], own[2:])])
            # The corners of a box around the whole face lie on the background, which does not move with it.
            if shared > _FACE_IN_BOX * _area(own) and shared > _BOX_ON_FACE * _area(box):
                box[:] = carry_box(box, self.given, self.landmarks)
            else:
                box[:] = tight_box(self.points(box[:2] + _BOX_GRID * (box[2:] - box[:2])))
        return out


def _area(box: np.ndarray) -> float:
    return float(np.prod(np.maximum(box[2:] - box[:2], 0)))


def window_around(points: np.ndarray, shape: tuple[int, ...]) -> tuple[Window, np.ndarray, tuple[int, int]]:
    """The part of an image that holds (..., 2) points: its slices, its corner's x and y, and its size."""
    left, right = _pixel_range(points[..., 0], shape[1])
    top, bottom = _pixel_range(points[..., 1], shape[0])
    return (slice(top, bottom), slice(left, right)), np.array([left, top]), (bottom - top, right - left)


def _pixel_range(coordinates: np.ndarray, length: int) -> tuple[int, int]:
    return int(min(max(coordinates.min(), 0), length)), int(min(max(coordinates.max() + 2, 0), length))
