"""The recipe for a network in one line."""

import contextlib
import operator
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..arguments import check_max_yaw
from ..edit.photo import PhotoFace
from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..model.utaam import ModelLike
from ..multilinear.weights import CLOSED_EYES, MAX_YAW
from ..plan import Plan, Source
from ..pose.fit import ShapeFitter, UnfittableShape, shape_fitter
from ..pose.settle import settle_scheme
from ..recipes import EXPRESSION
from ..render.lids import CLOSED_RATIO, eye_aspect_ratio
from ..sample import Sample, Samples, geometry_keys, own_keys, spaced_labels
from .base import Draw, fetch, probe
from .blended import BlendedDataset
from .calling import Transform
from .mixed import MixedDataset
from .sources import ReposedDataset, VirtualFaceDataset

_PARTNERS = 16
_LEAST_TO_BLEND = 10
_VIRTUAL_SIZE = 256


class AugmentedDataset(MixedDataset):
    """``real`` with some of its items replaced by synthetic faces, most of all at the poses that it lacks.

    It is as long as ``real``, so epochs and learning-rate schedules stay as they are.

    Parameters
    ----------
    real : any sequence of samples or of ``(image, keypoints)`` pairs. If its samples have keys of their own,
        such as masks, only re-posed faces are added, since no others could supply them. They keep their
        expressions, which such a key may describe.
    epochs : the length of the run. Given it, the sources that the real faces cover fade out.
    max_yaw : lower it if your detector never sees profiles.
    model, scheme : as in `ReposedDataset`.
    verbose : whether to print the plan on standard error.
    size, transform, seed, margin, pose : as in `LandmarkDataset`.

    Attributes
    ----------
    plan : what was chosen: its ``sources``, and their ``shares(epoch)``.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> len(ua.AugmentedDataset(real, size=96, epochs=60, seed=0)) == len(real)
    True
    """

    def __init__(
        self,
        real: Samples,
        size: int | None = None,
        transform: Transform | None = None,
        epochs: int | None = None,
        seed: int | None = None,
        *,
        max_yaw: float = MAX_YAW,
        margin: float = MARGIN,
        pose: bool = False,
        model: ModelLike = None,
        scheme: SchemeLike = None,
        verbose: bool = True,
    ) -> None:
        if epochs is not None and operator.index(epochs) < 1:
            raise ValueError(f"epochs must be 1 or more, not {epochs}")
        if not len(real):
            raise ValueError("there are no real faces")
        first = probe(real)[0]
        self.model, self.scheme = model, settle_scheme(real, model, scheme)
        fitter = shape_fitter(model, self.scheme)
        faces = _fitted(fitter, spaced_labels(real))
        eyes = [eye_aspect_ratio(face.rest.vertices) for face in faces if face.lids is not None]
        self._has_own_keys = not set(own_keys(first)) <= set(geometry_keys(first))
        kinds = {"re-posed"}
        if not self._has_own_keys:
            kinds |= {"virtual"} if fitter.points.known.all() else set()
            kinds |= {"blended"} if len(real) >= _LEAST_TO_BLEND else set()
            kinds |= {"closed eyes"} if 2 * len(eyes) > len(faces) else set()
        yaws = np.array([face.fit.yaw for face in faces])
        closed_share = sum(ratio < CLOSED_RATIO for ratio in eyes) / max(len(eyes), 1)
        reach = min(check_max_yaw(max_yaw), max(map(abs, fitter.model.yaw_range)))
        self.plan = Plan.for_faces(yaws, closed_share, len(real), reach, kinds, epochs)
        sources = [self._source(source, real, size, margin) for source in self.plan.sources]
        settings: dict[str, Any] = {
            "length": len(real),
            "match_labels": False,
            "pose": pose,
            "model": model,
            "scheme": self.scheme,
        }
        super().__init__(
            real, sources, self.plan.total, 1.0, size, transform, seed, margin=margin, **settings
        )
        if verbose:
            print(f"utaam-augment: {self.plan}", file=sys.stderr)

    def _source(self, source: Source, real: Samples, size: int | None, margin: float) -> Samples:
        settings: dict[str, Any] = {"model": self.model, "scheme": self.scheme}
        if source.yaws is None:
            settings |= {"yaw": 0, "pitch": 0, "max_yaw": 0, "lighting": 0, "expression": 1}
            return ReposedDataset(real, copies=1, expressions={CLOSED_EYES: 1}, **settings)
        settings["min_yaw"], settings["max_yaw"] = source.yaws
        if source.kind == "blended":
            return BlendedDataset(real, _PARTNERS, size, margin=margin, scheme=self.scheme)
        if source.kind == "virtual":
            return VirtualFaceDataset(
                size=size or _VIRTUAL_SIZE, margin=margin, labelled_like=real, **settings
            )
        return ReposedDataset(real, copies=1, expression=0 if self._has_own_keys else EXPRESSION, **settings)

    def synthetic_item(self, turn: int, turns: int, draw: Draw) -> Sample:
        shares = self.plan.shares(draw.moment.epoch)
        source = self.synthetic[draw.rng.choice(len(shares), p=shares / shares.sum())]
        return fetch(source, int(draw.rng.integers(len(source))), draw)


def _fitted(fitter: ShapeFitter, shapes: Iterable[np.ndarray]) -> list[PhotoFace]:
    faces = []
    for points in filter(len, shapes):
        with contextlib.suppress(UnfittableShape):
            faces.append(PhotoFace(fitter, points))
    return faces
