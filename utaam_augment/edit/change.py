"""The interface that every edit of one face shares, so that images, points, boxes and flags stay in step."""

from collections.abc import Callable

import numpy as np

from ..geometry.boxes import carry_box, tight_box
from ..sample.keys import Keys
from ..sample.sample import Sample, make_sample, moved_masks
from .colours import paintable

_FACE_IN_BOX, _BOX_ON_FACE = 0.6, 0.4
"""A box belongs to the face if it holds the first share of the face, and the face fills the second of it."""
_BOX_GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 9)] * 2), axis=-1).reshape(-1, 2)

Window = tuple[slice, slice]


class FaceChange:
    """One edit of one face in a photo.

    Attributes
    ----------
    given : (n, 2) ndarray
        The face's points before the edit, in pixels.
    window : tuple of slice
        The rows and columns of the image that may change.
    virtual : bool
        Whether the new face is rendered by a model.
    description : str
        What is done to the face, in a few words.
    """

    given: np.ndarray
    window: Window
    virtual = False
    description: str

    @property
    def landmarks(self) -> np.ndarray:
        """The face's new (n, 2) points."""
        raise NotImplementedError

    def facing_given(self, before: np.ndarray) -> np.ndarray:
        """Return which of the new `landmarks` would be visible but for an occluder that this change adds."""
        raise NotImplementedError

    def visible_given(self, before: np.ndarray) -> np.ndarray:
        """Return which of the new `landmarks` are visible, given the (n,) flags of the old ones."""
        return self.facing_given(before)

    def painted(self, window: np.ndarray) -> np.ndarray:
        """Return the edited copy of the (H, W, C) pixels in the window."""
        raise NotImplementedError

    def mask(self, mask: np.ndarray) -> np.ndarray:
        """Return the edited mask. It may have any dtype, and its values are never interpolated."""
        raise NotImplementedError("a mask cannot follow a change of person")

    def depths(self, given: np.ndarray) -> np.ndarray:
        """Return the (n,) depths of the face's points after the edit, from those ``given`` before it."""
        raise NotImplementedError("depths cannot follow a change of person")

    def points(self, points: np.ndarray) -> np.ndarray:
        """Move any (M, 2) points with the pixels under them. By default they stay where they are."""
        return points

    def image(self, image: np.ndarray) -> np.ndarray:
        """Return the edited (H, W) or (H, W, C) image, with the same dtype."""
        return self.replaced(image, lambda window: self.painted(paintable(window)).reshape(window.shape))

    def sample(self, sample: Sample, keys: Keys | None = None) -> Sample:
        """Return the edited sample. Its masks move too, as do any of the user's ``keys`` that can."""
        points = self.landmarks
        box = carry_box(sample["box"], self.given, points)
        visible = self.visible_given(sample["visible"])
        virtual = self.virtual or sample["virtual"]
        edited = make_sample(self.image(sample["image"]), points, box, visible, True, virtual)
        edited = sample | moved_masks(sample, self.mask) | edited
        return keys.following(sample, edited, self.points) if keys else edited

    def replaced(self, array: np.ndarray, change: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return a copy of ``array`` with ``change`` applied to its window."""
        out = array.copy()
        if out[self.window].size:
            out[self.window] = change(array[self.window])
        return out

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Move (M, 4) ``x_min, y_min, x_max, y_max`` boxes with their contents."""
        out = np.array(boxes, np.float64)
        face_box = tight_box(self.given)
        for box in out:
            shared = _area(np.r_[np.maximum(box[:2], face_box[:2]), np.minimum(box[2:], face_box[2:])])
            # The corners of a box around the whole face lie on the background, which does not move with it.
            if shared > _FACE_IN_BOX * _area(face_box) and shared > _BOX_ON_FACE * _area(box):
                box[:] = carry_box(box, self.given, self.landmarks)
            else:
                box[:] = tight_box(self.points(box[:2] + _BOX_GRID * (box[2:] - box[:2])))
        return out


def _area(box: np.ndarray) -> float:
    return float(np.prod(np.maximum(box[2:] - box[:2], 0)))


def window_around(points: np.ndarray, shape: tuple[int, ...]) -> tuple[Window, np.ndarray, tuple[int, int]]:
    """Find the part of an image that holds (..., 2) points. Return its slices, top-left (x, y) and (H, W)."""
    left, right = _pixel_range(points[..., 0], shape[1])
    top, bottom = _pixel_range(points[..., 1], shape[0])
    return (slice(top, bottom), slice(left, right)), np.array([left, top]), (bottom - top, right - left)


def _pixel_range(coordinates: np.ndarray, length: int) -> tuple[int, int]:
    start, stop = coordinates.min(), coordinates.max() + 2
    return int(min(max(start, 0), length)), int(min(max(stop, 0), length))
