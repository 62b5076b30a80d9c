"""New people from the user's own photos."""

import cv2
import numpy as np

from ..edit.morph import Mix, morph
from ..geometry.boxes import carry_box, tight_box
from ..geometry.crop import MARGIN
from ..geometry.recognition import mirror_image
from ..geometry.schemes import SchemeLike
from ..geometry.similarity import as_complex, transform_points
from ..pose.settle import settle_scheme
from ..sample import Sample, Samples, crop_sample, labels_of, make_sample, spaced_indices
from .base import Draw, FaceDataset, fetch, has_pose, probe
from .calling import Transform

_CANDIDATES = 1000
_OWN_MARGIN, _OWN_SIDES = 0.6, (32, 768)
"""With no ``size``, a blend has room for a turn, and its first photo's resolution within these limits."""
_LEAST_SHARED = 0.9
"""The share of a face's labelled points that its partner must have too."""


class BlendedDataset(FaceDataset):
    """Each face of ``dataset`` blended with ``copies`` others of a like pose and expression.

    Shape, broad shading and detail are mixed apart. The labels are the blended shape, in the dataset's own
    labelling, and the result can be turned by a `ReposedDataset`. An item is a square around the face.

    Parameters
    ----------
    dataset : any sequence of samples or of ``(image, keypoints)`` pairs, in any scheme.
    scheme : gives the mirror order, so that mirror images can be partners; by default the one that fits.
    size, transform, seed, margin, pose : as in `LandmarkDataset`.

    Examples
    --------
    >>> ua.BlendedDataset(ua.LandmarkDataset("photos/"), size=96, seed=0)[0]["image"].shape
    (96, 96, 3)
    """

    def __init__(
        self,
        dataset: Samples,
        copies: int = 4,
        size: int | None = None,
        transform: Transform | None = None,
        seed: int | None = None,
        *,
        margin: float = MARGIN,
        pose: bool = False,
        scheme: SchemeLike = None,
    ) -> None:
        super().__init__(size, margin, transform, seed, pose or has_pose(dataset))
        if copies < 1:
            raise ValueError(f"copies must be 1 or more, not {copies}")
        probe(dataset)
        self.dataset, self.copies = dataset, copies
        self.scheme = settle_scheme(dataset, None, scheme, required=False)
        self._mirror = fitter.points.mirror if (fitter := self.fitter()) else None
        shapes = {index: labels_of(dataset, index) for index in spaced_indices(len(dataset), _CANDIDATES)}
        shapes = {index: shape for index, shape in shapes.items() if _can_blend(shape)}
        if len(shapes) < 2:
            raise ValueError("blending needs at least two labelled faces")
        self._candidates, stack = list(shapes), np.stack(list(shapes.values()))
        if self._mirror is not None:
            stack = np.concatenate([stack, mirror_image(stack, self._mirror)])
        points = as_complex(stack)
        self._labelled = np.isfinite(points).astype(np.float32)
        self._points = np.nan_to_num(points - np.nanmean(points, axis=1, keepdims=True))
        self._squares = np.abs(self._points) ** 2

    def __len__(self) -> int:
        return len(self.dataset) * self.copies

    def wrapped(self) -> list[Samples]:
        return [self.dataset]

    def source_indices(self, index: int) -> list[int]:
        """The indices in ``dataset`` of the faces behind an item. They are the same in every epoch."""
        copy, own = divmod(index, len(self.dataset))
        partner = self._partner(own, copy, labels_of(self.dataset, own))
        return [own] if partner is None else [own, partner[0]]

    def _partner(self, own: int, copy: int, shape: np.ndarray) -> tuple[int, bool] | None:
        """The face whose shape is the ``copy``-th nearest after alignment, and whether mirrored."""
        if not _can_blend(shape):
            return None
        points = as_complex(shape)
        labelled = np.isfinite(points).astype(np.float32)
        points = np.nan_to_num(points - np.nanmean(points))
        shared = self._labelled @ labelled
        spreads = self._squares @ labelled - np.abs(self._points @ labelled) ** 2 / np.maximum(shared, 1)
        likeness = np.abs(self._points @ points.conj()) ** 2 / (spreads + 1e-9)
        faces = np.resize(self._candidates, len(likeness))
        usable = np.flatnonzero((faces != own) & (shared >= _LEAST_SHARED * labelled.sum()))
        if not len(usable):
            return None
        chosen = usable[np.argsort(-likeness[usable])[copy % len(usable)]]
        return int(faces[chosen]), bool(chosen >= len(self._candidates))

    def make(self, index: int, draw: Draw) -> Sample:
        copy, own = divmod(index, len(self.dataset))
        first = fetch(self.dataset, own, draw)
        first = make_sample(
            *(first[key] for key in ("image", "keypoints", "box", "visible", "synthetic", "virtual"))
        )
        if (partner := self._partner(own, copy, first["keypoints"])) is None:
            return first if self.size is None else crop_sample(first, self.size, self.margin)
        second = fetch(self.dataset, partner[0], draw)
        image, shape, shown = second["image"], second["keypoints"], second["visible"]
        if partner[1] and self._mirror is not None:
            shape, shown = mirror_image(shape, self._mirror), shown[self._mirror]
            shape[:, 0] += image.shape[1] - 1
            image = cv2.flip(image, 1)
        size, margin = self.size, self.margin
        if size is None:
            extent = np.ptp(tight_box(first["keypoints"]).reshape(2, 2), axis=0).max()
            size, margin = int(np.clip(extent * (1 + 2 * _OWN_MARGIN), *_OWN_SIDES)), _OWN_MARGIN
        shapes = first["keypoints"], shape
        blend, points, matrix = morph((first["image"], image), shapes, Mix.draw(draw.rng), size, margin)
        box = transform_points(matrix, first["box"].reshape(2, 2))
        box = carry_box(box, transform_points(matrix, first["keypoints"]), points)
        return make_sample(blend, points, box, first["visible"] & shown, True, first["virtual"])

    def cropped(self, sample: Sample, size: int) -> Sample:
        return sample


def _can_blend(shape: np.ndarray) -> bool:
    labelled = shape[np.isfinite(shape).all(axis=1)]
    return len(labelled) >= 3 and bool(np.ptp(labelled, axis=0).min() >= 2)
