"""Work out whether labels refer to a photo before or after its EXIF rotation."""

import contextlib
from dataclasses import replace
from pathlib import Path

from ..geometry.boxes import tight_box
from ..geometry.similarity import transform_points
from .face import Face
from .images import StoredSize, image_size, stored_size, to_stored_pixels


def oriented_alike(records: list[Face], ignores_exif: bool) -> list[Face]:
    """Give one file's records a `StoredSize` if the tool that wrote it ignored EXIF rotations.

    A tool that ignores the tag does so for every photo, and the size that it states for a quarter-turned
    photo shows whether it did. Without such a photo, ``ignores_exif`` says what the format's own tool does.
    """
    stored: dict[Path, StoredSize] = {}
    for image in {face.image for face in records if ignores_exif or face.size}:
        with contextlib.suppress(ValueError, OSError):
            if size := stored_size(image):
                stored[image] = size
    shown = {image: image_size(image) for image in stored}
    turned = [face for face in records if face.image in stored]
    telling = [face for face in turned if face.size and stored[face.image] != shown[face.image]]
    # An example photo for each answer to "was the rotation ignored?".
    evidence = {face.size == stored[face.image]: face.image for face in telling}
    doubtful = set(turned) - set(telling)
    if len(evidence) > 1 and doubtful:
        raise ValueError(
            f"{evidence[True]} was labelled without its EXIF rotation and {evidence[False]} with it, so it "
            f"cannot be told which way up {min(face.image for face in doubtful)} was; "
            "save that as it was labelled"
        )
    was_ignored = next(iter(evidence), ignores_exif)
    if not was_ignored:
        return records
    on_stored = {face for face in turned if face.size in (None, stored[face.image])}
    return [replace(face, size=stored[face.image]) if face in on_stored else face for face in records]


def as_written_in(face: Face, format: str) -> Face:
    """Convert a face on an EXIF-rotated photo to the orientation that readers of ``format`` expect."""
    try:
        stored = stored_size(face.image)
    except (ValueError, OSError):
        return face
    if stored is None:
        return face
    shown = image_size(face.image)
    on_stored = isinstance(face.size, StoredSize) or face.size not in (None, shown)
    if format == "dlib":
        if on_stored:
            return face
        matrix = to_stored_pixels(face.image)
        box = None if face.box is None else tight_box(transform_points(matrix, face.box.reshape(2, 2)))
        return replace(face, keypoints=transform_points(matrix, face.keypoints), box=box, size=stored)
    if on_stored and (format in ("pts", "wflw", "list") or stored == shown):
        raise ValueError(
            f"{face.image} was labelled without its EXIF rotation, which this format cannot say; write dlib"
        )
    return face
