"""Run a trained cascade on one face, and try again from other starts if it seems to have failed."""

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
ATTEMPTS = ((0, 0), (0, 1), (25, 0), (-25, 0))
"""Each start's roll in degrees, and its first stage. Skipping stage 0 treats the face as frontal."""


class Search:
    """The parts of a detector, converted to run quickly on one face at a time."""

    def __init__(
        self, space: LandmarkSpace, cascade: Cascade, verifier: Verifier | None, eyelids: Eyelids | None
    ) -> None:
        self._eyelids = eyelids
        self._space = space.for_single_faces()
        self._cascade = Cascade([space.to_byte_regressors(*stage) for stage in enumerate(cascade.stages)])
        self._verifier = None
        if verifier:
            regressors = space.to_byte_regressors(verifier.stage, verifier.regressors)
            self._verifier = Verifier(verifier.stage, regressors)
        # A crop is placed by its box, so the starts are the same in every crop and can be made once.
        self._centre = box_centre(tight_box(space.start_shape))
        self._size = float(face_size(space.start_shape))
        middle = (SEARCH_SIZE - 1) / 2
        self._starts = []
        for roll, first_stage in ATTEMPTS if verifier else ATTEMPTS[:1]:
            into_crop = similarity(FACE_SIZE / self._size, roll, (middle, middle))
            start = transform_points(into_crop, space.start_shape - self._centre)
            self._starts.append((start[None].astype(np.float32), first_stage))

    def in_box(self, image: np.ndarray, box: np.ndarray) -> tuple[np.ndarray, float]:
        """Find the points of the face in ``box``, and their confidence, which is NaN without a verifier."""
        side = float(box_size(box))
        x, y = (box_centre(box) + side * self._centre).tolist()
        crop, matrix = crop_at(image, x, y, side * self._size, SEARCH_SIZE)
        return self._best(crop, matrix, self._starts)

    def from_points(self, image: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, float]:
        """Refine (N, 2) ``points``, and return them with their confidence."""
        crop, matrix = crop_face(image, points, SEARCH_SIZE)
        start = transform_points(matrix, points)[None].astype(np.float32)
        first_stage = min(1, len(self._cascade.stages) - 1)  # Stage 0 expects the mean shape.
        return self._best(crop, matrix, [(start, first_stage)])

    def _best(
        self, crop: Crop, matrix: np.ndarray, starts: list[tuple[np.ndarray, int]]
    ) -> tuple[np.ndarray, float]:
        """Try ``starts`` until one gives a sure result, and map the best result back to the image."""
        crop = crop._replace(halved=crop.at_half_size())
        results = []
        for start, first_stage in starts:
            state = self._cascade.run(self._space, [crop], start, first_stage)[-1]
            confidence = self._verifier(self._space, crop, state) if self._verifier else np.nan
            results.append((state, confidence))
            if confidence >= SURE:
                break
        state, confidence = max(results, key=lambda result: result[1])
        if self._eyelids:
            state = self._eyelids(crop, state)
        points = (state[0] - matrix[:, 2]) / matrix[0, 0]
        return points.astype(np.float32), confidence
