"""Faces whose left and right are crossed, as when a photo was mirrored and its points were not renumbered."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..geometry.similarity import as_complex
from ..io.annotations import Annotations
from ..io.face import Face
from ..sample.sample import Sample
from ..support.arguments import shortened
from .fit import ShapeFitter

_CLEARLY, _LEAST_MISFIT = 4.0, 0.12
"""A crossed face's squared misfit is this many times that of its mirror image, and at least this share of its
own spread. A profile, whose two sides nearly coincide, passes neither."""
_CONVENTION = 2 / 3
"""If a larger share of the faces is crossed, that is how the dataset numbers its points."""
_CHUNK = 4096


class Sides:
    """Tells the faces whose sides are not numbered as in most of ``shapes``, and renumbers them.

    With no ``fitter``, or for points with no mirror order, it finds none.
    """

    def __init__(self, fitter: ShapeFitter | None, shapes: Sequence[np.ndarray] | np.ndarray) -> None:
        self._fitter, self._mirror = fitter, fitter.points.mirror if fitter else None
        self._usual = 1
        sides = self._sides(shapes)
        if (sides < 0).sum() > _CONVENTION * np.count_nonzero(sides):
            self._usual = -1
        self.crossed = np.flatnonzero(sides == -self._usual)
        """The places in ``shapes`` of the crossed faces."""

    def _sides(self, shapes: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """1 for each shape that is clearly as the scheme has it, -1 if its mirror image is, and else 0."""
        sides = np.zeros(len(shapes), int)
        if self._fitter is None or self._mirror is None:
            return sides
        rows = [row for row, shape in enumerate(shapes) if len(shape) == len(self._mirror)]
        for start in range(0, len(rows), _CHUNK):
            some = rows[start : start + _CHUNK]
            own, mirrored = self._fitter.mean_misfits(as_complex(np.stack([shapes[row] for row in some])))
            is_clear = np.maximum(own, mirrored) > np.maximum(
                _CLEARLY * np.minimum(own, mirrored), _LEAST_MISFIT
            )
            sides[some] = is_clear * np.where(own < mirrored, 1, -1)
        return sides

    def order(self, shape: np.ndarray) -> np.ndarray | slice:
        """The index that puts one face's points in the usual order."""
        if self._mirror is not None and self._sides([shape])[0] == -self._usual:
            return self._mirror
        return slice(None)

    def uncrossed(self, sample: Sample) -> Sample:
        """``sample`` itself, unless it is crossed."""
        if isinstance(order := self.order(sample["keypoints"]), slice):
            return sample
        return sample | {key: sample[key][order] for key in ("keypoints", "visible")}

    def report(self, names: Sequence[object], remedy: str = "their points are renumbered") -> None:
        """Warn of the crossed faces. ``names`` has one for each of ``shapes``."""
        if len(self.crossed):
            listed = ", ".join(shortened(names[place]) for place in self.crossed[:10])
            warnings.warn(
                f"{len(self.crossed)} face(s) have left and right crossed, unlike the others; {remedy}: "
                f"{listed}{', ...' * (len(self.crossed) > 10)}",
                stacklevel=4,
            )


def uncross_faces(annotations: Annotations, fitter: ShapeFitter | None) -> None:
    """Name the crossed faces of a file, and renumber them in ``annotations``. The file stays as it is."""
    faces = annotations.faces
    sides = Sides(fitter, [face.keypoints for face in faces])
    sides.report([face.source or face.image for face in faces])
    if crossed := {faces[place] for place in sides.crossed}:
        annotations.change_records(
            lambda face: _renumbered(face, sides.order(face.keypoints)) if face in crossed else face
        )


def _renumbered(face: Face, order: np.ndarray | slice) -> Face:
    visible = None if face.visible is None else face.visible[order]
    placeholders = face.placeholders and (face.placeholders[0], face.placeholders[1][order])
    return replace(face, keypoints=face.keypoints[order], visible=visible, placeholders=placeholders)
