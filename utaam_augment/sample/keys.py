"""Work out what the user's own keys of a sample or a file describe, and so which edits keep them true."""

import re
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from ..geometry.similarity import fit_affine, transform_points
from .keypoints import shown_by, updated_flags
from .sample import Sample, mask_keys, own_keys

Describes = Mapping[str, str] | None
"""What each key describes, as one of `DESCRIPTIONS`."""

NOTHING = "nothing"
PERSON = "person"
POSE = "pose"
EXPRESSION = "expression"
LIGHT = "light"
OCCLUSION = "occlusion"
POINTS = "points"
VISIBILITY = "visibility"
ASPECTS = (PERSON, POSE, EXPRESSION, LIGHT, OCCLUSION)
"""What an edit may change."""
DESCRIPTIONS = (NOTHING, *ASPECTS, POINTS, VISIBILITY)

# Further roles, which are inferred from a key's value or else from its name.
MASK = "mask"  # A value for each pixel.
LANDMARKS = "landmarks"  # A copy of the keypoints.
PLACE = "place"  # The face's position or size, such as a centre or a scale.
PER_POINT = "per point"  # A number of unknown meaning per point. It survives a crop, but maybe not an edit.
GEOMETRY = "geometry"  # Coordinates or angles that cannot be updated.
UNKNOWN = "unknown"

_HOLDS = {
    PERSON: {PERSON, OCCLUSION},  # A beard or glasses would change what is said of a person.
    POSE: {POSE},
    EXPRESSION: {EXPRESSION},
    LIGHT: {LIGHT},
    OCCLUSION: {OCCLUSION},
    POINTS: {PERSON},
    MASK: {PERSON, OCCLUSION},
    UNKNOWN: {PERSON, EXPRESSION, LIGHT, OCCLUSION},
}
"""For each role, the aspects that must not change if a key is to stay true."""

_NAMING_WORDS = frozenset(["id", "ids", "index", "idx", "path", "file", "filename", "url"])
_PHOTO_WORDS = frozenset(["image", "img", "photo", "sample", "face", "name"])
_PLACE_WORDS = frozenset(["center", "centre", "scale", "box", "bbox", "bboxes", "boxes", "rect"])
_GEOMETRY_WORDS = frozenset(
    [
        *("yaw", "pitch", "roll", "pose", "headpose", "angle", "angles", "euler", "rotation", "gaze"),
        *("heatmap", "heatmaps", "kpts", "keypoints", "landmarks", "segmentation"),
    ]
)
_SAME_POINT = 0.01
"""The distance in pixels within which a key's point counts as a copy of the keypoint."""
_MOST_COLUMNS = 4


class Keys:
    """The role of each of the user's own keys.

    Parameters
    ----------
    values : mapping
        The value of each key for one face.
    keypoints : (N, 2) array
        That face's points.
    describes : mapping, optional
        The roles that the user states. The others are inferred from the key's value, and then its name.
    known : mapping, optional
        The roles of keys whose meaning is certain, such as a file format's own fields.
    """

    def __init__(
        self,
        values: Mapping[str, Any],
        keypoints: np.ndarray,
        describes: Describes = None,
        known: Mapping[str, str] | None = None,
    ) -> None:
        self.describes = dict(describes or {})
        for key, stated in self.describes.items():
            if stated not in DESCRIPTIONS:
                raise ValueError(f"{key!r} cannot describe {stated!r}: choose from {', '.join(DESCRIPTIONS)}")
        words = {key: _words(str(key)) for key in values}
        names = set(words.values())
        self.roles: dict[str, str] = {}
        for key, value in values.items():
            said = self.describes.get(key)
            if said in (None, POINTS) and _repeats(value, keypoints):
                self.roles[key] = LANDMARKS
                continue
            guess = _role_by_value(value, words[key], len(keypoints)) or _role_by_name(words[key], names)
            self.roles[key] = said or (known or {}).get(key) or guess
            _check_value(key, value, self.roles[key], len(keypoints))

    @classmethod
    def of_sample(cls, sample: Sample, describes: Describes = None) -> "Keys":
        values = {key: sample[key] for key in own_keys(sample)}
        keys = cls(values, sample["keypoints"], describes)
        keys.roles |= dict.fromkeys(mask_keys(sample), MASK)
        return keys

    @classmethod
    def with_roles(cls, roles: Mapping[str, str], describes: Describes = None) -> "Keys":
        """Make keys from the ``roles`` that an earlier `Keys` worked out, without looking at any value."""
        keys = cls({}, np.zeros((0, 2)), describes)
        keys.roles = dict(roles)
        return keys

    def having(self, *roles: str) -> list[str]:
        return [key for key, role in self.roles.items() if role in roles]

    @property
    def held(self) -> frozenset[str]:
        """The `ASPECTS` that no edit may change, because some key depends on them."""
        return frozenset().union(*(_HOLDS.get(role, ()) for role in self.roles.values()))

    def notes(self, wanted: Collection[str], option: str = 'describes={{"{}": "{}"}}') -> list[str]:
        """Explain, for each key that prevents a change of a ``wanted`` aspect, why and how to allow it.

        ``option`` is the template of the argument with which the user states a key's role.
        """
        notes = []
        for key, role in self.roles.items():
            barred = " or ".join(name for name in ASPECTS if name in _HOLDS.get(role, ()) and name in wanted)
            if not barred:
                continue
            if role == UNKNOWN:
                reason = f"may describe it. Say what it describes, as in {option.format(key, NOTHING)}"
            elif role in (MASK, POINTS):
                reason = "cannot follow such a change. Leave it out to allow one"
            else:
                reason = f"describes it. Leave it out, or give {option.format(key, NOTHING)}, to allow one"
            notes.append(f"no change of {barred}, since {key!r} {reason}")
        return notes

    def leave_out(self, *roles: str) -> frozenset[str]:
        """Return the keys that have these roles, and warn that they are left out."""
        if keys := self.having(*roles):
            warnings.warn(
                f"left out, since they would not describe the changed face: {keys}. "
                f"To keep one, say what it describes, as in describes={{{keys[0]!r}: 'nothing'}}",
                stacklevel=4,
            )
        return frozenset(keys)

    def with_visibility(self, sample: Sample) -> Sample:
        """Return the sample with ``visible`` cleared wherever one of the user's keys marks a point hidden."""
        for key in filter(sample.__contains__, self.having(VISIBILITY, LANDMARKS)):
            rows = _point_rows(_numbers(sample[key]), len(sample["keypoints"]))
            if rows is not None and rows.shape[1] != 2:
                sample = sample | {"visible": sample["visible"] & shown_by(rows[:, -1])}
        return sample

    def following(
        self, before: Sample, after: Sample, move: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> Sample:
        """Return ``after`` with the user's keys of points and visibility updated to match the change.

        ``move`` maps any (M, 2) points to their new positions. Without it, the change must have been affine.
        """
        new = {}
        for key in filter(after.__contains__, self.having(LANDMARKS, POINTS, VISIBILITY)):
            value = np.array(np.asarray(after[key]))
            if self.roles[key] == VISIBILITY:
                value = updated_flags(value.ravel(), after["visible"]).reshape(value.shape)
            elif self.roles[key] == LANDMARKS:
                value = _with_landmarks(value, after)
            else:
                value = _floats(value)
                points = value.reshape(-1, 2)
                move = move or _affine_move(key, before, after)
                points[:] = move(points)
            new[key] = _like(value, before[key])
        return after | new


def _words(name: str) -> frozenset[str]:
    """Split a name into lower-case words: ``headPitch`` gives ``head`` and ``pitch``."""
    return frozenset(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name))


def _numbers(value: Any) -> np.ndarray:
    """Convert a value to an array, which is empty if the value is not numeric."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        return np.zeros(0)
    return array if array.dtype.kind in "buif" else np.zeros(0)


def _point_rows(array: np.ndarray, n_points: int) -> np.ndarray | None:
    """View an array as (N, C) with a row per point, even if it is flat or transposed; else return None."""
    shape = np.squeeze(array).shape
    if not n_points or not shape:
        return None
    if shape[0] == n_points or (len(shape) == 1 and shape[0] in (2 * n_points, 3 * n_points)):
        return array.reshape(n_points, -1)
    is_transposed = len(shape) == 2 and shape[1] == n_points and shape[0] <= _MOST_COLUMNS
    return array.reshape(-1, n_points).T if is_transposed else None


def _repeats(value: Any, keypoints: np.ndarray) -> bool:
    """Return whether a value is a copy of the keypoints, alone or with a column of flags."""
    rows = _point_rows(_numbers(value), len(keypoints))
    if rows is None or rows.shape[1] not in (2, 3) or not np.isin(rows[:, 2:], (0, 1, 2)).all():
        return False
    labelled = np.isfinite(keypoints).all(axis=1)
    return bool(labelled.any() and (np.abs(rows[:, :2] - keypoints)[labelled] < _SAME_POINT).all())


def _role_by_value(value: Any, words: frozenset[str], n_points: int) -> str | None:
    rows = _point_rows(_numbers(value), n_points)
    if rows is None:
        return GEOMETRY if words == {"mask"} and _numbers(value).ndim > 1 else None
    if rows.shape[1] > 1:
        return GEOMETRY
    are_flags = np.isin(rows, (0, 1, 2)).all()
    return VISIBILITY if are_flags and any(word.startswith("vis") for word in words) else PER_POINT


def _role_by_name(words: frozenset[str], all_names: Collection[frozenset[str]]) -> str:
    if words & _GEOMETRY_WORDS:
        return GEOMETRY
    if words & _PLACE_WORDS:
        return PLACE
    # Alone, "y" is a label. Beside an "x" of the same name it is a coordinate.
    rest = words - {"x", "y", "z"}
    if rest != words and rest | {"x"} in all_names and rest | {"y"} in all_names:
        return GEOMETRY
    names_the_photo = words <= _NAMING_WORDS | _PHOTO_WORDS and (words & _NAMING_WORDS or len(words) > 1)
    return NOTHING if names_the_photo else UNKNOWN


def _check_value(key: str, value: Any, role: str, n_points: int) -> None:
    array = _numbers(value)
    if role == VISIBILITY and array.size != n_points:
        raise ValueError(f"{key!r} cannot describe visibility: it has no flag for each of {n_points} points")
    holds_pairs = array.shape[-1:] == (2,) or (array.ndim == 1 and array.size % 2 == 0)
    if role == POINTS and not (array.size and holds_pairs):
        raise ValueError(f"{key!r} cannot describe points: it must hold pairs of x and y, in pixels")


def _floats(array: np.ndarray) -> np.ndarray:
    return np.array(array, array.dtype if array.dtype.kind == "f" else np.float32, order="C")


def _with_landmarks(value: np.ndarray, sample: Sample) -> np.ndarray:
    """Copy the sample's keypoints into the layout of ``value``. Unlabelled points keep their placeholders."""
    value = _floats(value)
    points = sample["keypoints"]
    rows = _point_rows(value, len(points))
    if rows is not None:
        rows[:, :2] = np.where(np.isnan(points), rows[:, :2], points)
        if rows.shape[1] > 2:
            rows[:, 2] = updated_flags(rows[:, 2], sample["visible"])
    return value


def _affine_move(key: str, before: Sample, after: Sample) -> Callable[[np.ndarray], np.ndarray]:
    matrix, is_exact = fit_affine(before["keypoints"], after["keypoints"])
    if not is_exact:
        raise ValueError(f"the points of {key!r} can follow only an affine transform of a labelled face")
    return lambda points: transform_points(matrix, points)


def _like(array: np.ndarray, original: Any) -> Any:
    """Convert an array to the type of ``original``: an array, a list or a torch tensor."""
    if hasattr(original, "detach"):
        import torch

        return torch.from_numpy(array)
    return array.tolist() if isinstance(original, list | tuple) else array
