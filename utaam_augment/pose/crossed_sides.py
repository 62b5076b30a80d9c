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

_MISFIT_RATIO = 4.0
"""A face's sides are clear if one numbering leaves this many times the squared misfit of the other."""
_LEAST_MISFIT = 0.12
"""That misfit must also exceed this share of the face's spread.

A profile, whose two sides nearly coincide, passes neither test.
"""
_CONVENTION = 2 / 3
"""If a larger share of the faces is crossed, that is how the dataset numbers its points."""
_CHUNK = 4096
_MOST_LISTED = 10


class Sides:
    """Finds the faces whose left and right are numbered unlike most of ``shapes``, and renumbers them.

    With no ``fitter``, or for points with no mirror order, it finds none.
    """

    def __init__(self, fitter: ShapeFitter | None, shapes: Sequence[np.ndarray] | np.ndarray) -> None:
        self._fitter = fitter
        self._mirror = fitter.points.mirror if fitter else None
        sides = self._sides(shapes)
        self._usual = -1 if (sides < 0).sum() > _CONVENTION * np.count_nonzero(sides) else 1
        self.crossed = np.flatnonzero(sides == -self._usual)
        """The indices in ``shapes`` of the crossed faces."""

    def _sides(self, shapes: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Rate each shape: 1 if it is numbered as in the scheme, -1 if the other way round, 0 if unclear."""
        sides = np.zeros(len(shapes), int)
        if self._fitter is None or self._mirror is None:
            return sides
        rows = [row for row, shape in enumerate(shapes) if len(shape) == len(self._mirror)]
        for start in range(0, len(rows), _CHUNK):
            some = rows[start : start + _CHUNK]
            misfits = self._fitter.mean_misfits(as_complex(np.array([shapes[row] for row in some])))
            sides[some] = list(map(_side, *misfits.tolist()))
        return sides

    def order(self, shape: np.ndarray) -> np.ndarray | slice:
        """Return the index that puts one face's points in the usual order."""
        if self._mirror is not None and self._sides([shape])[0] == -self._usual:
            return self._mirror
        return slice(None)

    def uncrossed(self, sample: Sample) -> Sample:
        """Return the sample with its points renumbered if it is crossed, and otherwise the sample itself."""
        order = self.order(sample["keypoints"])
        if isinstance(order, slice):
            return sample
        return sample | {key: sample[key][order] for key in ("keypoints", "visible")}

    def report(self, names: Sequence[object], remedy: str = "their points are renumbered") -> None:
        """Warn about the crossed faces. ``names`` holds a name for each of ``shapes``."""
        if len(self.crossed):
            listed = ", ".join(shortened(names[place]) for place in self.crossed[:_MOST_LISTED])
            if len(self.crossed) > _MOST_LISTED:
                listed += ", ..."
            warnings.warn(
                f"{len(self.crossed)} face(s) have left and right crossed, unlike the others; {remedy}: "
                f"{listed}",
                stacklevel=4,
            )


def _side(own: float, mirrored: float) -> int:
    is_clear = max(own, mirrored) > max(_MISFIT_RATIO * min(own, mirrored), _LEAST_MISFIT)
    return (1 if own < mirrored else -1) if is_clear else 0


def uncross_faces(annotations: Annotations, fitter: ShapeFitter | None) -> list[int]:
    """Warn about the crossed faces in ``annotations``, renumber them there, and return their indices.

    Their file is not changed.
    """
    faces = annotations.faces
    sides = Sides(fitter, [face.keypoints for face in faces])
    sides.report([face.source or face.image for face in faces])
    if crossed := {faces[place] for place in sides.crossed}:
        annotations.change_records(
            lambda face: _renumbered(face, sides.order(face.keypoints)) if face in crossed else face
        )
    return sides.crossed.tolist()


def _renumbered(face: Face, order: np.ndarray | slice) -> Face:
    visible = None if face.visible is None else face.visible[order]
    placeholders = face.placeholders and (face.placeholders[0], face.placeholders[1][order])
    return replace(face, keypoints=face.keypoints[order], visible=visible, placeholders=placeholders)
