"""A Dataset of new people, blended from the user's own photos."""

from functools import partial

import numpy as np

from ..edit.blend import Blend, BlendWeights
from ..edit.partners import Partner, Partners, can_blend
from ..geometry.boxes import tight_box
from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..pose.dataset_scheme import settle_scheme
from ..sample.sample import Sample, crop_sample, own_keys, without
from ..sample.sequences import Samples, labels_of
from .base import FaceDataset, has_pose, survey_of
from .draws import Draw
from .user_transform.caller import Transform

_UNSIZED_MARGIN = 0.6
"""The margin of a blend when no ``size`` is given. It leaves room to turn the head afterwards."""
_UNSIZED_SIDES = (32, 768)
"""With no ``size``, a blend keeps its first photo's resolution, as long as its side is within this range."""


class BlendedDataset(FaceDataset):
    """New people, made by blending each face with others of a similar pose and expression.

    Shape, broad shading and fine detail are mixed with separate weights. The labels are the blended shape,
    so they follow the dataset's own labelling, and a `ReposedDataset` can turn the result. Each item is a
    square crop around the face.

    ``size``, ``transform``, ``seed``, ``margin`` and ``pose`` are as in `LandmarkDataset`.

    Parameters
    ----------
    dataset : sequence
        Samples or ``(image, keypoints)`` pairs, in any scheme.
    copies : int
        The number of blends made from each face, with its nearest partners in turn.
    scheme : Scheme, str or int, optional
        Gives the mirror order, so that mirror images can be partners. By default, the scheme that fits.

    Examples
    --------
    >>> ua.BlendedDataset(ua.LandmarkDataset("photos/"), size=96, seed=0)[0]["image"].shape
    (96, 96, 3)
    """

    repeats_faces = True
    make_crops = True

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
        if copies < 1:
            raise ValueError(f"copies must be 1 or more, not {copies}")
        super().__init__(len(dataset) * copies, size, margin, transform, seed, pose or has_pose(dataset))
        self.dataset = dataset
        self.copies = copies
        survey = survey_of(dataset)
        self.scheme = settle_scheme(survey, None, scheme, required=False)
        self.take_sides(survey)
        shapes = dict(zip(survey.indices, survey.shapes, strict=True))
        shapes = {key: shape[self._sides.order(shape)] for key, shape in shapes.items() if can_blend(shape)}
        if len(shapes) < 2:
            raise ValueError("blending needs at least two labelled faces")
        fitter = self.fitter()
        mirror = fitter.points.mirror if fitter else None
        self._partners = Partners(shapes, partial(self.fetch, dataset), mirror)

    def wrapped(self) -> list[Samples]:
        return [self.dataset]

    def source_indices(self, index: int) -> list[int]:
        """Return the indices in ``dataset`` of the faces blended into an item. They never change."""
        own = index % len(self.dataset)
        shape = labels_of(self.dataset, own)
        partner = self._partner(index, shape[self._sides.order(shape)])
        return [own] if partner is None else [own, partner.face]

    def _partner(self, index: int, shape: np.ndarray) -> Partner | None:
        """Choose the nearest partner for a face's first copy, the next nearest for its second, and so on."""
        copy, own = divmod(index, len(self.dataset))
        nearest = self._partners.nearest(shape, copy + 1, own)
        return nearest[copy % len(nearest)] if nearest else None

    def make(self, index: int, draw: Draw) -> Sample:
        photo = self.fetch(self.dataset, index % len(self.dataset))
        photo = without(photo, own_keys(photo))
        size, margin = self.size, self.margin
        if size is None:
            extent = np.ptp(tight_box(photo["keypoints"]).reshape(2, 2), axis=0).max()
            margin = _UNSIZED_MARGIN
            size = int(np.clip(extent * (1 + 2 * margin), *_UNSIZED_SIDES))
        crop = crop_sample(photo, size, margin)
        partner = self._partner(index, photo["keypoints"])
        if partner is None:
            return crop
        other = self._partners.sample(partner)
        weights = BlendWeights.draw(draw.rng)
        return Blend(crop["keypoints"], crop["image"].shape, other, weights).sample(crop)
