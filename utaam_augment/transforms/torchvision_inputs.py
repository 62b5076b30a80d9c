"""Running our transforms inside ``torchvision.transforms.v2``. torch is imported only by such a call."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from PIL.Image import Image, fromarray

from ..sample.images import as_array
from ..support.versions import torchvision_tensors

_VISIBLE, _INDEX = 2, 3
"""The columns that follow x and y in the keypoint rows that a transform is given."""


def call_on_tensors(transform: Any, inputs: tuple[Any, ...]) -> Any:
    """Apply ``transform`` to an image, ``KeyPoints``, ``BoundingBoxes`` and masks, however they are nested.

    A tensor under the key ``"visible"`` is updated. Any other that has an entry for each point is reordered
    with the points in a flip. As in torchvision, the random draws come from torch's generator.
    """
    import torch

    given = inputs if len(inputs) > 1 else inputs[0]
    nest = _Nest(given)
    if torch.rand(()) >= transform.p:
        return given
    seed = int(torch.randint(2**62, ()))
    own = {key: value for key, value in nest.other_items().items() if not transform.kind_of(key)}
    out = transform.apply_seeded(own | nest.targets(), seed, visibility_column=_VISIBLE)
    result = nest.with_targets(out)
    for key, value in own.items():
        if key not in out:
            del result[key]
        elif out[key] is not value:
            result[key] = out[key]
    return result


class _Nest:
    """torchvision's nested inputs as a flat list of leaves, with the index of each kind of target in it."""

    def __init__(self, given: Any) -> None:
        import torch

        tv_tensors = torchvision_tensors()
        self._given = given
        self._leaves = _leaves(given)
        self._plain = [index for index, leaf in enumerate(self._leaves) if type(leaf) is torch.Tensor]
        images = self._indices_of(tv_tensors.Image, Image) or self._plain[:1]
        points = self._indices_of(tv_tensors.KeyPoints)
        if len(images) != 1 or len(points) != 1 or getattr(self._leaves[images[0]], "ndim", 3) != 3:
            raise ValueError(
                "give one image, not a batch, and one tv_tensors.KeyPoints; or, for albumentations, name them"
            )
        self._image = images[0]
        self._points = points[0]
        self._masks = self._indices_of(tv_tensors.Mask)
        self._boxes = self._indices_of(tv_tensors.BoundingBoxes)
        self._n_points = self._leaves[self._points].numel() // 2

    def _indices_of(self, *kinds: type) -> list[int]:
        return [index for index, leaf in enumerate(self._leaves) if isinstance(leaf, kinds)]

    @cached_property
    def _flags(self) -> Any:
        """The tensor under the key "visible" that has a flag for each point, or None."""
        named = _named(self._given, "visible")
        if not all(hasattr(leaf, "numel") for leaf in named):
            raise ValueError("beside torchvision's KeyPoints, 'visible' must be a tensor")
        return next((leaf for leaf in named if leaf.numel() == self._n_points), None)

    def other_items(self) -> dict[str, Any]:
        """Return the items of a top-level dict that hold none of the `targets`."""
        if not isinstance(self._given, dict):
            return {}
        indices = [self._image, self._points, *self._masks, *self._boxes]
        handled = {id(self._flags), *(id(self._leaves[index]) for index in indices)}
        return {
            key: value for key, value in self._given.items() if handled.isdisjoint(map(id, _leaves(value)))
        }

    def targets(self) -> dict[str, Any]:
        """Convert the image, keypoints, masks and boxes to albumentations' targets."""
        image = self._leaves[self._image]
        points = self._leaves[self._points].numpy().reshape(-1, 2)
        shown = np.ones(self._n_points) if self._flags is None else np.asarray(self._flags).ravel()
        boxes = [_shares(self._leaves[index]) for index in self._boxes]
        return {
            "image": as_array(image) if isinstance(image, Image) else _channels_last(image),
            "keypoints": np.column_stack([points, shown, np.arange(self._n_points)]).astype(np.float32),
            "masks": [_channels_last(self._leaves[index]) for index in self._masks],
            "bboxes": np.concatenate([np.zeros((0, 4)), *boxes]),
        }

    def with_targets(self, out: dict[str, Any]) -> Any:
        """Copy the inputs, with the transformed `targets` converted back and put in their places."""
        import torch

        leaves = list(self._leaves)
        rows = out["keypoints"]
        size = out["image"].shape[:2]
        order = rows[:, _INDEX].astype(int).tolist()
        for index in self._plain:
            leaf = leaves[index]
            if leaf is self._flags:
                leaves[index] = torch.from_numpy(rows[:, _VISIBLE]).to(leaf.dtype).reshape(leaf.shape)
            elif index != self._image and leaf.shape[:1] == (self._n_points,):
                leaves[index] = leaf[order]
        leaves[self._image] = like_image(out["image"], self._leaves[self._image])
        points = torch.from_numpy(rows[:, :2].copy()).reshape(leaves[self._points].shape)
        leaves[self._points] = torchvision_tensors().KeyPoints(points, canvas_size=size)
        for index, mask in zip(self._masks, out["masks"], strict=True):
            leaves[index] = like_image(mask, leaves[index])
        ends = np.cumsum([len(leaves[index]) for index in self._boxes], dtype=int)
        for index, shares in zip(self._boxes, np.split(out["bboxes"], ends), strict=False):
            leaves[index] = _boxes_like(shares, leaves[index], size)
        return _rebuilt(self._given, iter(leaves))


def _leaves(nest: Any) -> list[Any]:
    """List what nested dicts, lists and tuples hold, in order."""
    if isinstance(nest, dict):
        return _leaves(list(nest.values()))
    return [leaf for part in nest for leaf in _leaves(part)] if isinstance(nest, list | tuple) else [nest]


def _rebuilt(nest: Any, leaves: Iterator[Any]) -> Any:
    """Copy ``nest`` with new leaves, which come in the order of `_leaves`."""
    if isinstance(nest, dict):
        rebuilt = copy.copy(nest)
        rebuilt.update({key: _rebuilt(value, leaves) for key, value in nest.items()})
        return rebuilt
    if not isinstance(nest, list | tuple):
        return next(leaves)
    parts = [_rebuilt(part, leaves) for part in nest]
    is_named_tuple = hasattr(nest, "_fields")
    return type(nest)(*parts) if is_named_tuple else type(nest)(parts)


def _named(nest: Any, name: str) -> list[Any]:
    """List the values under the key ``name`` in the outermost nested dicts that have it."""
    if isinstance(nest, dict):
        return [nest[name]] if name in nest else _named(list(nest.values()), name)
    return [found for part in nest for found in _named(part, name)] if isinstance(nest, list | tuple) else []


def _channels_last(tensor: Any) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(tensor.numpy(), 0, 2)) if tensor.ndim == 3 else tensor.numpy()


def like_image(pixels: np.ndarray, original: Any) -> Any:
    """Convert an (H, W) or (H, W, C) array to the type of ``original``: array, PIL image or tensor."""
    if isinstance(original, np.ndarray):
        return pixels
    if isinstance(original, Image):
        return fromarray(pixels)
    import torch

    tensor = torch.from_numpy(np.ascontiguousarray(np.moveaxis(pixels, 2, 0) if pixels.ndim == 3 else pixels))
    return tensor if type(original) is torch.Tensor else type(original)(tensor)


def _shares(boxes: Any) -> np.ndarray:
    """Convert ``BoundingBoxes`` to (M, 4) corners, as shares of the image's width and height."""
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    if boxes.shape[-1] != 4:
        raise ValueError("rotated boxes cannot follow a face")
    corners = convert_bounding_box_format(boxes.data.float(), boxes.format, "XYXY")
    return corners.numpy() / np.tile(boxes.canvas_size[::-1], 2)


def _boxes_like(shares: np.ndarray, original: Any, size: tuple[int, int]) -> Any:
    import torch
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    corners = torch.from_numpy(shares * np.tile(size[::-1], 2))
    boxes = convert_bounding_box_format(corners, "XYXY", original.format)
    boxes = (boxes if original.is_floating_point() else boxes.round()).to(original.dtype)
    return type(original)(
        boxes, format=original.format, canvas_size=size, clamping_mode=original.clamping_mode
    )
