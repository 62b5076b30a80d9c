"""The face transforms as steps of an MMPose pipeline. Importing this module registers them by name."""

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
    """An MMPose step that edits ``img`` and updates ``keypoints``, ``keypoints_visible`` and the box.

    A subclass wraps the transform that has its name. Put it after ``LoadImage`` and before ``TopdownAffine``.

    Parameters
    ----------
    prob : float
        The share of the samples that are edited.
    supervise_hidden : bool
        Keep ``keypoints_visible`` at 1 for a point that the turn hides. MMPose takes no loss where it is 0,
        so use this for datasets that label hidden points, such as 300-W and WFLW.
    channel_order : {"bgr", "rgb"}
        The channel order of ``img``. ``LoadImage`` gives ``"bgr"``.
    **settings
        Arguments for the wrapped transform.
    """

    def __init__(
        self, prob: float = 0.5, supervise_hidden: bool = False, channel_order: str = "bgr", **settings: Any
    ) -> None:
        super().__init__()
        self.prob = prob
        self.supervise_hidden = supervise_hidden
        self._channels = {"bgr": slice(None, None, -1), "rgb": slice(None)}[channel_order]
        self._edit = getattr(transforms, type(self).__name__)(multiple_faces=True, **settings)
        self._edit.column_is_loss_weight = True

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        # MMPose seeds numpy's global generator in each worker and epoch.
        if np.random.rand() >= self.prob:  # noqa: NPY002
            return results
        if "transformed_keypoints" in results:
            raise ValueError(f"{type(self).__name__} goes before TopdownAffine")
        image = results["img"]
        points = np.asarray(results["keypoints"], np.float32)  # (faces, N, 2)
        flags = np.array(results.get("keypoints_visible", np.ones(points.shape[:2])))
        visibility = flags if flags.ndim == 2 else flags[..., 0]  # A view: changing it changes `flags`.
        labelled = visibility[..., None] > 0
        boxes = results.get("bbox", np.zeros((0, 4), np.float32))

        # The transform takes rows of (x, y, visible), and boxes in fractions of the image.
        rows = np.dstack([np.where(labelled, points, np.nan), labelled]).reshape(-1, 3)
        extent = np.tile(image.shape[1::-1], 2)
        data = {"image": image[..., self._channels], "keypoints": rows, "bboxes": (boxes + 0.5) / extent}
        out = self._edit.apply_seeded(data, np.random.randint(2**31), visibility_column=2)  # noqa: NPY002

        rows = out["keypoints"]
        results["img"] = np.ascontiguousarray(out["image"][..., self._channels])
        moved = rows[:, :2].reshape(*visibility.shape, 2)
        results["keypoints"] = np.where(labelled, moved, points).astype(np.float32)
        supervised = on_image(rows, image.shape) if self.supervise_hidden else rows[:, 2] > 0
        visibility *= supervised.reshape(visibility.shape)
        results["keypoints_visible"] = flags
        if len(boxes):
            after = (out["bboxes"] * extent - 0.5).astype(np.float32)
            results["bbox"] = after
            if "bbox_center" in results:
                results["bbox_center"] = results["bbox_center"] + box_centre(after) - box_centre(boxes)
                results["bbox_scale"] = results["bbox_scale"] * _sides(after) / _sides(boxes)
        return results


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


@TRANSFORMS.register_module()
class RandomHeadPose(_FaceEdit):
    """The MMPose step for `utaam_augment.RandomHeadPose`."""


@TRANSFORMS.register_module()
class RandomVirtualFace(_FaceEdit):
    """The MMPose step for `utaam_augment.RandomVirtualFace`."""


@TRANSFORMS.register_module()
class RandomExpression(_FaceEdit):
    """The MMPose step for `utaam_augment.RandomExpression`."""


@TRANSFORMS.register_module()
class RandomFaceLighting(_FaceEdit):
    """The MMPose step for `utaam_augment.RandomFaceLighting`."""


@TRANSFORMS.register_module()
class RandomOcclusion(_FaceEdit):
    """The MMPose step for `utaam_augment.RandomOcclusion`. A covered point stays in ``keypoints_visible``."""


@TRANSFORMS.register_module()
class FaceMix(_FaceEdit):
    """The MMPose step for `utaam_augment.FaceMix`.

    In a config, ``real`` is the training faces' annotation file, which `LandmarkDataset` reads with
    ``images`` and ``columns``.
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
