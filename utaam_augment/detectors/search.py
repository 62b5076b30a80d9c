"""Running a trained cascade on one face, and trying again from other starts if it seems to have failed."""

import numpy as np

from ..geometry.boxes import box_centre, box_size, face_size, tight_box
from ..geometry.similarity import similarity, transform_points
from .confidence import Verifier
from .eyelids import Eyelids
from .features.crops import FACE_SIZE, SEARCH_SIZE, Crop, crop_at, crop_face
from .landmark_space import LandmarkSpace
from .regression.cascade import Cascade

SURE = 0.93
"""Below this confidence the next start is tried."""
RETRIES = ((0, 1), (25, 0), (-25, 0))
"""Each one's roll in degrees, and first stage. Skipping the stage for all poses takes the face as frontal."""


class Search:
    def __init__(
        self, space: LandmarkSpace, cascade: Cascade, verifier: Verifier | None, eyelids: Eyelids | None
    ) -> None:
        self._eyelids = eyelids
        self._space = space.for_single_faces()
        self._cascade = Cascade([space.quickened(*stage) for stage in enumerate(cascade.stages)])
        self._verifier = verifier and Verifier(
            verifier.stage, space.quickened(verifier.stage, verifier.regressors)
        )
        # A crop follows its box, so every start is the same shape in its crop.
        self._centre = box_centre(tight_box(space.start_shape))
        self._size = float(face_size(space.start_shape))
        middle = (SEARCH_SIZE - 1) / 2
        self._starts = []
        for roll, first in (0, 0), *(RETRIES if verifier else ()):
            into_crop = similarity(FACE_SIZE / self._size, roll, (middle, middle))
            start = transform_points(into_crop, space.start_shape - self._centre)
            self._starts.append((start[None].astype(np.float32), first))

    def in_box(self, image: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, float]:
        """The points, and their confidence; NaN if there is no verifier."""
        side = float(box_size(box))
        x, y = (box_centre(box) + side * self._centre).tolist()
        return self._best(*crop_at(image, x, y, side * self._size, SEARCH_SIZE), self._starts)

    def from_points(self, image: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, float]:
        """The same, going on from (N, 2) ``points``. It skips the stage that expects the mean shape."""
        crop, matrix = crop_face(image, points, SEARCH_SIZE)
        start = transform_points(matrix, points)[None].astype(np.float32)
        return self._best(crop, matrix, [(start, min(1, len(self._cascade.stages) - 1))])

    def _best(
        self, crop: Crop, matrix: np.ndarray, starts: list[tuple[np.ndarray, int]]
    ) -> tuple[np.ndarray, float]:
        results, crop = [], crop._replace(halved=crop.at_half_size())
        for start, first in starts:
            state = self._cascade.run(self._space, [crop], start, first)[-1]
            results.append((state, self._verifier(self._space, crop, state) if self._verifier else np.nan))
            if results[-1][1] >= SURE:
                break
        state, confidence = max(results, key=lambda result: result[1])
        if self._eyelids:
            state = self._eyelids(crop, state)
        return ((state[0] - matrix[:, 2]) / matrix[0, 0]).astype(np.float32), confidence
