"""How much of each kind of synthetic face a network or a cascade should train on, given the real faces."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ..model.multilinear.point_map import PointMap
from ..model.multilinear.weights import USUAL_PITCH
from ..support.arguments import Range
from .census import BAND_EDGES, Census

BLENDED, TURNED, VIRTUAL, CLOSED = "blended", "re-posed", "virtual", "closed eyes"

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
_PITCHED_SHARE = 0.8
"""The share of steeply pitched faces, up or down, relative to that of a band of turned ones."""
_PITCHED_YAW = 40.0
_COVERED_SHARE = 0.4
"""The share of items that are partly covered, for a user with very few faces."""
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
_DETECTOR_FRONT_SHARE = 0.4


def _need(count: float) -> float:
    """Rate the need for synthetic faces: 1 with no real faces of some sort, falling toward 0 with many."""
    return float(1 / (1 + (count / _HALF_NEEDED) ** _STEEPNESS))


def covered_share(n_faces: int) -> float:
    """Choose the share of faces to cover. Labels seldom say what is covered, so it goes by their count."""
    return _COVERED_SHARE * _need(n_faces)


def impossible_kinds(points: PointMap | None) -> dict[str, str]:
    """Tell which kinds of face cannot be labelled with these points, and why. None is an unknown scheme."""
    if points is None:
        reason = "the points fit no built-in scheme, and none was inferred; give scheme= or --scheme"
        return {TURNED: reason, VIRTUAL: reason}
    return {} if points.known.all() else {VIRTUAL: "the scheme does not say where every point lies"}


def detector_amounts(n_faces: int) -> dict[str, int]:
    """Choose what a cascade trains on: re-posed copies and blends of each photo, and virtual faces in all."""
    copies = int(np.clip(round(_DETECTOR_SOURCE / n_faces), *_DETECTOR_COPIES)) if n_faces else 0
    blends = copies if LEAST_TO_BLEND <= n_faces <= _HALF_NEEDED else 0
    return {TURNED: copies, VIRTUAL: round(_DETECTOR_SOURCE / (1 - frontal_share(n_faces))), BLENDED: blends}


def frontal_share(n_faces: int) -> float:
    """Choose the share of a cascade's virtual faces that stay near the front. The rest take every pose."""
    return _DETECTOR_FRONT_SHARE if n_faces <= _HALF_NEEDED else 0.0


@dataclass(frozen=True)
class Source:
    """One kind of face in one range of poses, and its share of all items.

    Attributes
    ----------
    yaws, pitches : pair of float or None
        The ranges in degrees, of which yaw is to either side. None means that the faces keep their poses.
    start, end : float
        The share at the start of a run, and at its end if the plan fades.
    """

    kind: str
    yaws: Range | None
    pitches: Range | None
    start: float
    end: float

    @property
    def is_steep(self) -> bool:
        return self.pitches is not None and max(map(abs, self.pitches)) > USUAL_PITCH

    def __str__(self) -> str:
        if self.pitches and self.is_steep:
            low, high = sorted(map(abs, self.pitches))
            return f"{self.kind}, pitched {low:g}-{high:g} {'up' if self.pitches[0] > 0 else 'down'}"
        return self.kind if self.yaws is None else f"{self.kind} at {self.yaws[0]:g}-{self.yaws[1]:g}"


def _sources(census: Census, max_yaw: float, pitches: Range, kinds: Collection[str]) -> list[Source]:
    """Give each group of faces a share by its need, and split that among the ``kinds`` that can be made."""
    sources = []

    def add(wanted: dict[str, float], yaws: Range, band: Range, share: float, need: float) -> None:
        parts = {kind: part for kind, part in wanted.items() if kind in kinds}
        for kind, part in parts.items():
            start = share * part / sum(parts.values())
            sources.append(Source(kind, yaws, band, start, start * _KEPT * need))

    lowest, highest = pitches
    usual = min(max(-USUAL_PITCH, lowest), highest), min(max(USUAL_PITCH, lowest), highest)
    front_need, *side_needs = map(_need, census.counts)
    # Near the front, a synthetic face takes the place of a real one of the same pose, which is worth more the
    # more such faces there are. So the need counts twice.
    add(_FRONT_KINDS, (0, min(BAND_EDGES[1], max_yaw)), usual, _FRONT_SHARE * front_need**2, front_need)
    turned_share = float(np.interp(front_need, (0, 1), _TURNED_SHARE))
    for (low, high), need in zip(pairwise(BAND_EDGES[1:]), side_needs, strict=True):
        if low < max_yaw:
            add(_TURNED_KINDS, (low, min(high, max_yaw)), usual, need * turned_share, need)
    steep_bands = (lowest, usual[0]), (usual[1], highest)
    for band, need in zip(steep_bands, map(_need, census.n_pitched), strict=True):
        if band[0] < band[1]:
            add(
                _TURNED_KINDS,
                (0, min(_PITCHED_YAW, max_yaw)),
                band,
                need * _PITCHED_SHARE * turned_share,
                need,
            )
    if CLOSED in kinds:
        need = _need(census.n_closed or 0)
        sources.append(Source(CLOSED, None, None, _CLOSED_SHARE * need, _CLOSED_SHARE * need**2))
    scale = _MOST_SYNTHETIC / max(sum(source.start for source in sources), _MOST_SYNTHETIC)
    return [replace(source, start=scale * source.start, end=scale * source.end) for source in sources]


@dataclass(frozen=True)
class Plan:
    """The kinds and shares of synthetic faces that a `FaceMix` or an `AugmentedDataset` chose.

    Attributes
    ----------
    counts : tuple of int
        The number of real faces in each band of yaw.
    n_pitched : tuple of int
        The number that are pitched down, and up, by more than 25 degrees.
    sources : tuple of Source
        The kinds of synthetic face, each with its poses and its share.
    occluders : mapping of str to float
        The share of the items that each kind of occluder covers, whichever source they come from.
    epochs : int or None
        The length of the run over which the sources' shares fade, or None if they are constant.
    notes : tuple of str
        The reasons why some kinds of face are not made.
    """

    counts: tuple[int, ...]
    n_pitched: tuple[int, ...]
    sources: tuple[Source, ...]
    occluders: Mapping[str, float]
    epochs: int | None
    notes: tuple[str, ...] = ()

    @classmethod
    def for_faces(
        cls,
        census: Census,
        max_yaw: float,
        pitches: Range,
        kinds: Collection[str],
        occluders: Mapping[str, float],
        epochs: int | None,
        notes: Collection[str] = (),
    ) -> "Plan":
        """Plan faces of these ``kinds``, up to ``max_yaw`` and within the range of ``pitches``."""
        sources = tuple(_sources(census, max_yaw, pitches, kinds))
        return cls(tuple(census.counts), tuple(census.n_pitched), sources, occluders, epochs, tuple(notes))

    def shares(self, epoch: int = 0) -> np.ndarray:
        """Return each source's share of the items in this epoch."""
        faded = 0.0 if self.epochs is None else float(np.interp((epoch + 0.5) / self.epochs, _FADE, (0, 1)))
        return np.array([source.start + faded * (source.end - source.start) for source in self.sources])

    def total(self, epoch: int = 0) -> float:
        """Return the share of the items that are synthetic or covered in this epoch."""
        return float(1 - (1 - self.shares(epoch).sum()) * (1 - sum(self.occluders.values())))

    def draw(self, epoch: int, rng: np.random.Generator) -> Source | None:
        """Draw the source of one item. None means that the real face is kept."""
        place = int(np.searchsorted(self.shares(epoch).cumsum(), rng.random(), "right"))
        return self.sources[place] if place < len(self.sources) else None

    def __str__(self) -> str:
        bands = zip(self.counts, pairwise(BAND_EDGES), strict=True)
        counts = ", ".join(f"{n:,} at {low:g}-{high:g}" for n, (low, high) in bands)
        down, up = self.n_pitched
        pitched = f"pitched past {USUAL_PITCH:g}: {up:,} up, {down:,} down"
        lines = [f"real faces by degrees of yaw: {counts}; {pitched}"]
        first, last = self.shares(0), self.shares((self.epochs or 1) - 1)
        for source, start, end in zip(self.sources, first, last, strict=True):
            shares = f"{start:.1%}" + (f", fading to {end:.1%}" if self.epochs else "")
            lines.append(f"  {source}: {shares}")
        if self.occluders:
            kinds = ", ".join(f"{kind} {share:.1%}" for kind, share in self.occluders.items())
            lines.append(f"  covered, among all items: {kinds}")
        return "\n".join([*lines, *(f"  {note}" for note in self.notes)])
