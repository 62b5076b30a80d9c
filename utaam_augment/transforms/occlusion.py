"""The transform that covers a part of the face in a photo."""

from collections.abc import Mapping

import numpy as np

from ..edit.change import FaceChange
from ..edit.editor import Editor
from ..edit.occluders.covering import cover, prepared
from ..edit.occluders.kinds import kind_weights
from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike
from .adapter import FaceTransform, split_faces
from .face_changes import FaceChanges, change_each


class RandomOcclusion(FaceTransform):
    """Lay a hand, hair, glasses, a mask or an object on the face in the photo.

    What is worn follows the head's pose. The occluder takes the photo's colours, light and sharpness, and
    casts a shadow. A covered point keeps its place but is no longer visible. Masks and boxes do not change.

    ``model``, ``scheme``, ``multiple_faces``, ``p`` and ``visibility_column`` are as in `RandomHeadPose`.

    Parameters
    ----------
    kinds : mapping of str to float, optional
        The relative weights of ``"hand"``, ``"hair"``, ``"glasses"``, ``"mask"`` and ``"object"``. Kinds that
        are not named never occur. By default all of them occur, and masks rarely.

    Examples
    --------
    >>> face = ua.load_pretrained().synthesize()
    >>> wear_mask = ua.RandomOcclusion(kinds={"mask": 1}, p=1)
    >>> out = wear_mask(image=face["image"], keypoints=face["keypoints"], visible=face["visible"])
    >>> out["visible"][[36, 48]].tolist()  # A corner of the eye, and of the mouth.
    [True, False]
    """

    edits_faces = True

    def __init__(
        self,
        kinds: Mapping[str, float] | None = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
        multiple_faces: bool = False,
        p: float = 0.5,
        visibility_column: int | None = None,
    ) -> None:
        super().__init__(p=p)
        self.kinds = kinds
        self.model = model
        self.scheme = scheme
        self.multiple_faces = multiple_faces
        self.visibility_column = visibility_column
        self._editor = Editor(model, scheme)
        weights = kind_weights(self._editor.model, kinds)
        if not weights:
            raise ValueError("kinds must give at least one kind of occluder a weight above zero")
        self._shares = prepared({kind: weight / sum(weights.values()) for kind, weight in weights.items()})

    def change(self, points: np.ndarray, size: tuple[int, int], seed: int) -> FaceChanges | None:
        rng = np.random.default_rng(seed)

        def covered(face: np.ndarray, others: np.ndarray | None) -> FaceChange | None:
            return cover(None, self._shares, self._editor, face, size, rng, others)

        return change_each(
            split_faces(points, self._editor.fitter.points.n_points, self.multiple_faces), covered
        )
