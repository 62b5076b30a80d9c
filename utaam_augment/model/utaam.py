"""The public model class, which adds drawing and saving to the tensors, and the functions that load one."""

import os
from dataclasses import fields
from functools import cached_property, lru_cache
from multiprocessing.context import get_spawning_popen
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry.crop import MARGIN
from ..geometry.schemes import SchemeLike
from ..sample.sample import Sample
from ..support.arguments import FilePath
from .multilinear.model import MultilinearModel
from .multilinear.modes import State, state_weights
from .multilinear.weights import FaceWeights, random_face
from .render.renderer import Renderer
from .storage import read_model, write_model

PRETRAINED = ("london",)


class UTAAM(MultilinearModel):
    """A model of face shape and texture over identity, pose, illumination and expression.

    Get one from `load_pretrained`, `load_model` or `build_model`.

    Examples
    --------
    >>> ua.load_pretrained()
    UTAAM(68 points, 102 people, 231 poses, 12 lights, 8 expressions)
    """

    name: str | None = None
    """The value of ``model=`` that finds this model: its pretrained name, or else its latest file's path."""

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self)

    def weights(
        self,
        identity: State = 0,
        yaw: float | None = None,
        pitch: float | None = None,
        expression: State = 0,
        illumination: State = 0,
    ) -> FaceWeights:
        """Find the mode weights of a face. The arguments are those of `synthesize`."""
        yaw = float(np.clip(0, *self.yaw_range) if yaw is None else yaw)
        pitch = float(np.clip(0, *self.pitch_range) if pitch is None else pitch)
        self.shape.views.check(yaw, pitch)
        people = state_weights(identity, self.identities, "identity")
        return FaceWeights(
            shape_identity=np.pad(people, (0, len(self.shape.factors[0]) - len(people))),
            texture_identity=people,
            yaw=yaw,
            pitch=pitch,
            expression=state_weights(expression, self.expressions, "expression"),
            illumination=state_weights(illumination, self.illuminations, "illumination"),
        )

    def synthesize(
        self,
        identity: State = 0,
        yaw: float | None = None,
        pitch: float | None = None,
        expression: State = 0,
        illumination: State = 0,
        size: int = 256,
        *,
        roll: float = 0.0,
        margin: float = MARGIN,
        scheme: SchemeLike = None,
    ) -> Sample:
        """Draw a chosen face on a plain grey background.

        Parameters
        ----------
        identity, expression, illumination : int, str, mapping or sequence of float
            An index, a label, or a mixture such as ``{"neutral": 0.3, "smiling": 0.7}``, whose weights are
            scaled to sum to 1.
        yaw, pitch : float, optional
            Degrees, positive to image-right and up, within `yaw_range` and `pitch_range`. By default the
            face is as near to frontal as the model reaches.
        size : int
            The side of the square image, in pixels.
        roll : float
            Degrees, clockwise.
        margin : float
            The room on each side of the points, as a share of their extent.
        scheme : Scheme or str, optional
            The landmark scheme to label the face in. By default it is the model's own.

        Returns
        -------
        dict
            A sample with ``image``, ``keypoints``, ``box``, ``visible``, ``synthetic`` and ``virtual``.

        Examples
        --------
        >>> ua.load_pretrained().synthesize(identity=7, yaw=30, size=128)["image"].shape
        (128, 128, 3)
        """
        weights = self.weights(identity, yaw, pitch, expression, illumination)
        return self.renderer.portrait(weights, size, roll, margin, scheme)

    def sample(
        self, seed: int | np.random.Generator | None = None, size: int = 256, *, scheme: SchemeLike = None
    ) -> Sample:
        """Draw a new person in a random pose, expression and light.

        Parameters
        ----------
        seed : int or numpy.random.Generator, optional
            The source of randomness. By default each call draws a different face.
        size : int
            The side of the square image, in pixels.
        scheme : Scheme or str, optional
            The landmark scheme to label the face in. By default it is the model's own.

        Returns
        -------
        dict
            A sample, as from `synthesize`.

        Examples
        --------
        >>> ua.load_pretrained().sample(seed=0, scheme="5")["keypoints"].shape
        (5, 2)
        """
        return self.renderer.portrait(random_face(self, np.random.default_rng(seed)), size, scheme=scheme)

    def save(self, path: FilePath) -> None:
        """Write the model to ``path``, as a versioned ``.npz`` file that `load_model` reads."""
        write_model(self, path)
        if self.name not in PRETRAINED:
            self.name = os.path.abspath(path)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the fields without the cached renderer. A pretrained model needs only its name.

        A spawned worker gets the fields of a pretrained model too, because it can share their memory.
        """
        if self.name in PRETRAINED and not get_spawning_popen():
            return load_pretrained, (self.name,)
        return _unpickled, (self.name, *(getattr(self, field.name) for field in fields(self)))

    def __repr__(self) -> str:
        return (
            f"UTAAM({self.n_points} points, {len(self.identities)} people, {len(self.shape.views)} poses, "
            f"{len(self.illuminations)} lights, {len(self.expressions)} expressions)"
        )


ModelLike = UTAAM | FilePath | None
"""A model, the path of one, a pretrained name, or None for the default pretrained model."""


def load_model(path: FilePath) -> UTAAM:
    """Open a saved model. No code runs from the file.

    Parameters
    ----------
    path : str or path-like
        A file that `UTAAM.save` or the ``build`` command wrote.

    Returns
    -------
    UTAAM
        The model in the file.

    Raises
    ------
    ValueError
        If the file is damaged. The message names it.

    Examples
    --------
    >>> ua.load_pretrained().save("copy.npz")
    >>> ua.load_model("copy.npz").n_points
    68
    """
    model = UTAAM(*read_model(path))
    model.name = os.path.abspath(path)
    return model


def load_pretrained(name: str = PRETRAINED[0]) -> UTAAM:
    """Open the model that comes with the package.

    Parameters
    ----------
    name : str
        The model's name. There is only ``"london"``.

    Returns
    -------
    UTAAM
        The same object on every call in a process.

    Examples
    --------
    >>> ua.load_pretrained().yaw_range
    (-85.0, 85.0)
    """
    if name not in PRETRAINED:
        raise ValueError(f"unknown pretrained model {name!r}: there is {', '.join(PRETRAINED)}")
    if name not in _bundled:
        model = load_model(Path(__file__).with_name(f"{name}.npz"))
        model.name = name
        _bundled.setdefault(name, model)
    return _bundled[name]


_bundled: dict[str, UTAAM] = {}


def _unpickled(name: str | None, *values: Any) -> UTAAM:
    model = UTAAM(*values)
    model.name = name
    return _bundled.setdefault(name, model) if name and name in PRETRAINED else model


def resolve_model(model: ModelLike) -> UTAAM:
    """Turn a ``model=`` argument into a model. A file is read again only if it has changed."""
    if isinstance(model, UTAAM):
        return model
    if model is None or (isinstance(model, str) and model in PRETRAINED):
        return load_pretrained(model or PRETRAINED[0])
    status = os.stat(model)
    return _load_shared(os.path.abspath(model), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=4)
def _load_shared(path: str, *_stamp: int) -> UTAAM:
    return load_model(path)
