"""Train a detector on real faces together with synthetic faces in the poses that they lack."""

import sys
from typing import Any

from ..datasets import BlendedDataset, ReposedDataset, VirtualFaceDataset
from ..edit.occluders.kinds import Occluders
from ..edit.plan import BLENDED, TURNED, VIRTUAL, covered_share, detector_amounts, impossible_kinds
from ..geometry.schemes import SchemeLike, resolve_scheme
from ..model.multilinear.weights import MAX_YAW
from ..model.utaam import ModelLike
from ..pose.dataset_scheme import settle_scheme
from ..pose.fit import known_fitter
from ..sample.sequences import Samples
from .features.cropped_faces import CroppedFaces, crop_faces
from .trainers import CCR, SDM
from .weighting import Schedule

SYNTHETIC_SIZE = 192
"""The side of a virtual or blended face's image, in pixels. Training crops the face to about 100 px."""


def train_detector(
    real: Samples | CroppedFaces,
    *,
    seed: int | None = None,
    method: str = "ccr",
    copies: int | None = None,
    virtual: int | None = None,
    blends: int | None = None,
    weights: Schedule = "auto",
    starts: int | None = None,
    occluders: Occluders | None = None,
    max_yaw: float = MAX_YAW,
    model: ModelLike = None,
    scheme: SchemeLike = None,
    progress: bool = True,
) -> SDM:
    """Train a landmark detector on real faces plus re-posed, virtual and blended ones.

    This is what the ``train`` command does.

    Parameters
    ----------
    real : sequence of samples
        The labelled faces, as samples or ``(image, keypoints)`` pairs.
    seed : int, optional
        Makes the result repeatable.
    method : {"ccr", "sdm"}
        `CCR` weighs each synthetic source. `SDM` weighs all faces alike.
    copies : int, optional
        Re-posed copies of each photo. The default is 2 to 16, for about 6,000 in all.
    virtual : int, optional
        The number of virtual faces. The default is 6,000.
    blends : int, optional
        Blends of each photo with others. By default, 10 to 560 photos get as many blends as copies.
    weights : str, list or callable
        The synthetic faces' weights, as in `CCR`.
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
    if method == "sdm" and not (isinstance(weights, str) and weights == "auto"):
        raise ValueError("only the method 'ccr' takes weights")
    settings: dict[str, Any] = {"scheme": scheme, "starts": starts, "progress": progress}
    trainer = CCR(seed, weights=weights, **settings) if method == "ccr" else SDM(seed, **settings)
    n_points = resolve_scheme(scheme).n_points if scheme else None
    faces = crop_faces(real, "real faces", progress, n_points)
    if not len(faces):
        raise ValueError("there is no real face whose points lie on its image")
    asked = {TURNED: copies, VIRTUAL: virtual, BLENDED: blends}
    sources = synthetic_sources(faces.samples, seed, asked, max_yaw, model, scheme, occluders)
    trainer.fit(faces, list(sources.values()))
    trainer.source_sizes = {"real": len(faces)} | {kind: len(source) for kind, source in sources.items()}
    return trainer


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
    own_scheme = settle_scheme(real, model, scheme, required=False)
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
        sources[VIRTUAL] = VirtualFaceDataset(amounts[VIRTUAL], SYNTHETIC_SIZE, labelled_like=real, **posing)
    if amounts[BLENDED]:
        sources[BLENDED] = BlendedDataset(real, amounts[BLENDED], SYNTHETIC_SIZE, seed=seed, scheme=scheme)
    return sources
