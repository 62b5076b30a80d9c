"""How much of each kind of synthetic face a network or a cascade should train on, given the real faces."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..model.multilinear.point_map import PointMap

BLENDED, TURNED, VIRTUAL, CLOSED = "blended", "re-posed", "virtual", "closed eyes"

BAND_EDGES = (0.0, 30.0, 60.0, 90.0)
"""Degrees of yaw, either way."""
_HALF_NEEDED = 560
"""A band with this many real faces needs half as many synthetic ones as an empty band."""
_STEEPNESS = 1.7
"""The exponent with which that need falls as the number of real faces grows."""
_FRONT_SHARE, _CLOSED_SHARE = 0.75, 0.05
"""The shares of items that are synthetic frontal or closed-eyed faces, for a user with no real such faces."""
_MOST_SYNTHETIC = 0.88
_TURNED_SHARE = (0.035, 0.09)
"""The share of an empty band of turned faces, when there are many real frontal faces and when there are none.

A small share of a missing pose brings nearly all the gain at that pose. It costs more, the better the real
faces that it replaces.
"""
_KEPT = 0.7
"""In a fading plan, a band keeps at most this much of its share. With none, a network forgets the pose."""
_FADE = (0.3, 0.8)
"""The shares of a fading plan start and stop falling at these fractions of the run."""
_FRONT_KINDS = {BLENDED: 0.55, TURNED: 0.05, VIRTUAL: 0.4}
"""Near the front, new people teach far more than the same ones turned a little."""
_TURNED_KINDS = {TURNED: 0.5, VIRTUAL: 0.5}
LEAST_TO_BLEND = 10
"""With fewer real faces than this, too few have a blending partner in a similar pose."""
_DETECTOR_SOURCE = 6000
"""A cascade trains on about this many faces of each synthetic kind."""
_DETECTOR_COPIES = (2, 16)


def _need(count: float) -> float:
    """Rate the need for synthetic faces: 1 with no real faces of some sort, falling toward 0 with many."""
    return float(1 / (1 + (count / _HALF_NEEDED) ** _STEEPNESS))


def impossible_kinds(points: PointMap | None) -> dict[str, str]:
    """Tell which kinds of face cannot be labelled with these points, and why. None is an unknown scheme."""
    if points is None:
        reason = "the points fit no built-in scheme, and none was inferred; give scheme= or --scheme"
        return {TURNED: reason, VIRTUAL: reason}
    return {} if points.known.all() else {VIRTUAL: "the scheme does not say where every point lies"}


def detector_amounts(n_faces: int) -> dict[str, int]:
    """Choose what a cascade trains on: re-posed copies and blends of each photo, and virtual faces in all."""
    copies = int(np.clip(round(_DETECTOR_SOURCE / n_faces), *_DETECTOR_COPIES))
    blends = copies if LEAST_TO_BLEND <= n_faces <= _HALF_NEEDED else 0
    return {TURNED: copies, VIRTUAL: _DETECTOR_SOURCE, BLENDED: blends}


@dataclass(frozen=True)
class Source:
    """One kind of face in one band of yaw, and its share of all items."""

    kind: str
    yaws: tuple[float, float] | None
    """The band in degrees, or None if the faces keep their own poses."""
    start: float
    end: float
    """The share at the end of a run, if the plan fades."""

    def __str__(self) -> str:
        return self.kind if self.yaws is None else f"{self.kind} at {self.yaws[0]:g}-{self.yaws[1]:g}"


@dataclass(frozen=True)
class Plan:
    """The kinds and shares of synthetic faces that a `FaceMix` or an `AugmentedDataset` chose.

    Attributes
    ----------
    counts : tuple of int
        The number of real faces in each band of yaw.
    sources : tuple of Source
        The kinds of synthetic face, each with its band and its share.
    epochs : int or None
        The length of the run over which the shares fade, or None if they are constant.
    notes : tuple of str
        The reasons why some kinds of face are not made.
    """

    counts: tuple[int, ...]
    sources: tuple[Source, ...]
    epochs: int | None
    notes: tuple[str, ...] = ()

    @classmethod
    def for_faces(
        cls,
        counts: Collection[int],
        n_closed: float,
        max_yaw: float,
        kinds: Collection[str],
        epochs: int | None,
        notes: Collection[str] = (),
    ) -> "Plan":
        """Plan the synthetic faces for a set of real ones.

        Parameters
        ----------
        counts : collection of int
            The number of real faces in each band of yaw.
        n_closed : float
            The number of them that have closed eyes.
        max_yaw : float
            The largest yaw of a synthetic face, in degrees.
        kinds : collection of str
            The kinds of synthetic face that can be made.
        epochs : int or None
            The length of the run over which the shares fade.
        notes : collection of str
            The reasons why other kinds are not made.
        """
        needs = list(map(_need, counts))
        turned_share = float(np.interp(needs[0], (0, 1), _TURNED_SHARE))
        rows: list[tuple[str, tuple[float, float] | None, float, float]] = []
        for (low, high), need in zip(pairwise(BAND_EDGES), needs, strict=True):
            is_frontal = low == 0
            if not is_frontal and low >= max_yaw:
                break
            wanted = _FRONT_KINDS if is_frontal else _TURNED_KINDS
            parts = {kind: part for kind, part in wanted.items() if kind in kinds}
            # Near the front, a synthetic face takes the place of a real one of the same pose, which is worth
            # more the more such faces there are. So the need counts twice.
            share = need * (_FRONT_SHARE * need if is_frontal else turned_share)
            yaws = low, min(high, max_yaw)
            for kind, part in parts.items():
                rows.append((kind, yaws, share * part / sum(parts.values()), _KEPT * need))
        if CLOSED in kinds:
            rows.append((CLOSED, None, _CLOSED_SHARE * _need(n_closed), _need(n_closed)))
        total = sum(share for _, _, share, _ in rows)
        scale = _MOST_SYNTHETIC / max(total, _MOST_SYNTHETIC)
        sources = [Source(kind, band, scale * size, scale * size * kept) for kind, band, size, kept in rows]
        return cls(tuple(counts), tuple(sources), epochs, tuple(notes))

    def shares(self, epoch: int = 0) -> np.ndarray:
        """Return each source's share of the items in this epoch."""
        faded = 0.0 if self.epochs is None else float(np.interp((epoch + 0.5) / self.epochs, _FADE, (0, 1)))
        return np.array([source.start + faded * (source.end - source.start) for source in self.sources])

    def total(self, epoch: int = 0) -> float:
        """Return the share of the items that are synthetic in this epoch."""
        return float(self.shares(epoch).sum())

    def draw(self, epoch: int, rng: np.random.Generator) -> Source | None:
        """Draw the source of one item. None means that the real face is kept."""
        place = int(np.searchsorted(self.shares(epoch).cumsum(), rng.random(), "right"))
        return self.sources[place] if place < len(self.sources) else None

    def __str__(self) -> str:
        bands = zip(self.counts, pairwise(BAND_EDGES), strict=True)
        counts = ", ".join(f"{n:,} at {low:g}-{high:g}" for n, (low, high) in bands)
        lines = [f"real faces by degrees of yaw: {counts}"]
        first, last = self.shares(0), self.shares((self.epochs or 1) - 1)
        for source, start, end in zip(self.sources, first, last, strict=True):
            shares = f"{start:.1%}" + (f", fading to {end:.1%}" if self.epochs else "")
            lines.append(f"  {source}: {shares}")
        return "\n".join([*lines, *(f"  {note}" for note in self.notes)])
