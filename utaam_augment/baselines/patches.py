"""Faces in box coordinates, whose origin is the box's centre and whose unit is its longer side."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from ..geometry.crop import centred_on, crop_image
from ..geometry.similarity import invert, similarity, transform_points
from ..sample.images import as_rgb
from ..sample.sample import as_sample
from ..sample.sequences import Samples

MODES = ("identity", "pose", "illumination", "expression")
_MAX_OVERSAMPLING = 8


class Patch:
    """A grey square twice the size of a face's box, scaled so that the box is ``width`` pixels across."""

    def __init__(self, image: Any, box: Any, width: int) -> None:
        image = as_rgb(image)
        corners = np.asarray(box, np.float64).reshape(-1, 2)
        if corners.shape != (2, 2) or not (np.isfinite(corners).all() and (corners[1] > corners[0]).all()):
            raise ValueError(f"a box is x_min, y_min, x_max, y_max, with some width and height, not {box}")
        side = float((corners[1] - corners[0]).max())
        self.image_shape = image.shape[:2]
        self.to_image = similarity(side, 0, corners.mean(axis=0))
        # Sampling finely and then averaging keeps a large face from aliasing.
        fine = width * int(np.clip(np.ceil(side / width), 1, _MAX_OVERSAMPLING))
        x, y = corners.mean(axis=0)
        matrix = centred_on(x, y, fine / side, 2 * fine)
        pixels = crop_image(image, matrix, 2 * fine, cv2.BORDER_REPLICATE, grey=True)
        self.grey = cv2.resize(pixels, (2 * width,) * 2, interpolation=cv2.INTER_AREA)

    def level(self, width: int) -> np.ndarray:
        """Return one smoothed level of the image pyramid, as (2 * width, 2 * width) float32."""
        grey = cv2.resize(self.grey.astype(np.float32), (2 * width,) * 2, interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(grey, (5, 5), 0.7)


def level_pixels(points: np.ndarray, width: int) -> np.ndarray:
    """Convert points from box coordinates to the pixels of ``Patch.level(width)``."""
    return (points + 1) * width - 0.5


class TrainingFaces:
    """The training samples in memory, as ``patches`` and (M, N, 2) ``shapes`` in box coordinates.

    ``labels[mode]`` lists a mode's states, and ``states[mode]`` gives each face's index into that list. A
    mode that no sample names has the single state None. Every sample must name the ``required`` modes.
    """

    def __init__(self, samples: Samples, width: int, required: Sequence[str] = ()) -> None:
        self.patches: list[Patch] = []
        shapes: list[np.ndarray] = []
        indices: dict[str, dict[Any, int]] = {mode: {} for mode in MODES}
        states = []
        for number in range(len(samples)):
            item = samples[number]
            sample = as_sample(item)
            named = item if isinstance(item, Mapping) else {}
            points = sample["keypoints"]
            if absent := [mode for mode in required if mode not in named]:
                raise ValueError(f"sample {number} has no {absent[0]!r}, which this model is organised by")
            if shapes and len(points) != len(shapes[0]):
                raise ValueError(
                    f"sample {number} has {len(points)} points, but the first has {len(shapes[0])}"
                )
            if not np.isfinite(points).all():
                raise ValueError(f"sample {number} has an unlabelled point; an AAM needs them all")
            self.patches.append(Patch(sample["image"], sample["box"], width))
            shapes.append(transform_points(invert(self.patches[-1].to_image), points))
            # States are numbered in the order in which they first appear.
            states.append([known.setdefault(named.get(mode), len(known)) for mode, known in indices.items()])
        if len(shapes) < 2:
            raise ValueError(f"an AAM needs at least 2 faces, not {len(shapes)}")
        self.shapes = np.stack(shapes)
        self.labels = {mode: list(indices[mode]) for mode in MODES}
        self.states = dict(zip(MODES, np.transpose(states), strict=True))

    def grid(self, values: np.ndarray, modes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Average the faces' flattened ``values`` into a tensor over ``modes``, and mark its filled cells."""
        sizes = [len(self.labels[mode]) for mode in modes]
        cells = tuple(self.states[mode] for mode in modes)
        sums = np.zeros((*sizes, values[0].size), values.dtype)
        counts = np.zeros(sizes, values.dtype)
        np.add.at(sums, cells, values.reshape(len(values), -1))
        np.add.at(counts, cells, 1)
        return sums / counts.clip(min=1)[..., None], counts > 0


def state_index(labels: list[Any], mode: str, state: Any) -> int:
    """Find the index of ``state`` among the states that a mode had in training."""
    if state not in labels:
        raise ValueError(f"no training face had the {mode} {state!r}; they had {labels}")
    return labels.index(state)
