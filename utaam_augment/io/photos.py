"""Present the faces of an annotation file as a sequence of samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..sample.resolution import current_need
from ..sample.sample import Sample, make_sample
from .face import Face
from .images import read_reduced


def read_sample(face: Face, visible: np.ndarray | None) -> Sample:
    """Read a face's photo, at no more than the resolution that its reader needs."""
    image, factor = read_reduced(face.image, face.size, face.bits, current_need().spare(face.keypoints))
    if factor > 1:
        face = face.mapped(1 / factor, (1 / factor - 1) / 2)
    return make_sample(image, face.keypoints, face.box, visible, face.synthetic)


@dataclass(eq=False)
class Photos:
    faces: Sequence[Face]
    may_shrink = True

    def __len__(self) -> int:
        return len(self.faces)

    def __getitem__(self, index: int) -> Sample:
        face = self.faces[index]
        return read_sample(face, face.visible)

    def keypoints(self, index: int) -> np.ndarray:
        return self.faces[index].keypoints


@dataclass(eq=False)
class UnlabelledPhotos:
    """The same faces without their points. ``box`` is None for a face that has none."""

    faces: Sequence[Face]

    def __len__(self) -> int:
        return len(self.faces)

    def __getitem__(self, index: int) -> dict[str, Any]:
        face = self.faces[index]
        return {"image": face.read_photo(), "box": face.box}
