"""How much of each kind of synthetic face a network should see, given the real faces that it has."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

BAND_EDGES = (0.0, 30.0, 60.0, 90.0)
"""Degrees of yaw, either way."""
_HALF_NEEDED, _STEEPNESS = 560, 1.7
"""A band with this many real faces needs half the synthetic ones of an empty band; the need falls so fast."""
_FRONT_SHARE, _CLOSED_SHARE, _MOST_SYNTHETIC = 0.75, 0.05, 0.88
"""The shares of the items for a user who has no frontal faces, and no closed eyes."""
_TURNED_SHARE = (0.035, 0.09)
"""An empty band's share, beside many frontal faces and beside none. A small share of a missing pose buys
nearly all the gain there, and it costs more the better the faces that it replaces."""
_KEPT = 0.7
"""The most of its share that a band keeps to the end. With none, a network forgets profiles."""
_PROFILE_YAW = BAND_EDGES[2]
_MANY_FRONTAL, _PROFILES_KEPT = (1000, 1400), (1.0, 0.2)
"""Between these counts of frontal faces, what profiles keep is cut by this factor. Beside many real faces,
profiles are the one source that raises the error near the front. Beside fewer, cutting them gains nothing."""
_FADE = (0.3, 0.8)
"""The shares fall between these parts of the run."""
_FRONT_KINDS = {"blended": 0.55, "re-posed": 0.05, "virtual": 0.4}
"""Near the front, new people teach far more than the same ones turned a little."""
_TURNED_KINDS = {"re-posed": 0.5, "virtual": 0.5}


def _need(count: float) -> float:
    """From 1 with no real faces of some sort, toward 0 with many."""
    return float(1 / (1 + (count / _HALF_NEEDED) ** _STEEPNESS))


@dataclass(frozen=True)
class Source:
    """One kind of face in one band of yaw, and its share of all items at the run's start and end."""

    kind: str
    yaws: tuple[float, float] | None
    """None if the real faces keep their poses."""
    start: float
    end: float

    def __str__(self) -> str:
        return self.kind if self.yaws is None else f"{self.kind} at {self.yaws[0]:g}-{self.yaws[1]:g}"


@dataclass(frozen=True)
class Plan:
    """What an `AugmentedDataset` chose. ``counts`` are the real faces in each band of yaw."""

    counts: tuple[int, ...]
    sources: tuple[Source, ...]
    epochs: int | None

    @classmethod
    def for_faces(
        cls,
        yaws: np.ndarray,
        closed: float,
        n_faces: int,
        max_yaw: float,
        kinds: set[str],
        epochs: int | None,
    ) -> "Plan":
        """From a sample of ``n_faces``: its ``yaws``, and the share of it with ``closed`` eyes.

        ``kinds`` are those of face that can be made.
        """
        counts = np.histogram(np.abs(yaws), [*BAND_EDGES[:-1], np.inf])[0] * n_faces / max(len(yaws), 1)
        turned_share = float(np.interp(_need(counts[0]), (0, 1), _TURNED_SHARE))
        profiles_kept = float(np.interp(counts[0], _MANY_FRONTAL, _PROFILES_KEPT))
        rows: list[tuple[str, tuple[float, float] | None, float, float]] = []
        for (low, high), need in zip(pairwise(BAND_EDGES), map(_need, counts), strict=True):
            if low and low >= max_yaw:
                break
            parts = {
                kind: part for kind, part in (_TURNED_KINDS if low else _FRONT_KINDS).items() if kind in kinds
            }
            share = need * (turned_share if low else _FRONT_SHARE) / sum(parts.values())
            kept = _KEPT * need * (profiles_kept if low >= _PROFILE_YAW else 1)
            rows += [(kind, (low, min(high, max_yaw)), share * part, kept) for kind, part in parts.items()]
        if "closed eyes" in kinds:
            need = _need(closed * n_faces)
            rows.append(("closed eyes", None, _CLOSED_SHARE * need, need))
        scale = min(1.0, _MOST_SYNTHETIC / sum(row[2] for row in rows))
        sources = (
            Source(kind, band, scale * share, scale * share * kept) for kind, band, share, kept in rows
        )
        return cls(tuple(np.rint(counts).astype(int).tolist()), tuple(sources), epochs)

    def shares(self, epoch: int) -> np.ndarray:
        """Each source's share of the items. With no number of epochs, it is its mean over a run."""
        faded = 1 - sum(_FADE) / 2
        if self.epochs is not None:
            faded = float(np.interp((epoch + 0.5) / self.epochs, _FADE, (0, 1)))
        return np.array([source.start + faded * (source.end - source.start) for source in self.sources])

    def total(self, epoch: int) -> float:
        return float(self.shares(epoch).sum())

    def __str__(self) -> str:
        bands = zip(self.counts, pairwise(BAND_EDGES), strict=True)
        counts = ", ".join(f"{n:,} at {low:g}-{high:g}" for n, (low, high) in bands)
        lines = [f"real faces by degrees of yaw: {counts}"]
        first, last = self.shares(0), self.shares((self.epochs or 1) - 1)
        for source, start, end in zip(self.sources, first, last, strict=True):
            shares = f"{start:.1%}" + (f", fading to {end:.1%}" if self.epochs else "")
            lines.append(f"  {source}: {shares}")
        return "\n".join(lines)
