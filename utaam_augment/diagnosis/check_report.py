"""The result of checking a training set, as lists, as text, and as a sheet of the suspects."""

import textwrap
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ..edit.census import BAND_EDGES, Census
from ..io.annotations import Annotations
from ..io.face import Face
from ..io.images import write_figure
from ..model.multilinear.weights import USUAL_PITCH
from ..sample.sample import as_sample
from ..sample.sequences import Samples, underlying
from ..support.arguments import FilePath, printable
from .pictures import LEGEND, TILE_INCHES, Tile, draw_tiles

_ENOUGH_FACES, _ENOUGH_SHARE = 100, 0.02
"""A set lacks a kind of face unless it has both this many of them and this share."""
MOST_SHOWN = 60
_COLUMNS = 6
_CAPTION_LETTERS = 31


class CheckReport:
    """The result of `check`. Printing it gives everything below, with the faces' files.

    Attributes
    ----------
    suspects : list of int
        The indices of the faces whose labels are probably wrong, worst first.
    reasons : dict of int to str
        The reason for each suspect. Points are numbered from 0.
    counts : dict of str to int
        The number of faces in each range of yaw and pitch, and with closed eyes or an open mouth. It leaves
        out what the points cannot tell.
    lacks : list of str
        The keys of ``counts`` with under 100 faces, or under 2% of them.
    shared : list of (int, int)
        The indices, in the training set and in the test set, of faces that come from the same photo.
    """

    def __init__(
        self,
        faces: Samples,
        reasons: dict[int, str],
        found: np.ndarray,
        census: Census | None,
        test: Samples | None,
        shared: list[tuple[int, int]],
    ) -> None:
        self._faces = faces
        self._test = test
        self._found = {index: found[index].copy() for index in reasons}
        self._was_compared = bool(np.isfinite(found).any())
        self.reasons = reasons
        self.suspects = list(reasons)
        self.counts = _counts(census) if census else {}
        enough = max(_ENOUGH_FACES, _ENOUGH_SHARE * len(faces))
        self.lacks = [kind for kind, count in self.counts.items() if count < enough]
        self.shared = shared

    def __repr__(self) -> str:
        lines = [f"{len(self._faces):,} faces"]
        for kind, count in self.counts.items():
            lines.append(f"  {kind:20}{count:8,}{'  too few' if kind in self.lacks else ''}")
        if not self.counts:
            lines.append("Their poses are unknown, since the points fit no scheme; give scheme= or --scheme.")
        if self.lacks:
            lines.append("ua.FaceMix adds such faces.")
        lines.append("")
        if not self._was_compared:
            lines.append("The labels were not compared with their photos, since the faces are too few.")
        if self.suspects:
            lines += [f"{len(self.suspects):,} face(s) whose labels may be wrong, worst first:"]
            lines += [f"  {_name(self._faces, index)}: {reason}" for index, reason in self.reasons.items()]
        else:
            lines.append("No suspect was found.")
        annotations = getattr(self._faces, "annotations", None)
        if isinstance(annotations, Annotations) and annotations.off_image:
            lines.append("These faces were left out on reading, because their points lie off their photos:")
            lines += [f"  {photo}" for photo in annotations.off_image]
        if self._test is not None:
            lines += ["", *self._shared_lines(self._test)]
        return "\n".join(map(printable, lines))

    def _shared_lines(self, test: Samples) -> list[str]:
        pairs = dict.fromkeys(f"  {_photo(self._faces, a)} = {_photo(test, b)}" for a, b in self.shared)
        if not pairs:
            return ["No photo is in both the training set and the test set."]
        return [f"{len(pairs):,} training photo(s) that are in the test set too:", *pairs]

    def save(self, path: FilePath) -> None:
        """Save a sheet of the worst 60 suspects, with their labels and the second opinion.

        Parameters
        ----------
        path : str or path
            The file to write, such as a ``.png`` or ``.pdf``.
        """
        tiles = []
        for index in self.suspects[:MOST_SHOWN]:
            with suppress(ValueError, OSError):  # A photo that cannot be read has nothing to show.
                sample = as_sample(self._faces[index])
                tile = Tile.of(sample["image"], sample["keypoints"], self._found[index])
                name = Path(_photo(self._faces, index)).name[-_CAPTION_LETTERS:]
                tiles.append(
                    (tile, f"{printable(name)}\n{textwrap.fill(self.reasons[index], _CAPTION_LETTERS)}")
                )
        rows = -(-len(tiles) // _COLUMNS)
        figure = Figure(
            figsize=(_COLUMNS * TILE_INCHES, 0.5 + 1.25 * rows * TILE_INCHES), layout="constrained"
        )
        figure.suptitle(f"Suspects, worst first. {LEGEND}" if tiles else "There is no suspect to show.")
        draw_tiles(figure, tiles, _COLUMNS)
        write_figure(path, figure)


def _counts(census: Census) -> dict[str, int]:
    bands = (f"yaw {low:g}-{high:g}" for low, high in pairwise(BAND_EDGES))
    counts: dict[str, float | None] = dict(zip(bands, census.counts, strict=True))
    for way, count in zip(("down", "up"), census.n_pitched, strict=True):
        counts[f"pitch over {USUAL_PITCH:g} {way}"] = count
    counts |= {"closed eyes": census.n_closed, "open mouth": census.n_open}
    return {kind: round(count) for kind, count in counts.items() if count is not None}


def _record(samples: Samples, index: int) -> Face | None:
    """Find the record that a sample was read from, if one of our readers made it."""
    source, place = underlying(samples, index)
    records = getattr(source, "faces", None)
    record = records[place] if isinstance(records, Sequence) and place < len(records) else None
    return record if isinstance(record, Face) else None


def _photo(samples: Samples, index: int) -> str:
    record = _record(samples, index)
    return str(record.image) if record else f"sample {index}"


def _name(samples: Samples, index: int) -> str:
    """Name a face by its photo, and by the place of its labels unless those lie beside the photo."""
    record = _record(samples, index)
    if record and record.source and Path(record.source).with_suffix("") != record.image.with_suffix(""):
        return f"{record.image} ({record.source})"
    return _photo(samples, index)
