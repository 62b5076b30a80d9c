"""Read a sequence of samples once, check it, and keep only a crop of each face."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from ...geometry.boxes import box_centre, box_size, tight_box
from ...geometry.scheme_recognition import mirror_image
from ...geometry.similarity import transform_points
from ...sample.images import on_image
from ...sample.sample import Sample, as_sample
from ...sample.sequences import Samples
from .crops import CROP_SIZE, Crop, crop_face
from .missing_points import GapFiller

MAX_POINTS = 1000


@dataclass
class CroppedFaces:
    """M faces: their ``crops``, with (M, N, 2) ``shapes`` and (M, 4) ``boxes`` in those crops' pixels.

    Shapes have no NaN. A box that does not belong to its face is NaN. ``indices`` gives each face's place in
    ``samples``, of which some may have been unusable.
    """

    samples: Samples
    indices: np.ndarray
    crops: list[Crop]
    shapes: np.ndarray
    boxes: np.ndarray

    def __len__(self) -> int:
        return len(self.crops)

    def views(
        self, faces: np.ndarray, count: int, mirror: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[list[Crop], np.ndarray]:
        """``count`` crops and their shapes, going round ``faces`` and mirroring each every other time."""
        rounds, places = np.divmod(np.arange(count), max(len(faces), 1))
        flips = ((rounds + places) % 2 == 1) & (mirror is not None)
        return self.mirrored(np.resize(rng.permutation(faces), count), flips, mirror)

    def mirrored(
        self, chosen: np.ndarray, flips: np.ndarray, mirror: np.ndarray | None
    ) -> tuple[list[Crop], np.ndarray]:
        """The crops and shapes of the ``chosen`` faces, those marked in ``flips`` as mirror images."""
        shapes = self.shapes[chosen]
        if mirror is not None:
            shapes[flips] = mirror_image(shapes[flips], mirror) + np.array([CROP_SIZE - 1, 0])
        pairs = zip(chosen.tolist(), flips.tolist(), strict=True)
        return [self.crops[face]._replace(mirrored=flip) for face, flip in pairs], shapes


def crop_faces(
    samples: Samples | CroppedFaces,
    name: str = "faces",
    progress: bool = False,
    n_points: int | None = None,
    relabel: Callable[[Sample], Sample] = lambda sample: sample,
) -> CroppedFaces:
    """Crop every usable face. All must have ``n_points``, or as many as the first. ``name`` is for messages.

    Unlabelled points are estimated from the labelled ones. A face with no point on its image, or too few to
    place it, is left out with a warning.
    """
    if isinstance(samples, CroppedFaces):
        return samples
    found: dict[int, tuple[Crop, np.ndarray, np.ndarray]] = {}
    partial: dict[int, np.ndarray] = {}

    def keep(index: int, sample: Sample, shape: np.ndarray) -> None:
        crop, matrix = crop_face(sample["image"], shape)
        crop, box = crop._replace(virtual=sample["virtual"]), sample["box"]
        box = transform_points(matrix, box.reshape(2, 2)).ravel() if _fits(box, shape) else np.full(4, np.nan)
        found[index] = crop, transform_points(matrix, shape).astype(np.float32), box

    for index in tqdm(range(len(samples)), desc=f"reading {name}", unit="face", disable=not progress):
        sample = relabel(as_sample(samples[index]))
        shape = sample["keypoints"]
        if not len(shape):
            continue
        n_points = n_points or len(shape)
        if not 2 <= n_points <= MAX_POINTS:
            raise ValueError(f"a face must have 2 to {MAX_POINTS} points, but the {name} have {n_points}")
        if len(shape) != n_points:
            raise ValueError(f"sample {index} of the {name} has {len(shape)} points, not {n_points}")
        if not _placeable(shape, sample["image"].shape):
            continue
        if np.isfinite(shape).all():
            keep(index, sample, shape)
        else:
            partial[index] = np.where(np.isfinite(shape).all(axis=1, keepdims=True), shape, np.nan)

    if partial:
        # Where to crop depends on the missing points, and those on all the other faces: hence a second read.
        filler = GapFiller().fit(np.stack([*(shape for _, shape, _ in found.values()), *partial.values()]))
        for index in tqdm(partial, desc="filling gaps", unit="face", disable=not progress):
            sample = relabel(as_sample(samples[index]))
            if _placeable(sample["keypoints"], sample["image"].shape):
                keep(index, sample, filler.fill(sample["keypoints"]))

    if len(found) < len(samples):
        first = next(index for index in range(len(samples)) if index not in found)
        warnings.warn(
            f"left out {len(samples) - len(found)} of the {len(samples)} {name} "
            f"(the first is sample {first}): too few labelled points, or points far off the image",
            stacklevel=3,
        )
    indices = sorted(found)
    shapes = np.array([found[i][1] for i in indices], np.float32).reshape(len(found), n_points or 0, 2)
    boxes = np.array([found[index][2] for index in indices], np.float32).reshape(-1, 4)
    return CroppedFaces(samples, np.array(indices, int), [found[i][0] for i in indices], shapes, boxes)


def _placeable(shape: np.ndarray, image_shape: tuple[int, ...]) -> bool:
    """Whether the labelled points fix a face of at least two pixels that is, in part, on the image."""
    labelled = shape[np.isfinite(shape).all(axis=1)].astype(np.float64)
    if len(labelled) < min(3, len(shape)) or not on_image(labelled, image_shape).any():
        return False
    return bool(2 <= box_size(tight_box(labelled)) <= 4 * max(image_shape))


def _fits(box: np.ndarray, shape: np.ndarray) -> bool:
    """Whether this can be the box of this face, even a loose one around five points."""
    if box.shape != (4,) or not np.isfinite(box).all() or (box[2:] < box[:2]).any():
        return False
    tight = tight_box(shape)
    size, own = box_size(box), box_size(tight)
    distance = np.hypot(*(box_centre(box) - box_centre(tight)))
    return bool(own / 3 < size < 6 * own and distance < max(size, own) / 2)
