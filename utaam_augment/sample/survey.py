"""Read part of a user's dataset once, for everything that is learnt from it before training."""

from collections.abc import Callable

import numpy as np

from ..geometry.boxes import box_centre, face_size, tight_box
from ..geometry.crop import centred_on
from .images import on_image
from .keys import Describes, Keys
from .sample import STANDARD_KEYS, Sample, as_points_of, as_sample, cut_sample
from .sequences import Samples, labels_shortcut, spaced_indices, underlying

MOST_SHAPES = 1000  # The most faces whose points are read.
MOST_PHOTOS = 150  # The most of those that are kept as a small crop.
_PROBES = 5  # How many samples are read in full straight away.
_LARGEST_FACE = 160  # A larger face is shrunk to this many pixels.
_CROP_SIDE = 2.2  # The side of a crop, in face sizes.


class Survey:
    """Evenly spaced faces of ``dataset``, as a sequence of small crops. No photo is read twice.

    A few samples are read in full straight away, so that any fault in them shows before training.

    Parameters
    ----------
    describes : mapping, optional
        What the user's own keys describe, in addition to the dataset's own ``describes``.
    read : callable, optional
        Returns the item of ``dataset`` at an index.

    Attributes
    ----------
    indices, shapes : list
        Each face's index in ``dataset``, and its (N, 2) points.
    kept : list of int
        The faces that are kept as a crop once they have been read.
    keys : Keys
        The roles of the user's own keys.
    has_virtual : bool
        Whether any sample that the constructor cropped is a virtual face.
    """

    def __init__(
        self,
        dataset: Samples,
        describes: Describes = None,
        read: Callable[[int], Sample] | None = None,
        most: int = MOST_SHAPES,
    ) -> None:
        self.n_faces = len(dataset)
        self.indices = spaced_indices(self.n_faces, most)
        self._read = read or dataset.__getitem__
        source = underlying(dataset, 0)[0] if self.n_faces else dataset
        self.scheme = getattr(source, "scheme", None)
        inherited = getattr(source, "describes", None) or {}
        self.keys = Keys.with_roles({}, {**inherited, **(describes or {})})
        self.has_virtual = False
        self._crops: dict[int, Sample] = {}
        self.kept = spaced_indices(len(self), MOST_PHOTOS)
        probes = {self.kept[place] for place in spaced_indices(len(self.kept), _PROBES)}
        self.shapes = []
        on_their_image = []
        for face, index in enumerate(self.indices):
            points = labels_shortcut(dataset, index)
            if face in probes or (points is None and face in self.kept):
                sample = as_sample(self._read(index))
                self._crops[face] = small_crop(sample, _CROP_SIDE)
                points = sample["keypoints"] if points is None else points
                if face in probes and np.isfinite(sample["keypoints"]).any():
                    on_their_image.append(on_image(sample["keypoints"], sample["image"].shape).any())
                if face in probes and len(on_their_image) <= 1:
                    self._note_keys(sample, getattr(source, "pose", False) is True)
                self.has_virtual |= sample["virtual"]
            self.shapes.append(as_points_of(self._read(index)) if points is None else points)
        if sum(on_their_image) < len(on_their_image) / 2:
            raise ValueError(
                "the points lie off their images: were those cropped or resized after labelling?"
            )

    def _note_keys(self, sample: Sample, has_our_pose: bool) -> None:
        """Infer the roles of the user's keys from a sample, skipping a ``pose`` that our Dataset added."""
        own = {key: value for key, value in sample.items() if not (has_our_pose and key == "pose")}
        self.keys = Keys.of_sample(own, self.keys.describes)

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def names(self) -> list[str]:
        """The name of each face in messages."""
        return [f"sample {index}" for index in self.indices]

    def keypoints(self, face: int) -> np.ndarray:
        return self.shapes[face]

    def __getitem__(self, face: int) -> Sample:
        if face not in self._crops:
            self._crops[face] = small_crop(as_sample(self._read(self.indices[face])), _CROP_SIDE)
        return self._crops[face]


def small_crop(sample: Sample, side: float) -> Sample:
    """Crop a square of ``side`` face sizes around the face, never enlarging it. Drop the user's own keys."""
    points = sample["keypoints"]
    size = max(float(face_size(points)), 1.0) if len(points) else 1.0
    scale = min(1.0, _LARGEST_FACE / size)
    pixels = max(round(side * size * scale), 1)
    x, y = box_centre(tight_box(points)).tolist()
    matrix = centred_on(x, y, scale, pixels)
    # Shifting by whole pixels avoids blurring a face that is not scaled.
    matrix[:, 2] = np.rint(matrix[:, 2])
    return cut_sample({key: sample[key] for key in STANDARD_KEYS if key in sample}, matrix, pixels)
