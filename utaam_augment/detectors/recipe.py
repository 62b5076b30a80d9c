"""Train a detector on real faces together with synthetic faces in the poses that they lack."""

import math
import sys
from functools import partial
from typing import Any

import numpy as np
from torch.utils.data import ConcatDataset

from ..datasets import BlendedDataset, ReposedDataset, VirtualFaceDataset
from ..edit.occluders.kinds import Occluders
from ..edit.plan import (
    BLENDED,
    TURNED,
    VIRTUAL,
    covered_share,
    detector_amounts,
    frontal_share,
    impossible_kinds,
)
from ..geometry.schemes import SchemeLike, resolve_scheme
from ..model.multilinear.weights import MAX_YAW
from ..model.utaam import ModelLike, resolve_model
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import known_fitter
from ..sample.sequences import Samples
from ..support.arguments import FilePath
from .features.cropped_faces import CroppedFaces, crop_faces
from .features.deformation import deformed
from .shadows import with_shadows
from .trainers import CCR, SDM, default_starts
from .unlabelled import model_labelled, read_unlabelled
from .weighting import Schedule

SYNTHETIC_SIZE = 192
"""The side of a virtual or blended face's image, in pixels. Training crops the face to about 100 px."""
FRONTAL_YAW, FRONTAL_PITCH = 25.0, 15.0
MODEL_LABELLED, MODEL_TURNED = "model-labelled", "re-posed model-labelled"
ROUNDS = 2
"""How many times the unlabelled faces are labelled, each time by a better detector."""
TEACHER_STARTS = 0.5
"""The detectors that only make labels train on this share of the starts."""


def train_detector(
    real: Samples | CroppedFaces,
    *,
    unlabelled: Samples | FilePath | None = None,
    seed: int | None = None,
    method: str = "ccr",
    copies: int | None = None,
    virtual: int | None = None,
    blends: int | None = None,
    weights: Schedule = "falling",
    starts: int | None = None,
    occluders: Occluders | None = None,
    max_yaw: float = MAX_YAW,
    model: ModelLike = None,
    scheme: SchemeLike = None,
    progress: bool = True,
) -> SDM:
    """Train a landmark detector on real faces plus re-posed, virtual and blended ones.

    This is what the ``train`` command does. Given ``unlabelled`` faces, a first detector labels them, and a
    second learns from those labels and labels them again. The last detector learns from the second's labels.

    Parameters
    ----------
    real : sequence of samples
        The labelled faces, as samples or ``(image, keypoints)`` pairs. If there are none, the detector
        starts from virtual faces alone, and its points are those of ``scheme``.
    unlabelled : sequence or path, optional
        Faces that the detector labels for itself, and learns from: dicts with ``image`` and a face detector's
        ``box``, or images that are crops of one face, or what the ``predict`` command reads. At most 3,000
        are used, evenly spaced.
    seed : int, optional
        Makes the result repeatable.
    method : {"ccr", "sdm"}
        `CCR` weighs each synthetic source. `SDM` weighs all faces alike.
    copies : int, optional
        Re-posed copies of each photo. The default is 2 to 16, for about 6,000 in all.
    virtual : int, optional
        The number of virtual faces. The default is 6,000, or 10,000 for up to 560 photos.
    blends : int, optional
        Blends of each photo with others. By default, 10 to 560 photos get as many blends as copies.
    weights : str, list or callable
        The weights of the synthetic and the model-labelled faces, as in `CCR`.
    starts : int, optional
        How many starting shapes to train on, as in `SDM`. Fewer is quicker.
    occluders : float or mapping of str to float, optional
        The share of the re-posed and virtual faces that are partly covered, as in `FaceMix`.
    max_yaw : float
        The widest yaw of a synthetic face, in degrees. Lower it if the detector never sees profiles.
    model : UTAAM, path or str, optional
        The face model. The default is the pretrained one.
    scheme : Scheme, str or path, optional
        The layout of the points. By default it is recognised from the faces.
    progress : bool
        Whether to show progress bars.

    Returns
    -------
    SDM or CCR
        The trained detector. Its ``source_sizes`` has the number of faces of each kind.

    Examples
    --------
    >>> real = ua.LandmarkDataset("photos/")
    >>> ua.train_detector(real, copies=1, virtual=20, blends=0, starts=200, progress=False).source_sizes
    {'real': 40, 're-posed': 40, 'virtual': 20}
    """
    if method not in ("ccr", "sdm"):
        raise ValueError(f"method must be 'ccr' or 'sdm', not {method!r}")
    if method == "sdm" and not isinstance(weights, str):
        raise ValueError("only the method 'ccr' takes weights")
    kind = partial(CCR, weights=weights) if method == "ccr" else SDM
    new_trainer = partial(kind, seed, scheme=scheme, progress=progress)
    # Refuse bad settings before the long work.
    new_trainer(starts=starts)
    n_points = resolve_scheme(scheme).n_points if scheme else None
    faces = crop_faces(real, "real faces", progress, n_points)
    photos = [] if unlabelled is None else read_unlabelled(unlabelled, progress)
    if len(faces.samples) and not len(faces):
        raise ValueError("there is no real face whose points lie on its image")

    rng = np.random.default_rng(seed)

    def make(samples: Samples, asked: dict[str, int | None], scheme: SchemeLike) -> dict[str, CroppedFaces]:
        made = synthetic_sources(samples, seed, asked, max_yaw, model, scheme, occluders)
        # Shadows are added here, and not by each trainer, so that no face is held twice.
        return {
            kind: with_shadows(crop_faces(source, f"{kind} faces", progress), rng)
            for kind, source in made.items()
        }

    def fit(sources: dict[str, CroppedFaces], starts_share: float = 1.0) -> SDM:
        sizes = {"real": len(faces)} | {kind: len(source) for kind, source in sources.items()}
        n_starts = math.ceil(starts_share * (starts or default_starts(sum(sizes.values()))))
        trainer = new_trainer(starts=max(n_starts, 1)).fit(faces, list(sources.values()))
        trainer.source_sizes = sizes
        return trainer

    sources = make(faces.samples, {TURNED: copies, VIRTUAL: virtual, BLENDED: blends}, scheme)
    if not photos:
        return fit(sources)

    learnt: dict[str, CroppedFaces] = {}
    for _ in range(ROUNDS):
        teacher = fit(sources | learnt, TEACHER_STARTS)
        labelled = model_labelled(teacher._search, photos, progress)
        if not labelled:
            raise ValueError("no unlabelled face was found: give boxes, or photos that are crops of one face")
        n_copies = detector_amounts(len(faces) + len(labelled))[TURNED]
        learnt = {MODEL_LABELLED: with_shadows(deformed(crop_faces(labelled), n_copies, rng), rng)}
    if TURNED in sources or (not len(faces) and copies != 0):
        turned = make(
            labelled, {TURNED: copies or n_copies, VIRTUAL: 0, BLENDED: 0}, scheme or teacher.scheme
        )
        learnt[MODEL_TURNED] = turned[TURNED]
    return fit(sources | learnt)


def synthetic_sources(
    real: Samples,
    seed: int | None = None,
    asked: dict[str, int | None] | None = None,
    max_yaw: float = MAX_YAW,
    model: ModelLike = None,
    scheme: SchemeLike = None,
    occluders: Occluders | None = None,
) -> dict[str, Samples]:
    """Make a Dataset for each kind of synthetic face that a detector should train on.

    ``asked`` holds the amounts that the user chose, by kind. If a kind cannot be made from these points, that
    is an error when the user asked for it. Otherwise the kind is left out with a notice.
    """
    chosen = {kind: amount for kind, amount in (asked or {}).items() if amount is not None}
    amounts = detector_amounts(len(real)) | chosen
    if not amounts[TURNED] and BLENDED not in chosen:
        amounts[BLENDED] = 0
    own_scheme: SchemeLike = scheme or resolve_model(model).scheme
    if len(real):
        own_scheme = settle_scheme(real, model, scheme, required=False)
    else:
        amounts |= {TURNED: 0, BLENDED: 0}
    fitter = known_fitter(model, own_scheme)
    for kind, reason in impossible_kinds(fitter.points if fitter else None).items():
        if chosen.get(kind):
            raise ValueError(f"cannot make {kind} faces: {reason}")
        if amounts[kind]:
            print(f"training without {kind} faces: {reason}", file=sys.stderr)
        amounts[kind] = 0

    sources: dict[str, Samples] = {}
    posing: dict[str, Any] = {"seed": seed, "max_yaw": max_yaw, "model": model, "scheme": own_scheme}
    posing["occluders"] = covered_share(len(real)) if occluders is None else occluders
    if amounts[TURNED]:
        sources[TURNED] = ReposedDataset(real, amounts[TURNED], **posing)
    if amounts[VIRTUAL]:
        sources[VIRTUAL] = _virtual_faces(amounts[VIRTUAL], real, posing)
    if amounts[BLENDED]:
        sources[BLENDED] = BlendedDataset(real, amounts[BLENDED], SYNTHETIC_SIZE, seed=seed, scheme=scheme)
    return sources


def _virtual_faces(count: int, real: Samples, posing: dict[str, Any]) -> Samples:
    """Make faces in every pose and, if real faces are few, more near the front, where most photos are."""
    settings: dict[str, Any] = posing | {"size": SYNTHETIC_SIZE, "labelled_like": real if len(real) else None}
    n_frontal = round(frontal_share(len(real)) * count)
    parts = [VirtualFaceDataset(count - n_frontal, **settings)]
    if n_frontal:
        settings["seed"] = None if posing["seed"] is None else posing["seed"] + 1
        settings["max_yaw"] = min(FRONTAL_YAW, posing["max_yaw"])
        parts.append(VirtualFaceDataset(n_frontal, pitch=FRONTAL_PITCH, **settings))
    return ConcatDataset(parts)
