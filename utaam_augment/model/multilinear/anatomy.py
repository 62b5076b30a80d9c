"""What a model knows about its points beyond their places: which are lids, lips, brows or jaw.

A model of a user's own points has the plain `Anatomy`, whose methods change nothing.
"""

from functools import cached_property

import numpy as np

from ...geometry.mesh import Mesh
from ...geometry.schemes import Scheme, resolve_scheme
from .shape import ShapeTensor

CLOSED_EYES = "closed_eyes"
OPEN_MOUTH = "open_mouth"
YAWNING = "yawning"
EYES = np.arange(36, 48).reshape(2, 6)
"""The six points around each eye, among iBUG's 68."""
UPPER_LIDS, LOWER_LIDS = EYES[:, [1, 2]].ravel(), EYES[:, [5, 4]].ravel()

_UPPER_LIP, _LOWER_LIP = [61, 62, 63], [67, 66, 65]
_LIPS = np.array([62, 66])
_UPPER, _LOWER = np.r_[UPPER_LIDS, _UPPER_LIP], np.r_[LOWER_LIDS, _LOWER_LIP]
_LEAST_GAP = 0.006
"""Closed lids and lips stay this far apart, in the model's unit, so that their triangles do not flip."""
_JAW_AGREEMENT = 0.2
_BROW_AGREEMENT = 0.01
_JAW_SETBACK = 0.24
"""How far the end of the jaw moves back to reach the ear, in the model's unit."""
_JAW_YAWS = (25, 60, 85)
"""The jaw is not shifted up to the first of these yaws. Its shifts are interpolated between them."""


class Anatomy:
    """The base class, which stands for points whose meaning is unknown.

    Attributes
    ----------
    scheme : Scheme or None
        The layout of the points, if other schemes can be mapped onto it.
    eyes : (2, 6) or (0, 6) ndarray
        The points around each eye.
    lips : (2,) or (0,) ndarray
        The middles of the upper and the lower lip's inner edges.
    agreement : (N,) ndarray
        How well datasets agree on where each point lies, from 0 to 1.
    painted : tuple of str
        The expressions that have a shape but no photo, so that lids or teeth must be painted.
    expression_range : tuple of float
        The range from which the strength of a virtual face's photographed expression is drawn.
    has_whole_heads : bool
        Whether the textures show heads with no backdrop, which can lend their hair and ears to a photo.
    """

    scheme: Scheme | None = None
    eyes = EYES[:0]
    lips = _LIPS[:0]
    painted: tuple[str, ...] = ()
    expression_range = (1.0, 1.0)
    has_whole_heads = False

    def __init__(self, mesh: Mesh, shape: ShapeTensor) -> None:
        self._mesh = mesh
        self._shape = shape
        self.agreement = np.ones(mesh.n_points)

    def lip_gap(self, vertices: np.ndarray) -> float:
        """Measure how far the lips are parted, in the unit of the vertices."""
        return 0.0

    def uncross(self, vertices: np.ndarray, at_rest: np.ndarray | None = None) -> None:
        """Stop an upper lid at the lower one, and a lower lip at the upper one, in place.

        Points that already cross in the vertices ``at_rest``, as a labeller may leave them, cross no further.
        """

    def jaw_shifts(self, yaw: float) -> np.ndarray:
        """Find the (V, 2) shifts from the mesh's vertices to where labellers put them at this yaw."""
        return np.zeros((len(self._mesh.reference), 2))


class IbugAnatomy(Anatomy):
    """The anatomy of iBUG's 68 points."""

    eyes = EYES
    lips = _LIPS

    def __init__(self, mesh: Mesh, shape: ShapeTensor) -> None:
        super().__init__(mesh, shape)
        self.scheme = resolve_scheme("68")
        self.agreement[:17] = _JAW_AGREEMENT
        self.agreement[17:27] = _BROW_AGREEMENT

    def lip_gap(self, vertices: np.ndarray) -> float:
        upper, lower = vertices[_LIPS, 1]
        return float(lower - upper)

    def uncross(self, vertices: np.ndarray, at_rest: np.ndarray | None = None) -> None:
        least = np.full(len(_UPPER), _LEAST_GAP)
        if at_rest is not None:
            least = np.minimum(at_rest[_LOWER, 1] - at_rest[_UPPER, 1], least)
        y = vertices[:, 1]
        overlap = np.maximum(least - (y[_LOWER] - y[_UPPER]), 0)
        y[UPPER_LIDS] -= overlap[: len(UPPER_LIDS)]
        y[_LOWER_LIP] += overlap[len(UPPER_LIDS) :]


class WholeHeadAnatomy(IbugAnatomy):
    """The anatomy of the pretrained model, whose mesh has a skull as well as the 68 points.

    In its profiles the jaw ends about 1.2 cm in front of the ear, and foreshortening crowds the jaw's points
    at the chin. Labellers end it at the ear, and space its points as they do from the front.
    """

    painted = (CLOSED_EYES, OPEN_MOUTH, YAWNING)
    # The sitters smiled politely, but people in the wild also grin.
    expression_range = (0.85, 1.6)
    has_whole_heads = True

    def jaw_shifts(self, yaw: float) -> np.ndarray:
        shifts = super().jaw_shifts(yaw)
        if abs(yaw) > _JAW_YAWS[0]:
            position = np.interp(abs(yaw), _JAW_YAWS, range(len(_JAW_YAWS))) - 1e-9
            step, along = divmod(position, 1)
            before, after = self._near_jaw_shifts[int(step) : int(step) + 2]
            jaw = (1 - along) * before + along * after
            if yaw > 0:
                shifts[:9] = jaw
            else:
                shifts[8:17] = jaw[::-1] * (-1, 1)
        return shifts

    @cached_property
    def _near_jaw_shifts(self) -> list[np.ndarray]:
        """The shifts of points 0 to 8 of the mean face, at each of `_JAW_YAWS`."""
        n_people, _, n_expressions, _ = map(len, self._shape.factors)
        everyone = np.full(n_people, 1 / n_people)
        neutral = np.eye(n_expressions)[0]
        poses = (self._shape.views.weights(yaw, 0, rigid=True) for yaw in (0, *_JAW_YAWS[1:]))
        front, *jaws = (self._shape.instance(everyone, pose, neutral)[:9, :2] for pose in poses)
        shifts = [np.zeros((9, 2))]
        for jaw in jaws:
            set_back = jaw - np.linspace((_JAW_SETBACK, 0), (0, 0), 9)
            spaced = [np.interp(_arc_shares(front), _arc_shares(set_back), axis) for axis in set_back.T]
            shifts.append(np.transpose(spaced) - jaw)
        return shifts


def _arc_shares(line: np.ndarray) -> np.ndarray:
    """Find how far along a polyline each of its points lies, from 0 to 1."""
    lengths = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    return lengths / lengths[-1]
