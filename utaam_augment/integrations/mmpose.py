"""Our transforms for MMPose's pipelines. Importing this module registers them under their own names."""

import os
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmpose.registry import TRANSFORMS

from .. import transforms
from ..datasets import LandmarkDataset
from ..geometry.boxes import box_centre
from ..sample.images import on_image
from ..support.arguments import FilePath


class _FaceEdit(BaseTransform):
    """Edits ``img``, and keeps ``keypoints``, ``keypoints_visible`` and the box right.

    It goes after ``LoadImage`` and before ``TopdownAffine``.

    Parameters
    ----------
    prob : the share of the samples that are edited.
    supervise_hidden : MMPose takes no loss where ``keypoints_visible`` is 0. With this, a point that the turn
        hides keeps its 1, as in 300-W and WFLW, which label such points.
    channel_order : that of ``img``; ``LoadImage`` gives ``"bgr"``.
    **settings : those of the transform of the same name.
    """

    def __init__(
        self, prob: float = 0.5, supervise_hidden: bool = False, channel_order: str = "bgr", **settings: Any
    ) -> None:
        super().__init__()
        self.prob, self.supervise_hidden = prob, supervise_hidden
        self._channels = {"bgr": slice(None, None, -1), "rgb": slice(None)}[channel_order]
        self._edit = getattr(transforms, type(self).__name__)(multiple_faces=True, **settings)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        # MMPose seeds numpy's global generator in each worker and epoch.
        if np.random.rand() >= self.prob:  # noqa: NPY002
            return results
        if "transformed_keypoints" in results:
            raise ValueError(f"{type(self).__name__} goes before TopdownAffine")
        image, points = results["img"], np.asarray(results["keypoints"], np.float32)
        flags = np.array(results.get("keypoints_visible", np.ones(points.shape[:2])))
        shown = flags if flags.ndim == 2 else flags[..., 0]
        rows = np.dstack([np.where(shown[..., None] > 0, points, np.nan), shown > 0]).reshape(-1, 3)
        extent, boxes = np.tile(image.shape[1::-1], 2), results.get("bbox", np.zeros((0, 4), np.float32))
        data = {"image": image[..., self._channels], "keypoints": rows, "bboxes": (boxes + 0.5) / extent}
        out = self._edit.apply_seeded(data, np.random.randint(2**31), visibility_column=2)  # noqa: NPY002

        rows = out["keypoints"].reshape(*shown.shape, 3)
        results["img"] = np.ascontiguousarray(out["image"][..., self._channels])
        results["keypoints"] = np.where(shown[..., None] > 0, rows[..., :2], points).astype(np.float32)
        shown *= (
            on_image(rows.reshape(-1, 3), image.shape).reshape(shown.shape)
            if self.supervise_hidden
            else rows[..., 2] > 0
        )
        results["keypoints_visible"] = flags
        if len(boxes):
            results["bbox"] = after = (out["bboxes"] * extent - 0.5).astype(np.float32)
            if "bbox_center" in results:
                results["bbox_center"] = results["bbox_center"] + box_centre(after) - box_centre(boxes)
                results["bbox_scale"] = results["bbox_scale"] * _sides(after) / _sides(boxes)
        return results


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


@TRANSFORMS.register_module()
class RandomHeadPose(_FaceEdit):
    """`utaam_augment.RandomHeadPose`."""


@TRANSFORMS.register_module()
class RandomVirtualFace(_FaceEdit):
    """`utaam_augment.RandomVirtualFace`."""


@TRANSFORMS.register_module()
class RandomExpression(_FaceEdit):
    """`utaam_augment.RandomExpression`."""


@TRANSFORMS.register_module()
class RandomFaceLighting(_FaceEdit):
    """`utaam_augment.RandomFaceLighting`."""


@TRANSFORMS.register_module()
class FaceMix(_FaceEdit):
    """`utaam_augment.FaceMix`. A config names its training faces as ``real``, the annotation file.

    ``images`` and ``columns`` are as in `LandmarkDataset`.
    """

    def __init__(
        self,
        real: Any,
        images: FilePath | None = None,
        prob: float = 1.0,
        columns: str | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(real, str | os.PathLike):
            real = LandmarkDataset(real, images=images, columns=columns, scheme=settings.get("scheme"))
        super().__init__(prob, real=real, **settings)
