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
from ...sample.resolution import Need, read_needing
from ...sample.sample import Sample, as_sample
from ...sample.sequences import Samples
from .crops import CROP_SIZE, FACE_SIZE, Crop, crop_face
from .missing_points import GapFiller

MAX_POINTS = 1000
_NEED = Need(1.5 * FACE_SIZE, (CROP_SIZE / FACE_SIZE - 1) / 2)
"""A face is read larger than its crop, because its box is not square."""


@dataclass
class CroppedFaces:
    """M faces: their ``crops``, with (M, N, 2) ``shapes`` and (M, 4) ``boxes`` in those crops' pixels.

    Shapes have no NaN. A box that is not around its face is NaN. Unusable samples are left out, so
    ``indices`` gives each face's index in ``samples``.
    """

    samples: Samples
    indices: np.ndarray
    crops: list[Crop]
    shapes: np.ndarray
    boxes: np.ndarray
    has_shadows: bool = False

    def __len__(self) -> int:
        return len(self.crops)

    def views(
        self, faces: np.ndarray, count: int, mirror: np.ndarray | None, rng: np.random.Generator
    ) -> tuple[list[Crop], np.ndarray]:
        """Return ``count`` crops and shapes by cycling through ``faces``. Every other view is mirrored."""
        rounds, places = np.divmod(np.arange(count), max(len(faces), 1))
        flips = ((rounds + places) % 2 == 1) & (mirror is not None)
        return self.mirrored(np.resize(rng.permutation(faces), count), flips, mirror)

    def mirrored(
        self, chosen: np.ndarray, flips: np.ndarray, mirror: np.ndarray | None
    ) -> tuple[list[Crop], np.ndarray]:
        """Return the crops and shapes of the ``chosen`` faces, mirrored where ``flips`` is true."""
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
    """Crop every usable face. All must have ``n_points`` points, by default as many as the first.

    Unlabelled points are estimated from the labelled ones. A face with no point on its image, or with too few
    points to place it, is left out with a warning. Messages call the faces ``name``.
    """
    if isinstance(samples, CroppedFaces):
        return samples
    found: dict[int, tuple[Crop, np.ndarray, np.ndarray]] = {}
    partial: dict[int, np.ndarray] = {}

    def read(index: int) -> Sample:
        return relabel(as_sample(read_needing(samples, index, _NEED)))

    def keep(index: int, sample: Sample, shape: np.ndarray) -> None:
        crop, matrix = crop_face(sample["image"], shape)
        box = np.full(4, np.nan)
        if _fits(sample["box"], shape):
            box = transform_points(matrix, sample["box"].reshape(2, 2)).ravel()
        points = transform_points(matrix, shape).astype(np.float32)
        found[index] = crop._replace(virtual=sample["virtual"]), points, box

    for index in tqdm(range(len(samples)), desc=f"reading {name}", unit="face", disable=not progress):
        sample = read(index)
        shape = sample["keypoints"]
        if not len(shape):
            continue
        n_points = n_points or len(shape)
        if not 2 <= n_points <= MAX_POINTS:
            raise ValueError(f"a face must have 2 to {MAX_POINTS} points, but the {name} have {n_points}")
        if len(shape) != n_points:
            raise ValueError(f"sample {index} of the {name} has {len(shape)} points, not {n_points}")
        if not is_placeable(shape, sample["image"].shape):
            continue
        if np.isfinite(shape).all():
            keep(index, sample, shape)
        else:
            partial[index] = np.where(np.isfinite(shape).all(axis=1, keepdims=True), shape, np.nan)

    if partial:
        # The crop depends on the missing points, which are estimated from all the faces. Hence a second read.
        complete = [shape for _, shape, _ in found.values()]
        filler = GapFiller().fit(np.stack([*complete, *partial.values()]))
        for index in tqdm(partial, desc="filling gaps", unit="face", disable=not progress):
            sample = read(index)
            if is_placeable(sample["keypoints"], sample["image"].shape):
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


def is_placeable(shape: np.ndarray, image_shape: tuple[int, ...]) -> bool:
    """Return whether the labelled points span at least two pixels and lie at least partly on the image."""
    labelled = shape[np.isfinite(shape).all(axis=1)].astype(np.float64)
    if len(labelled) < min(3, len(shape)) or not on_image(labelled, image_shape).any():
        return False
    return bool(2 <= box_size(tight_box(labelled)) <= 4 * max(image_shape))


def _fits(box: np.ndarray, shape: np.ndarray) -> bool:
    """Return whether ``box`` could belong to this face, even as a loose box around five points."""
    if box.shape != (4,) or not np.isfinite(box).all() or (box[2:] < box[:2]).any():
        return False
    tight = tight_box(shape)
    size, tight_size = box_size(box), box_size(tight)
    distance = np.hypot(*(box_centre(box) - box_centre(tight)))
    return bool(tight_size / 3 < size < 6 * tight_size and distance < max(size, tight_size) / 2)
