"""Landmark schemes: how a user's points relate to iBUG's 68, and which of them swap in a mirror."""

import json
import operator
import os
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..support.arguments import FilePath, shortened
from .scheme_tables import ALIASES, BUILT_IN, LEFT_EYE, MIRROR_68, PROJECTED_68, RIGHT_EYE, SKETCH_68

MAX_POINTS = 10_000
"""The most points that one face may have."""

MAX_SCHEME_BYTES = 16 * 2**20

Anchors: TypeAlias = Mapping[Any, int | Mapping[Any, float]]
Ends: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]

_FIELDS = ("n_points", "anchors", "mirror", "estimates", "eye_corners", "pupils", "name", "hidden")
_WEIGHT_SUM_SLACK = 0.021
"""How far the weights of a mix may sum from 1, so that thirds typed as 0.33 are accepted."""


class Scheme:
    """A layout of facial landmarks, described in terms of iBUG's 68 points.

    A scheme is immutable. Two schemes that differ only in name are equal.

    Parameters
    ----------
    n_points : int
        The number of landmarks.
    anchors : mapping
        The points that poses are fitted to, as ``{own index: 68-point index}``. There must be at least
        three, not all on one line. A value may also be a mix, ``{68-point index: weight}``, with weights
        that sum to 1.
    mirror : sequence of int, optional
        For each point, the index of its twin on the face's other side. A midline point is its own twin.
    estimates : mapping, optional
        Like ``anchors``, for points whose mix is good enough to label a virtual face but not to fit a pose.
    eye_corners, pupils : sequence, optional
        The two ends of each distance that errors are normalised by. An end is an index, or several indices
        to average. By default they are looked up among the anchors.
    name : str, optional
        A name for messages. By default it is made from the number of points.
    hidden : {"outline", "projected"}
        Where a point is labelled when the face hides it: on the face's outline, as in 300-W, or projected
        from its place behind the face, as in 300W-LP and MediaPipe.

    Attributes
    ----------
    weights : (n_points, 68) ndarray of float64
        Each point as a mix of the 68. A row is all zeros where the mix is unknown.
    anchored : (n_points,) ndarray of bool
        Which points are anchors.
    complete : bool
        Whether every point has a mix, so that virtual faces can be labelled in this scheme.

    Examples
    --------
    >>> ua.Scheme(4, anchors={0: 36, 1: 45, 2: 8}, mirror=[1, 0, 2, 3])
    <Scheme '4-point': 4 points, 3 anchors>
    """

    n_points: int
    name: str
    mirror: np.ndarray | None
    weights: np.ndarray
    anchored: np.ndarray
    complete: bool
    eye_corners: Ends | None
    pupils: Ends | None
    hidden: str
    _key: str

    def __init__(
        self,
        n_points: int,
        anchors: Anchors,
        mirror: Sequence[int] | np.ndarray | None = None,
        *,
        estimates: Anchors | None = None,
        eye_corners: Sequence[int | Sequence[int]] | None = None,
        pupils: Sequence[int | Sequence[int]] | None = None,
        name: str | None = None,
        hidden: str = "outline",
    ) -> None:
        if hidden not in ("outline", "projected"):
            raise ValueError(f"hidden must be 'outline' or 'projected', not {hidden!r}")
        n_points = _whole(n_points, 3, MAX_POINTS, "n_points")
        weights = _mixes(anchors, n_points, "anchors")
        anchored = np.count_nonzero(weights, axis=1) > 0
        _check_spread(weights[anchored] @ SKETCH_68)
        estimated = _mixes({} if estimates is None else estimates, n_points, "estimates")
        both = np.flatnonzero(anchored & estimated.any(axis=1))
        if both.size:
            raise ValueError(f"point {both[0]} is in both anchors and estimates")
        twins = None if mirror is None else _mirror_order(mirror, weights, anchored)
        found_corners = _find(weights, [36], [45])
        found_pupils = _find(weights, LEFT_EYE, RIGHT_EYE)
        weights += estimated
        for array in (weights, anchored, twins):
            if array is not None:
                array.setflags(write=False)
        vars(self).update(
            n_points=n_points,
            name=f"{n_points}-point" if name is None else str(name),
            mirror=twins,
            hidden=hidden,
            weights=weights,
            anchored=anchored,
            complete=bool(weights.any(axis=1).all()),
            eye_corners=found_corners if eye_corners is None else _ends(eye_corners, n_points, "eye_corners"),
            pupils=found_pupils if pupils is None else _ends(pupils, n_points, "pupils"),
        )
        vars(self)["_key"] = json.dumps(self.to_dict() | {"name": None})

    def to_dict(self) -> dict[str, Any]:
        """Return the constructor's arguments as plain values, which can be saved as JSON or YAML."""

        def mixes(chosen: np.ndarray) -> dict[str, Any]:
            plain: dict[str, Any] = {}
            for point in np.flatnonzero(chosen):
                mix = {str(i): float(self.weights[point, i]) for i in np.flatnonzero(self.weights[point])}
                plain[str(point)] = int(*mix) if len(mix) == 1 else mix
            return plain

        return {
            "name": self.name,
            "n_points": self.n_points,
            "anchors": mixes(self.anchored),
            "estimates": mixes(self.weights.any(axis=1) & ~self.anchored),
            "mirror": None if self.mirror is None else self.mirror.tolist(),
            "eye_corners": self.eye_corners and [list(end) for end in self.eye_corners],
            "pupils": self.pupils and [list(end) for end in self.pupils],
        } | ({} if self.hidden == "outline" else {"hidden": self.hidden})

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Scheme":
        """Make a scheme from the result of `to_dict`. Only ``n_points`` and ``anchors`` are required."""
        if not isinstance(fields, Mapping) or not {"n_points", "anchors"} <= set(fields):
            raise ValueError("a scheme needs 'n_points' and 'anchors'")
        if unknown := [key for key in fields if key not in _FIELDS]:
            raise ValueError(f"a scheme has no {unknown[0]!r}; its fields are {', '.join(_FIELDS)}")
        return cls(**fields)

    @classmethod
    def from_json(cls, path: FilePath) -> "Scheme":
        """Read a scheme from a JSON file that holds the constructor's arguments as one object."""
        try:
            if os.path.getsize(path) > MAX_SCHEME_BYTES:
                raise ValueError(f"it is over the limit of {MAX_SCHEME_BYTES >> 20} MiB for a scheme")
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path}: {shortened(error)}") from error

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a Scheme is immutable")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("a Scheme is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return Scheme.from_dict, (self.to_dict(),)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scheme) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        convention = ", projected" if self.hidden == "projected" else ""
        return f"<Scheme {self.name!r}: {self.n_points} points, {self.anchored.sum()} anchors{convention}>"


SchemeLike: TypeAlias = Scheme | str | int | Mapping[str, Any] | os.PathLike[str] | None


def resolve_scheme(scheme: SchemeLike = None) -> Scheme:
    """Turn a built-in name, a dict of arguments or a JSON path into a `Scheme`. None means the 68 points."""
    if isinstance(scheme, Scheme):
        return scheme
    if isinstance(scheme, Mapping):
        return Scheme.from_dict(scheme)
    name = "68" if scheme is None else str(scheme).strip().lower()
    name = ALIASES.get(name, name)
    if name in BUILT_IN:
        return _built_in(name)
    if name == PROJECTED_68:
        return with_hidden(_built_in("68"), "projected")
    if isinstance(scheme, str | os.PathLike) and os.path.isfile(scheme):
        return Scheme.from_json(scheme)
    raise ValueError(
        f"unknown scheme {scheme!r}: give one of {', '.join([*BUILT_IN, *ALIASES, PROJECTED_68])}, a Scheme, "
        "or the path of a JSON file that exists"
    )


def schemes_for_count(n_points: int) -> list[Scheme]:
    """List the built-in schemes that have this many points, the commonest first."""
    return [_built_in(name) for name, fields in BUILT_IN.items() if fields["n_points"] == n_points]


@lru_cache(maxsize=16)
def with_hidden(scheme: Scheme, hidden: str) -> Scheme:
    """Return the same scheme with this convention for hidden points."""
    return scheme if scheme.hidden == hidden else Scheme.from_dict(scheme.to_dict() | {"hidden": hidden})


def sides_swapped(scheme: Scheme) -> Scheme:
    """Return the scheme that numbers the same points from the other side of the face."""
    fields = scheme.to_dict()
    for kind in "anchors", "estimates":
        fields[kind] = {fields["mirror"][int(point)]: mix for point, mix in fields[kind].items()}
    return Scheme.from_dict(fields | {"name": f"{scheme.name}, left and right swapped"})


def check_count(n_points: int, scheme: SchemeLike) -> None:
    """Raise a ValueError that names the likely cause unless ``n_points`` is the scheme's count."""
    expected = resolve_scheme(scheme).n_points
    if n_points == expected:
        return
    if n_points < expected:
        cause = (
            "If an earlier transform moved points off the image, remove_invisible=True dropped them: "
            "pass A.KeypointParams('xy', remove_invisible=False)."
        )
    else:
        cause = (
            "A reflecting border in an earlier transform multiplies the points: "
            "give it border_mode=cv2.BORDER_CONSTANT."
        )
        if n_points % expected == 0:
            cause += f" If these are {n_points // expected} faces, pass multiple_faces=True."
    names = " or ".join(repr(other.name) for other in schemes_for_count(n_points))
    argument = names or f"Scheme({n_points}, anchors=...)"
    raise ValueError(
        f"got {n_points} keypoints where the scheme has {expected}. {cause} "
        f"If the faces are labelled in another scheme, pass scheme={argument}."
    )


@cache
def _built_in(name: str) -> Scheme:
    return Scheme(**BUILT_IN[name])


def _whole(value: Any, low: int, high: int, what: str) -> int:
    try:
        # JSON turns the keys of a mapping into strings.
        number = int(value) if isinstance(value, str) else operator.index(value)
    except (TypeError, ValueError):
        number = low - 1
    if isinstance(value, bool) or not low <= number <= high:
        raise ValueError(f"{what} must be a whole number from {low} to {high}, not {value!r}")
    return number


def _mixes(mixes: Anchors, n_points: int, what: str) -> np.ndarray:
    """Check a mapping of anchors or estimates, and turn it into (n_points, 68) weights."""
    if not isinstance(mixes, Mapping):
        raise ValueError(f"{what} must be a mapping, {{own index: 68-point index}}")
    weights = np.zeros((n_points, 68))
    for key, mix in mixes.items():
        row = weights[_whole(key, 0, n_points - 1, f"a point in {what}")]
        for index, weight in mix.items() if isinstance(mix, Mapping) else [(mix, 1.0)]:
            if not isinstance(weight, int | float | np.number) or not abs(weight) <= 100:
                raise ValueError(f"{what}[{key}] has the weight {weight!r}: give a number near 0 to 1")
            row[_whole(index, 0, 67, f"the 68-point index in {what}[{key}]")] += weight
        # With any other sum, the point would depend on where the face is in the image.
        if abs(row.sum() - 1) > _WEIGHT_SUM_SLACK:
            raise ValueError(f"the weights of {what}[{key}] must sum to 1, not {row.sum():g}")
        if abs(row.sum() - 1) > 1e-12 or np.count_nonzero(row) == 1:
            row /= row.sum()
    return weights


def _check_spread(places: np.ndarray) -> None:
    if len(places) < 3:
        raise ValueError(f"a scheme needs at least 3 anchors to fit a pose to, not {len(places)}")
    along, across = np.linalg.svd(places - places.mean(axis=0), compute_uv=False)
    if across <= 0.08 * along + 1e-9:
        raise ValueError("the anchors lie on one line, which fixes no pose: use eyes, nose and mouth")


def _mirror_order(mirror: Any, weights: np.ndarray, anchored: np.ndarray) -> np.ndarray:
    n_points = len(weights)
    if not isinstance(mirror, Sequence | np.ndarray) or len(mirror) != n_points:
        raise ValueError(f"mirror must list a twin for each of the {n_points} points")
    twins = np.array([_whole(twin, 0, n_points - 1, "an index in mirror") for twin in mirror])
    unpaired = twins[twins] != np.arange(n_points)
    if unpaired.any():
        point = unpaired.argmax()
        raise ValueError(
            f"mirror must swap points in pairs, but {point} goes to {twins[point]}, "
            f"which goes to {twins[twins[point]]}"
        )
    # A wrong order would silently give every flipped face wrong labels.
    gaps = np.linalg.norm((weights[twins] - weights[:, MIRROR_68]) @ SKETCH_68, axis=1)
    mismatched = anchored & anchored[twins] & (gaps > 0.3)
    if mismatched.any():
        point = mismatched.argmax()
        raise ValueError(
            f"mirror sends point {point} to {twins[point]}, but their anchors are not mirror images"
        )
    return twins


def _ends(ends: Any, n_points: int, what: str) -> Ends:
    if isinstance(ends, Sequence) and len(ends) == 2:
        left, right = (
            tuple(_whole(index, 0, n_points - 1, f"an index in {what}") for index in np.ravel(end).tolist())
            for end in ends
        )
        if left and right and set(left) != set(right):
            return left, right
    raise ValueError(f"{what} must be two different ends, each an index or a list of indices")


def _find(weights: np.ndarray, left: Sequence[int], right: Sequence[int]) -> Ends | None:
    """Find a scheme's own indices for two groups of the 68 points, or None if it lacks any of them."""
    own = {int(index): int(point) for point, index in np.argwhere(weights == 1)}
    if not {*left, *right} <= own.keys():
        return None
    return tuple(own[index] for index in left), tuple(own[index] for index in right)
