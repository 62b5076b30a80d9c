"""A Dataset's own copy of the user's torchvision pipeline, which keeps every point on its pixel."""

from typing import Any

import numpy as np
import torch

from ...sample.images import as_array, on_image
from ...sample.sample import Sample, mask_keys
from ...support.versions import torchvision_tensors
from .outcome import Outcome
from .pipelines import private_copy, steps_of
from .seeding import seeded
from .tracing import coordinate_picture, traced, uncovered

_ORDER, _COORDINATES = "utaam_order", "utaam_coordinates"
_WARPS = frozenset(
    [
        *("Resize", "RandomResize", "RandomResizedCrop", "RandomShortestSize", "ScaleJitter"),
        *("RandomRotation", "RandomAffine", "RandomPerspective", "ElasticTransform"),
    ]
)
"""These place a keypoint by the pixels' corners, or only roughly."""
_COVERS = frozenset(["RandomErasing"])


def is_torchvision(transform: Any) -> bool:
    return any(kind.__module__.startswith("torchvision.transforms.v2") for kind in type(transform).__mro__)


class OwnTorchvision:
    """A copy of ``transform`` for one thread to call."""

    def __init__(self, transform: Any) -> None:
        self._transform = private_copy(transform)
        self._lost: set[int] = set()
        """The points that have left the image or been covered in the present call."""
        for step in filter(is_torchvision, steps_of(self._transform)):
            if type(step).__name__ in _WARPS:
                step.register_forward_pre_hook(_with_coordinates)
            step.register_forward_hook(self._checked)

    def _checked(self, step: Any, inputs: tuple[dict[str, Any]], out: dict[str, Any]) -> None:
        """After one step of the pipeline, its points are checked against its pixels."""
        (given,), points = inputs, out["keypoints"]
        if _COORDINATES in out:
            picture = out.pop(_COORDINATES).permute(1, 2, 0).numpy()
            size = given[_COORDINATES].shape[1:]
            places, shown = traced(given["keypoints"].numpy(), points.numpy(), picture, size)
            exact = torch.from_numpy(places).to(points.dtype)
            out["keypoints"] = torchvision_tensors().KeyPoints(exact, canvas_size=picture.shape[:2])
        elif type(step).__name__ in _COVERS:
            shown = uncovered(points.numpy(), as_array(given["image"]), as_array(out["image"]))
        elif hasattr(points, "canvas_size"):
            shown = on_image(points.numpy(), points.canvas_size)
        else:
            return
        self._lost.update(out[_ORDER].numpy()[~shown].astype(int).tolist())

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Outcome:
        tensors = torchvision_tensors()
        size, points, layouts = sample["image"].shape[:2], sample["keypoints"], mask_keys(sample)
        masks = {key: torch.as_tensor(sample[key]) for key in layouts}
        last = [key for key, mask in masks.items() if mask.ndim == 3 and not layouts[key]]
        data = {"image": tensors.Image(torch.tensor(sample["image"]).permute(2, 0, 1))}
        for key, mask in masks.items():
            data[key] = tensors.Mask(mask.permute(2, 0, 1) if key in last else mask)
        data["keypoints"] = tensors.KeyPoints(torch.tensor(points), canvas_size=size)
        data[_ORDER] = torch.arange(len(points))
        self._lost.clear()
        with seeded(rng):
            values = dict(self._transform(data))
        after, order = values.pop("keypoints").numpy(), values.pop(_ORDER).numpy().astype(int)
        after[np.isnan(points[order, 0])] = np.nan
        values |= {key: values[key].permute(1, 2, 0) for key in last}
        return Outcome(values, after, order, ~np.isin(order, list(self._lost)))


def _with_coordinates(_: Any, inputs: tuple[dict[str, Any]]) -> tuple[dict[str, Any]]:
    (data,) = inputs
    picture = torch.from_numpy(coordinate_picture(data["keypoints"].canvas_size)).permute(2, 0, 1)
    return (data | {_COORDINATES: torchvision_tensors().Image(picture)},)
