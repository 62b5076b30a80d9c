"""The transforms' base class, for albumentations 2.0 and for AlbumentationsX, whose hooks differ."""

import os
from collections.abc import Sequence
from typing import Any

import albumentations as A
import numpy as np
from albumentations.core.type_definitions import Targets

from ..geometry.schemes import Scheme
from ..model.utaam import UTAAM
from ..sample.images import as_array
from ..sample.keypoints import check_in_pixels, shown_by, updated_flags
from ..support.forking import run_opencv_alone_in_forks
from ..support.versions import is_albumentations_x
from .columns import Columns
from .random_streams import join_stream
from .torchvision_inputs import call_on_tensors, like_image
from .visibility import hide_points_off_the_image

_IS_X = is_albumentations_x(A.__version__)
if _IS_X:
    from albumentations.core.transform_params import SampledParams

_FLAT_KINDS = ("image", "images", "mask", "masks", "keypoints", "bboxes")
_SOLID_KINDS = ("volume", "volumes", "mask3d", "masks3d")


class Change:
    """What one call of a transform does to each kind of target. Coordinates are in pixels."""

    def image(self, image: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def mask(self, mask: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def keypoints(self, rows: np.ndarray, are_faces: bool) -> np.ndarray:
        """Move ``rows``, a copy that starts with x and y. ``are_faces`` is false for an extra target."""
        raise NotImplementedError

    def boxes(self, corners: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def size(self, before: tuple[int, int]) -> tuple[int, int]:
        return before

    def order(self) -> np.ndarray | slice:
        """Return the index that each new keypoint row had before the change."""
        return slice(None)

    def depths(self, before: np.ndarray) -> np.ndarray:
        """Return the z of the faces' points after the change."""
        return before

    def visible(self, before: np.ndarray) -> np.ndarray:
        """Return which of the faces' points are visible after the change, given which were before."""
        return before

    def facing(self, before: np.ndarray) -> np.ndarray:
        """Do what `visible` does, but count the points under a new occluder as visible."""
        return self.visible(before)


class FaceTransform(A.DualTransform):
    """A transform whose only random parameter is a seed, from which `change` works out the rest.

    A replay therefore fits the face that it is given anew, and its labels are right for any input.
    """

    _targets = tuple(target for target in Targets if target.name.lower() in _FLAT_KINDS)
    visibility_column: int | None = None
    depth_column: int | None = None
    own_seed: int | None = None
    """The seed given to the constructor. It is kept here because a ``Compose`` overwrites ``seed``."""
    edits_faces = False
    """Whether it changes the face itself, and not only the picture's frame."""
    column_is_loss_weight = False
    """Whether the visibility column says which points are trained on. A covered point then keeps its flag."""

    def __init__(self, p: float) -> None:
        self._further_targets: dict[str, str] = {}
        super().__init__(p=p)
        run_opencv_alone_in_forks()

    def add_targets(self, additional_targets: dict[str, str]) -> None:
        super().add_targets(additional_targets)
        self._further_targets |= additional_targets

    def change(self, points: np.ndarray, size: tuple[int, int], seed: int) -> Change | None:
        """Choose the change for (M, 2) keypoints in an image of ``size`` (height, width), or None."""
        raise NotImplementedError

    def __call__(self, *inputs: Any, **data: Any) -> Any:
        """Transform albumentations' named targets, ``(image, keypoints)``, or torchvision's inputs."""
        if not inputs:
            return super().__call__(**data)
        if len(inputs) == 2 and isinstance(inputs[1], np.ndarray):
            out = super().__call__(image=as_array(inputs[0]), keypoints=inputs[1], **data)
            return like_image(out["image"], inputs[0]), out["keypoints"]
        return call_on_tensors(self, inputs)

    def apply_with_params(self, drawn: Any, *_: Any, **data: Any) -> dict[str, Any]:
        seed = (drawn.params if _IS_X else drawn)["seed"]
        return self.apply_seeded(data, seed, self.get_processor("keypoints"))

    def apply_seeded(
        self, data: dict[str, Any], seed: int, processor: Any = None, visibility_column: int | None = None
    ) -> dict[str, Any]:
        """Apply the change that ``seed`` gives. ``processor`` is a ``Compose``'s keypoint processor."""
        rows = _rows(data.get("keypoints"))
        columns = Columns(rows, processor, visibility_column or self.visibility_column, self.depth_column)
        check_in_pixels(columns.points)
        return self.apply_to_columns(data, columns, seed)

    def apply_to_columns(self, data: dict[str, Any], columns: Columns, seed: int) -> dict[str, Any]:
        change = self.change(columns.points, self.picture_of(data).shape[:2], seed)
        return data if change is None else self.applied(change, data, columns)

    def picture_of(self, data: dict[str, Any]) -> np.ndarray:
        return data["image"] if data.get("image") is not None else data["images"][0]

    def kind_of(self, key: str) -> str | None:
        """Return the kind of target that a key is, such as ``"mask"``, or None if it is not a target."""
        kind = self._further_targets.get(key, key)
        return kind if kind in _FLAT_KINDS + _SOLID_KINDS else None

    def applied(self, change: Change, data: dict[str, Any], columns: Columns) -> dict[str, Any]:
        """Apply ``change`` to every target in ``data``, and return the new targets."""
        out = dict(data)
        size = self.picture_of(data).shape[:2]
        flags = np.asarray(data.get("visible"))
        if flags.shape == (len(columns.points),):
            visible = change.visible(shown_by(flags))
            out["visible"] = updated_flags(flags, visible)[change.order()]
        for key, value in data.items():
            kind = self.kind_of(key)
            if kind is None or value is None or not len(value):
                continue
            if kind in ("image", "mask"):
                out[key] = getattr(change, kind)(value)
            elif kind in ("images", "masks"):
                changed = [getattr(change, kind.removesuffix("s"))(one) for one in value]
                out[key] = changed if isinstance(value, list) else np.stack(changed)
            elif key == "keypoints":
                out[key] = change.keypoints(columns.labelled_rows(), are_faces=True)
                columns.update_visibility(
                    out[key], change.facing if self.column_is_loss_weight else change.visible
                )
                if columns.depth is not None:
                    out[key][:, columns.depth] = change.depths(out[key][:, columns.depth])
                columns.restore_placeholders(out[key], change.order())
            elif kind == "keypoints":
                out[key] = change.keypoints(_rows(value).copy(), are_faces=False)
            elif kind == "bboxes":
                # Boxes arrive as shares of the image, whose 0 is the first pixel's edge and not its centre.
                out[key] = boxes = _rows(value).copy()
                corners = change.boxes(boxes[:, :4] * np.tile(size[::-1], 2) - 0.5)
                boxes[:, :4] = (corners + 0.5) / np.tile(change.size(size)[::-1], 2)
            else:
                raise ValueError(f"{type(self).__name__} does not support {key}")
        return out

    @classmethod
    def get_class_fullname(cls) -> str:
        """Name the class by its public module, so that saved pipelines still load if files move."""
        ours = cls.__module__.startswith(__package__)
        return f"{__package__ if ours else cls.__module__}.{cls.__name__}"

    def to_dict_private(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in super().to_dict_private().items()}

    def get_dict_with_id(self) -> dict[str, Any]:
        # A replay stays in this process, so it can hold a model that has no file.
        return super().to_dict_private() | {"id": id(self)}

    if _IS_X:

        def sample_parameters(self, params: Any, data: Any, targets: Any, sampling: Any) -> Any:
            return SampledParams(params={"seed": sampling.py_random.getrandbits(62)})

        def apply_in_invocation(self, *invocation: Any, **data: Any) -> Any:
            hide_points_off_the_image(self.get_processor("keypoints"))
            return super().apply_in_invocation(*invocation, **data)

    else:

        def get_params(self) -> dict[str, Any]:
            return {"seed": self.py_random.getrandbits(62)}

        def set_random_seed(self, seed: int | None) -> None:
            super().set_random_seed(seed)
            join_stream(self, [seed, self.own_seed])

        def set_processors(self, processors: dict[str, Any]) -> None:
            super().set_processors(processors)
            hide_points_off_the_image(processors.get("keypoints"))


def _rows(value: Sequence[Any] | np.ndarray | None) -> np.ndarray:
    if value is None or not len(value):
        return np.zeros((0, 2), np.float32)
    rows = np.asarray(value)
    if rows.ndim != 2 or rows.shape[1] < 2:
        raise ValueError(f"keypoints and boxes must have one row each, not the shape {rows.shape}")
    return rows if rows.dtype.kind == "f" else rows.astype(np.float32)


def _plain(value: Any) -> Any:
    """Convert a constructor argument to a value that JSON and YAML can hold."""
    if isinstance(value, UTAAM):
        if value.name is None:
            raise ValueError("a saved pipeline names its model's file: call model.save(path) first")
        return value.name
    if isinstance(value, Scheme):
        return value.to_dict()
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def split_faces(points: np.ndarray, n_points: int, multiple_faces: bool) -> np.ndarray:
    """Reshape points to (K, n, 2) faces. Without ``multiple_faces``, or if n does not divide, K is 1."""
    return points.reshape(-1, n_points, 2) if multiple_faces and len(points) % n_points == 0 else points[None]
