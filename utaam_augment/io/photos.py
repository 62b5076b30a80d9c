"""Present the faces of an annotation file as a sequence of samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..sample.sample import Sample, make_sample
from .face import Face


@dataclass(eq=False)
class Photos:
    faces: Sequence[Face]

    def __len__(self) -> int:
        return len(self.faces)

    def __getitem__(self, index: int) -> Sample:
        face = self.faces[index]
        return make_sample(face.read_photo(), face.keypoints, face.box, face.visible, face.synthetic)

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
