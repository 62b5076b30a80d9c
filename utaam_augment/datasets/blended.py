"""New people from the user's own photos."""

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

_OWN_MARGIN, _OWN_SIDES = 0.6, (32, 768)
"""With no ``size``, a blend has room for a turn, and its first photo's resolution within these limits."""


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

    repeats_faces = True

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
        self.dataset, self.copies = dataset, copies
        survey = survey_of(dataset)
        self.scheme = settle_scheme(survey, None, scheme, required=False)
        self.take_sides(survey)
        shapes = dict(zip(survey.indices, survey.shapes, strict=True))
        shapes = {key: shape[self._sides.order(shape)] for key, shape in shapes.items() if can_blend(shape)}
        if len(shapes) < 2:
            raise ValueError("blending needs at least two labelled faces")
        mirror = fitter.points.mirror if (fitter := self.fitter()) else None
        self._partners = Partners(shapes, partial(self.fetch, dataset), mirror)

    def wrapped(self) -> list[Samples]:
        return [self.dataset]

    def source_indices(self, index: int) -> list[int]:
        """The indices in ``dataset`` of the faces behind an item. They are the same in every epoch."""
        own = index % len(self.dataset)
        shape = labels_of(self.dataset, own)
        partner = self._partner(index, shape[self._sides.order(shape)])
        return [own] if partner is None else [own, partner.face]

    def _partner(self, index: int, shape: np.ndarray) -> Partner | None:
        """Each copy of a face has the next nearest partner."""
        copy, own = divmod(index, len(self.dataset))
        nearest = self._partners.nearest(shape, copy + 1, own)
        return nearest[copy % len(nearest)] if nearest else None

    def make(self, index: int, draw: Draw) -> Sample:
        photo = self.fetch(self.dataset, index % len(self.dataset))
        photo = without(photo, own_keys(photo))
        size, margin = self.size, self.margin
        if size is None:
            extent = np.ptp(tight_box(photo["keypoints"]).reshape(2, 2), axis=0).max()
            size, margin = int(np.clip(extent * (1 + 2 * _OWN_MARGIN), *_OWN_SIDES)), _OWN_MARGIN
        crop = crop_sample(photo, size, margin)
        if (partner := self._partner(index, photo["keypoints"])) is None:
            return crop
        other, weights = self._partners.sample(partner), BlendWeights.draw(draw.rng)
        return Blend(crop["keypoints"], crop["image"].shape, other, weights).sample(crop)

    def cropped(self, sample: Sample, size: int) -> Sample:
        return sample
