"""Which way up a format's labels lie on a photo that has an EXIF rotation."""

from dataclasses import replace

from ..geometry.boxes import tight_box
from ..geometry.similarity import transform_points
from .face import Face
from .images import StoredSize, image_size, stored_size, to_stored_pixels


def as_dlib_reads(face: Face) -> Face:
    """dlib ignores EXIF, so its labels lie on the stored pixels, unless the stated size says otherwise."""
    try:
        stored = stored_size(face.image)
    except (ValueError, OSError):
        return face
    return replace(face, size=stored) if stored and face.size in (None, stored) else face


def as_written_in(face: Face, format: str) -> Face:
    """The face as ``format``'s readers need it, if its photo has an EXIF rotation."""
    try:
        stored = stored_size(face.image)
    except (ValueError, OSError):
        stored = None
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
    if on_stored and (format in ("pts", "wflw") or stored == shown):
        raise ValueError(
            f"{face.image} was labelled without its EXIF rotation, which this format cannot say; write dlib"
        )
    return face
