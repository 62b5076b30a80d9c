"""Covering faces at random, as they are or after another edit."""

from collections.abc import Mapping

import numpy as np

from ...support.forking import call_before_forks
from ..change import FaceChange
from ..editor import Editor
from .kinds import draw_kind
from .occlusion import Occlusion, draw_sprites

_ATTEMPTS = 3


class Covered(FaceChange):
    """An edit of a face, and then an occluder on the result."""

    def __init__(self, edit: FaceChange, occlusion: Occlusion) -> None:
        self.given = edit.given
        self.virtual = edit.virtual
        self.description = f"{edit.description}, {occlusion.description}"
        self._edit = edit
        self._occlusion = occlusion

    @property
    def landmarks(self) -> np.ndarray:
        return self._edit.landmarks

    def facing_given(self, before: np.ndarray) -> np.ndarray:
        return self._edit.facing_given(before)

    def visible_given(self, before: np.ndarray) -> np.ndarray:
        return self._occlusion.visible_given(self._edit.visible_given(before))

    def image(self, image: np.ndarray) -> np.ndarray:
        return self._occlusion.image(self._edit.image(image))

    def mask(self, mask: np.ndarray) -> np.ndarray:
        return self._edit.mask(mask)

    def depths(self, given: np.ndarray) -> np.ndarray:
        return self._edit.depths(given)

    def points(self, points: np.ndarray) -> np.ndarray:
        return self._edit.points(points)


def prepared(shares: dict[str, float]) -> dict[str, float]:
    """Return the ``shares``, and have the sprites of their kinds drawn before any worker is forked."""
    for kind in shares:
        call_before_forks(draw_sprites, kind)
    return shares


def cover(
    edit: FaceChange | None,
    shares: Mapping[str, float],
    editor: Editor,
    points: np.ndarray,
    shape: tuple[int, ...],
    rng: np.random.Generator,
    others: np.ndarray | None = None,
) -> FaceChange | None:
    """Add an occluder, at each kind's share, to the ``edit`` of the face at ``points``.

    ``edit`` may be None. No occluder is laid over ``others``, the (K, n, 2) points of the other faces.
    """
    kind = draw_kind(shares, rng)
    face = editor.face(edit.landmarks if edit else points) if kind else None
    if kind is None or face is None:
        return edit
    for _ in range(_ATTEMPTS):
        occlusion = Occlusion(kind, face, shape, rng)
        if others is None or not occlusion.covers(others.reshape(-1, 2)).any():
            return Covered(edit, occlusion) if edit else occlusion
    return edit
