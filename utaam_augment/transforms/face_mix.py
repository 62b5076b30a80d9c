"""The recommended mix of real and synthetic faces for training a network, as a transform."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ..edit.census import Census
from ..edit.change import FaceChange
from ..edit.face_mix import Mix
from ..edit.occluders.kinds import Occluders
from ..edit.partners import Partners
from ..edit.plan import BLENDED, Plan
from ..geometry.schemes import SchemeLike
from ..model.multilinear.weights import MAX_PITCH, MAX_YAW
from ..model.utaam import ModelLike
from ..pose.crossed_sides import Sides
from ..pose.dataset_scheme import settle_scheme
from ..sample.keys import GEOMETRY, OCCLUSION, PER_POINT, PERSON, Describes, Keys
from ..sample.sample import BOOKKEEPING, Sample, make_sample, moved_masks, own_keys, without
from ..sample.sequences import Samples
from ..sample.survey import Survey
from ..support.callers import RunFinder, current_reading, is_split
from ..support.progress import Progress
from .adapter import FaceTransform, split_faces
from .columns import Columns
from .face_changes import FaceChanges, change_each

_FOLLOWING_KINDS = ("image", "images", "bboxes")
"""The kinds of target that stay right when the face is replaced by another person's."""


class FaceMix(FaceTransform):
    """Keep the face, or replace it by a turned, blended or virtual one, at rates planned from ``real``.

    The plan favours what the real faces lack: poses, closed eyes and, if they are few, people and occluders.
    The new face lies in the same frame, at the old one's place and size and in the photo's colours. So a
    centre, scale or box that was worked out beforehand still holds.

    ``multiple_faces``, ``visibility_column``, ``depth_column`` and ``p`` are as in `RandomHeadPose`.

    Parameters
    ----------
    real : sequence
        The training faces, as samples or ``(image, keypoints)`` pairs. Small crops of up to 150 of them are
        kept as partners for blends, so leave the validation faces out.
    epochs : int, optional
        The length of the training run. If given, the kinds of synthetic face that ``real`` already has
        enough of fade out over the run.
    seed : int, optional
        Makes a run repeatable, together with torch's own seed.
    max_yaw : float
        The greatest yaw of a new face, in degrees. Lower it if your detector never sees profiles.
    describes : mapping of str to str, optional
        What each of the samples' own keys describes, such as ``{"age": "person"}``. The choices are
        ``"nothing"``, ``"person"``, ``"pose"``, ``"expression"``, ``"light"``, ``"occlusion"``,
        ``"points"`` and ``"visibility"``. A change is made only if every key stays true or is updated.
    model : UTAAM, path or str, optional
        The face model, its file, or the name of a pretrained one.
    scheme : Scheme, str or int, optional
        The keypoints' scheme. By default it is inferred from ``real``.
    verbose : bool
        Whether to print the plan on standard error.
    max_pitch : float
        The greatest pitch of a new face, up or down. The default is 45 degrees.
    occluders : float or mapping of str to float, optional
        The share of the faces that are partly covered, as by `RandomOcclusion`, or that share for each kind,
        such as ``{"mask": 0.2, "hand": 0.1}``. By default it falls from 40% as the real faces grow in number.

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
        max_pitch: float = MAX_PITCH,
        occluders: Occluders | None = None,
    ) -> None:
        self.own_seed = seed
        super().__init__(p=p)
        self.set_random_seed(seed)
        self._partners: Partners | None = None
        settings: dict[str, Any] = dict(
            max_yaw=max_yaw, max_pitch=max_pitch, occluders=occluders, epochs=epochs
        )
        if isinstance(real, Mapping):
            census = Census(**real["census"])
            keys = Keys.with_roles(real["keys"], describes)
            self._mix = Mix(census, keys, model, scheme, **settings)
            self._partners = real.get("partners")
        else:
            survey = Survey(real, describes)
            scheme = settle_scheme(survey, model, scheme)
            self._mix = Mix.for_survey(survey, model, scheme, **settings)
            self._partners = self._mix.partners_from(survey)
            Sides(self._mix.editor.fitter, survey.shapes).report(survey.names, "renumber their points")
        # Keep the census in place of the samples, so that the transform can be saved.
        self.real = {"census": asdict(self._mix.census), "keys": self._mix.keys.roles}
        self.epochs = epochs
        self.max_yaw = max_yaw
        self.max_pitch = max_pitch
        self.occluders = occluders
        self.describes = self._mix.keys.describes
        self.model = model
        self.scheme = scheme
        self.verbose = verbose
        self.multiple_faces = multiple_faces
        self.visibility_column = visibility_column
        self.depth_column = depth_column
        self._progress = Progress(self._mix.census.n_faces)
        self._find_run = RunFinder()
        self._sees_a_part: dict[tuple[int, ...], bool] = {}
        if verbose:
            print(f"utaam-augment: {self.plan}", file=sys.stderr)
            if self._mix.makes(BLENDED) and self._partners is None:
                print("  virtual faces stand in for the blended ones, for lack of photos", file=sys.stderr)

    @property
    def plan(self) -> Plan:
        """The planned kinds of synthetic face (``sources``) and how often each is made (``shares()``)."""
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
        if any(
            self.kind_of(key) in ("mask", "masks") and value is not None and len(value)
            for key, value in data.items()
        ):
            held |= {OCCLUSION}  # The mask would go on naming what the occluder hides.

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
        # Bring the user's own keys up to date: their masks, points and visibility flags.
        shown = changes.visible(keys.with_visibility(before)["visible"])
        after = without(before, own.keys() - data.keys()) | moved_masks(before, changes.mask)
        after |= {"keypoints": changes.faces.reshape(-1, 2), "visible": shown}
        after = keys.following(before, after, changes.points)
        return out | {key: after[key] for key in own_keys(after)}

    def _why_the_same_person(self, data: dict[str, Any], columns: Columns) -> str | None:
        """Name an input that could not follow a change of person, or return None if there is none."""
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
        rng = np.random.default_rng(seed)
        plan = self._mix.plan_holding(held)
        epoch = self._progress.serve(self._find_run()) if self.epochs else 0
        point_map = self._mix.editor.fitter.points

        def change(face: np.ndarray, others: np.ndarray | None) -> FaceChange | None:
            if len(face):
                point_map.check_count(len(face))
            source = plan.draw(epoch, rng)
            return self._mix.change(source, face, size, rng, self._partner, held, others)

        return change_each(split_faces(points, point_map.n_points, self.multiple_faces), change)

    def _partner(self, points: np.ndarray, rng: np.random.Generator) -> Sample | None:
        if self._partners is None or self._is_read_for_a_part():
            return None
        return self._partners.draw(points, rng)

    def _is_read_for_a_part(self) -> bool:
        """Return whether ``real`` was split after planning, so that a partner may be a validation face."""
        reading = current_reading()
        datasets = reading.datasets
        reader = reading.in_loader, *map(id, datasets)
        if reader not in self._sees_a_part:
            n_faces = self._mix.census.n_faces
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
