"""The recipe for a network, as a transform."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ..edit.change import FaceChange
from ..edit.face_mix import Census, Mix
from ..edit.partners import Partners
from ..edit.plan import BLENDED, Plan
from ..geometry.schemes import SchemeLike
from ..model.multilinear.weights import MAX_YAW
from ..model.utaam import ModelLike
from ..pose.crossed_sides import Sides
from ..pose.dataset_scheme import settle_scheme
from ..sample.keys import GEOMETRY, PER_POINT, PERSON, Describes, Keys
from ..sample.sample import BOOKKEEPING, Sample, make_sample, moved_masks, own_keys, without
from ..sample.sequences import Samples
from ..sample.survey import Survey
from ..support.callers import RunFinder, current_reading, is_split
from ..support.progress import Progress
from .adapter import FaceTransform, split_faces
from .columns import Columns
from .face_changes import FaceChanges, change_each

_FOLLOWING_KINDS = ("image", "images", "bboxes")
"""The targets that can follow a change of person."""


class FaceMix(FaceTransform):
    """Return the face as it is or, at chances planned from ``real``, a turned, blended or virtual one.

    It supplies most of what the real faces lack: poses, closed eyes and, if they are few, other people. The
    new face lies in the same frame, at the old one's place and size and in the photo's colours. So a centre,
    scale or box that was worked out beforehand still holds.

    Parameters
    ----------
    real : the training faces, as any sequence of samples or of ``(image, keypoints)`` pairs. Small crops of
        up to 150 are kept as partners for blends, so leave the validation faces out.
    epochs : the length of the run. Given it, the kinds of face that ``real`` has enough of fade out.
    seed : makes a run repeatable, together with torch's own seed.
    max_yaw : lower it if your detector never sees profiles.
    describes : what the samples' own keys describe, such as ``{"age": "person"}``: one of ``"nothing"``,
        ``"person"``, ``"pose"``, ``"expression"``, ``"light"``, ``"points"`` and ``"visibility"``. Only
        those changes are made that keep each key true, or can update it.
    model : a model, a path or a pretrained name.
    scheme : the keypoints' scheme; by default told from ``real``.
    verbose : whether to print the plan on standard error.
    multiple_faces, visibility_column, depth_column : as in `RandomHeadPose`.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> mix = ua.FaceMix(real, seed=0)
    >>> image, keypoints = mix(real[0]["image"], real[0]["keypoints"])
    >>> image.shape == real[0]["image"].shape
    True
    """

    edits_faces = True

    def __init__(
        self,
        real: Samples | Mapping[str, Any],
        epochs: int | None = None,
        seed: int | None = None,
        max_yaw: float = MAX_YAW,
        describes: Describes = None,
        model: ModelLike = None,
        scheme: SchemeLike = None,
        verbose: bool = True,
        multiple_faces: bool = False,
        visibility_column: int | None = None,
        depth_column: int | None = None,
        p: float = 1.0,
    ) -> None:
        self.own_seed = seed
        super().__init__(p=p)
        self.set_random_seed(seed)
        self._partners: Partners | None = None
        if isinstance(real, Mapping):
            census, keys = Census(**real["census"]), Keys.with_roles(real["keys"], describes)
            self._mix = Mix(census, keys, model, scheme, max_yaw, epochs)
            self._partners = real.get("partners")
        else:
            survey = Survey(real, describes)
            scheme = settle_scheme(survey, model, scheme)
            self._mix = Mix.for_survey(survey, model, scheme, max_yaw, epochs)
            self._partners = self._mix.partners_from(survey)
            Sides(self._mix.editor.fitter, survey.shapes).report(survey.names, "renumber their points")
        census, keys = self._mix.census, self._mix.keys
        # What was learnt is kept in place of the samples, so that the transform can be saved.
        self.real = {"census": asdict(census), "keys": keys.roles}
        self.epochs, self.max_yaw, self.describes = epochs, max_yaw, keys.describes
        self.model, self.scheme, self.verbose = model, scheme, verbose
        self.multiple_faces = multiple_faces
        self.visibility_column, self.depth_column = visibility_column, depth_column
        self._progress, self._find_run = Progress(census.n_faces), RunFinder()
        self._sees_a_part: dict[tuple[int, ...], bool] = {}
        if verbose:
            print(f"utaam-augment: {self.plan}", file=sys.stderr)
            if self._mix.makes(BLENDED) and self._partners is None:
                print("  virtual faces stand in for the blended ones, for lack of photos", file=sys.stderr)

    @property
    def plan(self) -> Plan:
        """What was chosen: its ``sources``, and their ``shares()``."""
        return self._mix.plan

    def __repr__(self) -> str:
        return f"FaceMix({self._mix.census.n_faces:,} real faces, {self.plan.total():.0%} synthetic)"

    def get_dict_with_id(self) -> dict[str, Any]:
        # A replay stays in this process, so it can hold the photos that a saved pipeline leaves out.
        replayed = {"real": self.real | {"partners": self._partners}, "verbose": False}
        return super().get_dict_with_id() | replayed

    def apply_to_columns(self, data: dict[str, Any], columns: Columns, seed: int) -> dict[str, Any]:
        picture = self.picture_of(data)
        own = without(data, [*BOOKKEEPING, *filter(self.kind_of, data)])
        before = own | make_sample(picture, columns.points)
        keys = Keys.of_sample(before, self.describes)
        data = without(data, keys.leave_out(GEOMETRY, PER_POINT))
        held = self._mix.keys.held | keys.held
        for note in keys.notes(held - self._mix.keys.held):
            warnings.warn(note, stacklevel=1)
        if PERSON not in held and (reason := self._why_the_same_person(data, columns)):
            warnings.warn(f"no blended or virtual faces, since {reason} could not follow", stacklevel=1)
            held |= {PERSON}

        changes = self._changes(columns.points, picture.shape[:2], seed, held)
        if changes is None:
            return data
        out = self.applied(changes, data, columns)
        if "box" in data:
            out["box"] = changes.boxes(np.reshape(data["box"], (1, 4)))[0].astype(np.float32)
        flags = {"synthetic": True, "virtual": data.get("virtual") or changes.steps[0].virtual}
        out |= {key: flag for key, flag in flags.items() if key in data}
        if not keys.roles:
            return out
        shown = changes.visible(keys.with_visibility(before)["visible"])
        after = without(before, own.keys() - data.keys()) | moved_masks(before, changes.mask)
        after |= {"keypoints": changes.faces.reshape(-1, 2), "visible": shown}
        after = keys.following(before, after, changes.points)
        return out | {key: after[key] for key in own_keys(after)}

    def _why_the_same_person(self, data: dict[str, Any], columns: Columns) -> str | None:
        if columns.depth is not None:
            return "the points' depths"
        if len(columns.points) > self._mix.editor.fitter.points.n_points and self.multiple_faces:
            return "the photo's other faces"
        for key, value in data.items():
            is_target = key != "keypoints" and self.kind_of(key) not in (None, *_FOLLOWING_KINDS)
            if is_target and value is not None and len(value):
                return repr(key)
        return None

    def _changes(
        self, points: np.ndarray, size: tuple[int, int], seed: int, held: frozenset[str]
    ) -> FaceChanges | None:
        rng, plan = np.random.default_rng(seed), self._mix.plan_holding(held)
        epoch = self._progress.serve(self._find_run()) if self.epochs else 0
        mixes = self._mix.editor.fitter.points

        def change(face: np.ndarray, others: np.ndarray | None) -> FaceChange | None:
            if len(face):
                mixes.check_count(len(face))
            if (source := plan.draw(epoch, rng)) is None:
                return None
            return self._mix.change(source, face, size, rng, self._partner, held, others)

        return change_each(split_faces(points, mixes.n_points, self.multiple_faces), change)

    def _partner(self, points: np.ndarray, rng: np.random.Generator) -> Sample | None:
        if self._partners is None or self._is_read_for_a_part():
            return None
        return self._partners.draw(points, rng)

    def _is_read_for_a_part(self) -> bool:
        """Whether the faces were split after the plan, so that a partner might be a validation face."""
        reading, n_faces = current_reading(), self._mix.census.n_faces
        datasets = reading.datasets
        reader = reading.in_loader, *map(id, datasets)
        if reader not in self._sees_a_part:
            whole = [dataset for dataset in datasets if len(dataset) == n_faces]
            is_part = bool(whole) and (len(datasets[-1]) < n_faces or any(map(is_split, whole)))
            if is_part:
                warnings.warn(
                    "virtual faces stand in for the blended ones, which could cross this split. "
                    "Split the real faces first, and give FaceMix the training part",
                    stacklevel=1,
                )
            self._sees_a_part[reader] = is_part
        return self._sees_a_part[reader]
