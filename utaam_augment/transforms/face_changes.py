"""The edits of all the faces in a photo, combined into one `Change`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..edit.change import FaceChange
from .adapter import Change


@dataclass
class FaceChanges(Change):
    """Edits that are applied one after the other.

    ``faces`` holds the new (K, n, 2) points. ``steps[i]`` edits the face ``numbers[i]``.
    """

    faces: np.ndarray
    steps: list[FaceChange]
    numbers: list[int]

    def image(self, image: np.ndarray) -> np.ndarray:
        for step in self.steps:
            image = step.image(image)
        return image

    def mask(self, mask: np.ndarray) -> np.ndarray:
        for step in self.steps:
            mask = step.mask(mask)
        return mask

    def points(self, points: np.ndarray) -> np.ndarray:
        for step in self.steps:
            points = step.points(points)
        return points

    def keypoints(self, rows: np.ndarray, are_faces: bool) -> np.ndarray:
        rows[:, :2] = self.faces.reshape(-1, 2) if are_faces else self.points(rows[:, :2])
        return rows

    def boxes(self, corners: np.ndarray) -> np.ndarray:
        for step in self.steps:
            corners = step.boxes(corners)
        return corners

    def depths(self, before: np.ndarray) -> np.ndarray:
        return self._for_each_face([step.depths for step in self.steps], before)

    def visible(self, before: np.ndarray) -> np.ndarray:
        return self._for_each_face([step.visible_given for step in self.steps], before)

    def facing(self, before: np.ndarray) -> np.ndarray:
        return self._for_each_face([step.facing_given for step in self.steps], before)

    def _for_each_face(
        self, updates: list[Callable[[np.ndarray], np.ndarray]], before: np.ndarray
    ) -> np.ndarray:
        """Put each edited face's part of a value for every point through its step's update."""
        after = before.reshape(len(self.faces), -1).copy()
        for number, update in zip(self.numbers, updates, strict=True):
            after[number] = update(after[number])
        return after.ravel()


def change_each(
    faces: np.ndarray, change: Callable[[np.ndarray, np.ndarray | None], FaceChange | None]
) -> FaceChanges | None:
    """Edit each of the (K, n, 2) faces with ``change(face, other_faces)``. Return None if none changes."""
    faces = faces.copy()
    steps = {}
    for number, points in enumerate(faces):
        others = np.delete(faces, number, axis=0) if len(faces) > 1 else None
        if step := change(points.copy(), others):
            faces[number] = step.landmarks
            steps[number] = step
    return FaceChanges(faces, list(steps.values()), list(steps)) if steps else None
