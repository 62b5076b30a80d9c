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

_ORDER = "utaam_order"
"""The key of the points' original indices, which travel through the pipeline with them."""
_COORDINATES = "utaam_coordinates"
_WARPS = frozenset(
    [
        *("Resize", "RandomResize", "RandomResizedCrop", "RandomShortestSize", "ScaleJitter"),
        *("RandomRotation", "RandomAffine", "RandomPerspective", "ElasticTransform"),
    ]
)
"""The transforms whose keypoints we trace, since they measure from pixel corners or only approximate."""
_COVERS = frozenset(["RandomErasing"])


def is_torchvision(transform: Any) -> bool:
    return any(kind.__module__.startswith("torchvision.transforms.v2") for kind in type(transform).__mro__)


class OwnTorchvision:
    """A copy of ``transform`` for one thread to call."""

    def __init__(self, transform: Any) -> None:
        self._transform = private_copy(transform)
        self._lost: set[int] = set()
        """The indices of the points that have left the image or been covered in the current call."""
        for step in filter(is_torchvision, steps_of(self._transform)):
            if type(step).__name__ in _WARPS:
                step.register_forward_pre_hook(_with_coordinates)
            step.register_forward_hook(self._checked)

    def _checked(self, step: Any, inputs: tuple[dict[str, Any]], out: dict[str, Any]) -> None:
        """After a step of the pipeline, correct its points and record those that no longer show."""
        (given,) = inputs
        points = out["keypoints"]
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
        points = sample["keypoints"]
        data = {"image": tensors.Image(torch.tensor(sample["image"]).permute(2, 0, 1))}
        permuted = []
        for key, channels_first in mask_keys(sample).items():
            mask = torch.as_tensor(sample[key])
            if mask.ndim == 3 and not channels_first:
                mask = mask.permute(2, 0, 1)
                permuted.append(key)
            data[key] = tensors.Mask(mask)
        data["keypoints"] = tensors.KeyPoints(torch.tensor(points), canvas_size=sample["image"].shape[:2])
        data[_ORDER] = torch.arange(len(points))
        self._lost.clear()
        with seeded(rng):
            values = dict(self._transform(data))
        after = values.pop("keypoints").numpy()
        order = values.pop(_ORDER).numpy().astype(int)
        after[np.isnan(points[order, 0])] = np.nan
        values |= {key: values[key].permute(1, 2, 0) for key in permuted}
        return Outcome(values, after, order, ~np.isin(order, list(self._lost)))


def _with_coordinates(_: Any, inputs: tuple[dict[str, Any]]) -> tuple[dict[str, Any]]:
    """Add a `coordinate_picture` to the inputs of a step, so that the step warps it too."""
    (data,) = inputs
    picture = torch.from_numpy(coordinate_picture(data["keypoints"].canvas_size)).permute(2, 0, 1)
    return (data | {_COORDINATES: torchvision_tensors().Image(picture)},)
