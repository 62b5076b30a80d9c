"""Counting what a set of real faces has: its poses, closed eyes and open mouths."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.multilinear.weights import USUAL_PITCH
from ..model.render.lids import CLOSED_RATIO, eye_aspect_ratio
from ..pose.annotation_bias import learn_offset
from ..pose.fit import ShapeFitter, UnfittableShape
from .fitted_face import PhotoFace

BAND_EDGES = (0.0, 30.0, 60.0, 90.0)
"""Degrees of yaw, either way."""
_OPEN_GAP = 0.3
"""A mouth counts as open if its lips are this far apart, in the model's unit: more than in a broad smile."""


@dataclass(frozen=True)
class Census:
    """The statistics of the real faces that the mix is planned from.

    Attributes
    ----------
    n_faces : int
        The number of real faces.
    counts : list of int
        The number in each band of yaw.
    n_pitched : list of int
        The number that are pitched down, and up, by more than `USUAL_PITCH`.
    n_closed : float or None
        The number with closed eyes, or None if the points do not outline the eyelids.
    n_open : float or None
        The number with an open mouth, or None if the points do not show that.
    offset : list
        Their annotation bias, from `learn_offset`.
    """

    n_faces: int
    counts: list[int]
    n_pitched: list[int]
    n_closed: float | None
    n_open: float | None
    offset: list[Any]

    @classmethod
    def of_shapes(cls, fitter: ShapeFitter, shapes: list[np.ndarray], n_faces: int) -> "Census":
        """Estimate the statistics of ``n_faces`` faces from the (n, 2) ``shapes`` of some of them."""
        anatomy = fitter.model.anatomy
        yaws, pitches, closed_eyes, open_mouths = [], [], [], []
        for points in filter(len, shapes):
            with contextlib.suppress(UnfittableShape):
                face = PhotoFace(fitter, points)
                yaws.append(abs(face.fit.yaw))
                pitches.append(face.fit.pitch)
                if face.lids is not None:
                    closed_eyes.append(eye_aspect_ratio(face.rest.vertices) < CLOSED_RATIO)
                if face.has_labels_at(anatomy.lips):
                    open_mouths.append(anatomy.lip_gap(face.rest.vertices) > _OPEN_GAP)

        def counted(angles: list[float], edges: list[float]) -> list[int]:
            in_sample = np.histogram(angles, [-np.inf, *edges, np.inf])[0]
            return np.rint(in_sample * n_faces / max(len(angles), 1)).astype(int).tolist()

        def how_many(flags: list[bool]) -> float | None:
            return n_faces * float(np.mean(flags)) if len(flags) > len(yaws) / 2 else None

        down, _, up = counted(pitches, [-USUAL_PITCH, USUAL_PITCH])
        by_yaw = counted(yaws, list(BAND_EDGES[1:-1]))
        offset = learn_offset(fitter, shapes).tolist()
        return cls(n_faces, by_yaw, [down, up], how_many(closed_eyes), how_many(open_mouths), offset)
