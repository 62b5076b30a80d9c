"""Edits in a row on one image share one fit and one resampling.

Each edit leaves a note of what it was given and what it returned. If the next is handed exactly that
result, it goes back to the original pixels and draws both edits at once.
"""

import threading
from dataclasses import dataclass

import numpy as np

from ..edit.retouch import Retouch
from ..pose.fit import ShapeFitter


@dataclass(frozen=True)
class Stacked:
    retouch: Retouch
    before: np.ndarray
    after: np.ndarray
    """The window of the image that the retouch was given, and of the one that it returned."""
    points: np.ndarray

    def undone(self, image: np.ndarray) -> np.ndarray:
        original = image.copy()
        original[self.retouch.warp.window] = self.before
        return original


_latest = threading.local()


def remember(retouch: Retouch, before: np.ndarray, after: np.ndarray) -> None:
    """``before`` is a copy of the window that ``retouch`` changed; ``after`` is the whole result."""
    points = retouch.landmarks[0].astype(np.float32)
    _latest.note = Stacked(retouch, before, after[retouch.warp.window].copy(), points)


def recall(fitter: ShapeFitter, image: np.ndarray, points: np.ndarray) -> Stacked | None:
    """The note of the last edit in this thread, if it returned exactly this image and these points."""
    note, _latest.note = getattr(_latest, "note", None), None
    if (
        note is not None
        and note.retouch.face.fitter is fitter
        and np.array_equal(note.points, points.astype(np.float32), equal_nan=True)
        and image.shape[:2] == note.retouch.warp.shape[:2]
        and image.dtype == note.after.dtype
        and np.array_equal(image[note.retouch.warp.window], note.after)
    ):
        return note
    return None
