"""Our transforms inside ``torchvision.transforms.v2``. Nothing here is imported until they are called so."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL.Image import Image, fromarray

from ..sample.images import as_array
from ..support.versions import torchvision_tensors


def call_on_tensors(transform: Any, inputs: tuple[Any, ...]) -> Any:
    """Apply ``transform`` to any nest of an image, ``KeyPoints``, ``BoundingBoxes`` and ``Mask``s.

    A tensor under the key ``"visible"`` is kept right, and any other with an entry for each point follows a
    flip's order. As in torchvision, the draws come from torch's generator.
    """
    import torch

    tv_tensors = torchvision_tensors()
    given = inputs if len(inputs) > 1 else inputs[0]
    leaves = _leaves(given)

    def places(*kinds: type) -> list[int]:
        return [place for place, leaf in enumerate(leaves) if isinstance(leaf, kinds)]

    plain = [place for place, leaf in enumerate(leaves) if type(leaf) is torch.Tensor]
    images, points = places(tv_tensors.Image, Image) or plain[:1], places(tv_tensors.KeyPoints)
    if len(images) != 1 or len(points) != 1 or getattr(leaves[images[0]], "ndim", 3) != 3:
        raise ValueError(
            "give one image, not a batch, and one tv_tensors.KeyPoints; or, for albumentations, name them"
        )
    if torch.rand(()) >= transform.p:
        return given
    image, keypoints = leaves[images[0]], leaves[points[0]]
    pixels = as_array(image) if isinstance(image, Image) else _channels_last(image)
    count = keypoints.numel() // 2
    flags: Any = next((leaf for leaf in _named(given, "visible") if leaf.numel() == count), None)
    shown = np.ones(count) if flags is None else np.asarray(flags).ravel()
    rows = np.column_stack([keypoints.numpy().reshape(-1, 2), shown, np.arange(count)]).astype(np.float32)
    data = {"image": pixels, "keypoints": rows}
    seed = int(torch.randint(2**62, ()))

    masks, boxes = places(tv_tensors.Mask), places(tv_tensors.BoundingBoxes)
    targets: dict[str, Any] = {"masks": [_channels_last(leaves[place]) for place in masks]}
    targets["bboxes"] = np.concatenate([np.zeros((0, 4)), *(_shares(leaves[place]) for place in boxes)])
    handled = {id(flags), *(id(leaves[place]) for place in images + points + masks + boxes)}
    own = {
        key: value
        for key, value in (given.items() if isinstance(given, dict) else ())
        if not transform.kind_of(key) and handled.isdisjoint(map(id, _leaves(value)))
    }
    out = transform.apply_seeded(own | data | targets, seed, visibility_column=2)
    size = out["image"].shape[:2]
    order = out["keypoints"][:, 3].astype(int).tolist()

    for place in plain:
        leaf = leaves[place]
        if leaf is flags:
            leaves[place] = torch.from_numpy(out["keypoints"][:, 2]).to(leaf.dtype).reshape(leaf.shape)
        elif place not in images and leaf.shape[:1] == (count,):
            leaves[place] = leaf[order]
    leaves[images[0]] = like_image(out["image"], image)
    moved = torch.from_numpy(out["keypoints"][:, :2].copy()).reshape(keypoints.shape)
    leaves[points[0]] = tv_tensors.KeyPoints(moved, canvas_size=size)
    for place, mask in zip(masks, out["masks"], strict=True):
        leaves[place] = like_image(mask, leaves[place])
    ends = np.cumsum([len(leaves[place]) for place in boxes], dtype=int)
    for place, shares in zip(boxes, np.split(out["bboxes"], ends), strict=False):
        leaves[place] = _boxes_like(shares, leaves[place], size)
    result = _rebuilt(given, iter(leaves))
    for key, value in own.items():
        if key not in out:
            del result[key]
        elif out[key] is not value:
            result[key] = out[key]
    return result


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
    if isinstance(nest, dict):
        return [nest[name]] if name in nest else _named(list(nest.values()), name)
    return [found for part in nest for found in _named(part, name)] if isinstance(nest, list | tuple) else []


def _channels_last(tensor: Any) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(tensor.numpy(), 0, 2)) if tensor.ndim == 3 else tensor.numpy()


def like_image(pixels: np.ndarray, original: Any) -> Any:
    """An (H, W) or (H, W, C) array as the kind of image that ``original`` is."""
    if isinstance(original, np.ndarray):
        return pixels
    if isinstance(original, Image):
        return fromarray(pixels)
    import torch

    tensor = torch.from_numpy(np.ascontiguousarray(np.moveaxis(pixels, 2, 0) if pixels.ndim == 3 else pixels))
    return tensor if type(original) is torch.Tensor else type(original)(tensor)


def _shares(boxes: Any) -> np.ndarray:
    """(M, 4) corners as shares of the image."""
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    if boxes.shape[-1] != 4:
        raise ValueError("rotated boxes cannot follow a face")
    corners = convert_bounding_box_format(boxes.data.float(), boxes.format, "XYXY")
    return corners.numpy() / np.tile(boxes.canvas_size[::-1], 2)


def _boxes_like(shares: np.ndarray, original: Any, size: tuple[int, int]) -> Any:
    import torch
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    boxes = convert_bounding_box_format(
        torch.from_numpy(shares * np.tile(size[::-1], 2)), "XYXY", original.format
    )
    boxes = (boxes if original.is_floating_point() else boxes.round()).to(original.dtype)
    return type(original)(
        boxes, format=original.format, canvas_size=size, clamping_mode=original.clamping_mode
    )
