"""Read and write labelled faces in any of the formats."""

import errno
import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..sample.images import on_image
from ..sample.keypoints import check_in_pixels, placeholders
from ..sample.sequences import spaced_indices
from ..support.arguments import FilePath, shortened
from .atomic import refuse_existing
from .columns import Columns, ColumnsLike
from .embedded import is_frame
from .face import Face
from .formats import folder, point_files, yolo
from .formats.registry import REGISTRY, STATED, SUFFIXES, Format, format_of
from .image_folder import image_folder
from .images import StatedSizeError, bits_used, copy_image, image_exists, image_size, is_image
from .orientation import as_written_in, oriented_alike
from .paths import FileFinder, caseless, files_under, is_hidden
from .units import in_its_units, in_pixels, units_of

FORMATS = {"pts": ""} | {
    name: format.suffixes[0] for name, format in REGISTRY.items() if format.write and format.suffixes
}
"""The file suffix of each format that can be written. ``pts`` is a folder, so it has none."""
WRITABLE = (*FORMATS, STATED)
"""`FORMATS`, and the list format whose fields the user stated with ``columns=``."""
POSES = "poses.csv"
"""The name of the table of head poses that a command writes beside its labels."""

_PHOTOS_FOR_BITS = 100
_WRITTEN_BY_SUFFIX = {suffix: name for name in FORMATS if name != "pts" for suffix in REGISTRY[name].suffixes}


@dataclass
class Annotations:
    """The labelled faces of a folder or an annotation file, and what was left out.

    Attributes
    ----------
    faces : list of Face
        The labelled faces whose image exists, all with the same number of points. They are in the file's
        order, or sorted by path for a folder.
    format : str
        The name of the format that was read.
    path : Path
        The folder or file that was read.
    root : Path
        The folder that the image names are relative to.
    unlabelled_images : list of Path
        Images with no labelled face.
    missing_images : list of Path
        Labelled images that do not exist. For a folder, the ``.pts`` files that have no image and the missing
        files that its ``boxes.csv`` names.
    records : list of Face
        Every entry of the file, including the ignored ones, kept so that it can be written again.
    header : object
        The rest of the file, kept for the same reason.
    off_image : list of Path
        The images of faces that were left out because none of their points is on the image.
    """

    faces: list[Face]
    format: str
    path: Path
    root: Path
    unlabelled_images: list[Path]
    missing_images: list[Path]
    records: list[Face] = field(repr=False)
    header: object = field(default=None, repr=False)
    off_image: list[Path] = field(default_factory=list)

    def change_records(self, change: Callable[[Face], Face]) -> None:
        """Replace each record with ``change(record)``, in both ``records`` and ``faces``."""
        changed = {record: change(record) for record in self.records}
        self.records = list(changed.values())
        self.faces = [changed[face] for face in self.faces]

    def report(self) -> str:
        """Summarise in one line what was left out. The line is empty if nothing was."""
        kinds = (
            (self.unlabelled_images, "image without labels", "images without labels"),
            (self.missing_images, "label without an image", "labels without an image"),
            (self.off_image, "face wholly off its image", "faces wholly off their image"),
        )
        return "; ".join(
            f"{len(paths)} {many} (first: {shortened(paths[0])})"
            if paths[1:]
            else f"1 {one} ({shortened(paths[0])})"
            for paths, one, many in kinds
            if paths
        )


def read_annotations(
    path: FilePath, images: FilePath | None = None, columns: ColumnsLike = None
) -> Annotations:
    """Read the labelled faces of an annotation file or a folder.

    Parameters
    ----------
    path : str or path
        An annotation file, or a folder of images beside ``.pts``, ``.txt``, ``.mat`` or LabelMe files. A
        folder with no ``.pts`` file and one annotation file stands for that file.
    images : str or path, optional
        The folder that the file's image names are relative to, or that holds the images of ``.pts`` files. By
        default the usual places are tried.
    columns : str or sequence of str, optional
        The fields of a list, a table or each text file of points, as in ``"image left right top bottom xy:5
        first=1"``.

    Returns
    -------
    Annotations
        The ``faces``, and a ``report()`` of what was left out.

    Examples
    --------
    >>> read_annotations("photos/").faces[0].keypoints.shape
    (68, 2)
    """
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    read = read_folder if path.is_dir() else read_file
    found = read(path, images, Columns.parse(columns))
    if not found.faces:
        reason = found.report() or "it lists no face with points"
        if found.format == "pts" and not found.missing_images:
            reason = _why_no_labels(path, reason if found.unlabelled_images else "it holds no images")
        if found.missing_images and found.format != "pts":
            reason += "; put the file beside its images, or say where they are (images=, --images)"
        raise ValueError(f"{found.path} has no labelled face with an image: {reason}")
    counts = Counter(len(face.keypoints) for face in found.faces)
    n_points, n_faces = counts.most_common(1)[0]
    for face in found.faces:
        if len(face.keypoints) != n_points:
            raise ValueError(
                f"{face.source}: {len(face.keypoints)} points, where {n_faces} other faces have {n_points}; "
                "a dataset needs one landmark scheme"
            )
    return _with_bits(_on_their_images(found))


def _why_no_labels(root: Path, reason: str) -> str:
    other = next((file for file in files_under(root) if not is_image(file)), None)
    reason += f"; {other} was not understood as labels" if other else ""
    return f"{reason}; give images beside .pts or .txt files of the same name, or an annotation file"


def _with_bits(found: Annotations) -> Annotations:
    """Record in each face how many bits the dataset's 16-bit photos use, so that all are scaled alike."""
    photos = list(dict.fromkeys(face.image for face in found.faces if not is_frame(face.image)))
    if bits := bits_used(photos[index] for index in spaced_indices(len(photos), _PHOTOS_FOR_BITS)):
        found.change_records(lambda face: replace(face, bits=bits))
    return found


def _on_their_images(found: Annotations) -> Annotations:
    """Leave out faces that lie wholly off their image. Raise if most do, as the labels fit other images."""
    try:
        check_in_pixels(np.array([np.nanmax(np.abs(face.keypoints)) for face in found.faces]))
    except ValueError as error:
        raise ValueError(f"{found.path}: {error}") from None
    astray = []
    for image, faces in by_photo(found.faces).items():
        try:
            shape = image_size(image, faces[0].size)[::-1]
        except StatedSizeError:
            raise
        except (ValueError, OSError):
            continue  # A damaged image is reported when it is read, the same way for every format.
        astray += [face for face in faces if not on_image(face.keypoints, shape).any()]
    if len(astray) > len(found.faces) / 2:
        raise ValueError(
            f"{astray[0].source}: the points lie off {astray[0].image}, and {len(astray)} of the "
            f"{len(found.faces)} faces are so; were the images cropped or resized after labelling?"
        )
    if astray:
        left_out = set(astray)
        found.off_image = [face.image for face in astray]
        found.faces = [face for face in found.faces if face not in left_out]
        found.records = [replace(face, ignored=True) if face in left_out else face for face in found.records]
    return found


def write_annotations(
    path: FilePath,
    faces: Annotations | Iterable[Face],
    format: str | None = None,
    *,
    header: object = None,
    overwrite: bool = False,
) -> None:
    """Save labelled faces atomically, as an annotation file or a folder of ``.pts`` files.

    An annotation file refers to the images where they are. A folder gets copies of the images outside it.

    Parameters
    ----------
    path : str or path
        The file or folder to write.
    faces : Annotations or iterable of Face
        The faces, or everything that `read_annotations` read.
    format : str, optional
        By default the suffix of ``path`` decides; any other name means a folder of ``.pts`` files.
    header : object, optional
        An ``Annotations.header``, to write other faces with that file's categories, part names or columns.
    overwrite : bool
        Whether an existing annotation file may be replaced. The files of a folder never are.

    Examples
    --------
    >>> write_annotations("faces.json", read_annotations("photos/"))
    """
    path = Path(path).expanduser()
    format = format or _WRITTEN_BY_SUFFIX.get(path.suffix.lower(), "pts")
    if format not in WRITABLE:
        raise ValueError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
    if isinstance(faces, Annotations):
        header = faces.header
        faces = faces.records if format == faces.format else faces.faces
    faces = (in_its_units(as_written_in(face, format), format) for face in faces)
    if format == "pts":
        _write_folder(path, [face for face in faces if len(face.keypoints)])
    else:
        if not overwrite:
            refuse_existing(path)
        write = REGISTRY[format].write
        assert write is not None
        write(path, faces, header)


def by_photo(faces: Iterable[Face]) -> dict[Path, list[Face]]:
    """Group faces by their photo, in order of first appearance."""
    photos: dict[Path, list[Face]] = {}
    for face in faces:
        photos.setdefault(face.image, []).append(face)
    return photos


def _marked(face: Face, format: str) -> Face:
    """Turn a face's placeholder points into NaN, and mark it as ignored if no point is left."""
    missing = placeholders(face.keypoints, face.visible)
    if missing.any():
        points = np.where(missing[:, None], np.float32("nan"), face.keypoints)
        face = replace(face, keypoints=points, placeholders=(format, face.coordinates(format)))
    return replace(face, read_as=face.keypoints, ignored=face.ignored or not face.labelled.any())


def read_folder(root: Path, images: FilePath | None, columns: Columns) -> Annotations:
    image_root = None if images is None else Path(images).expanduser().absolute()
    format = "pts"
    records, unlabelled, orphans = folder.read(root, image_root)
    if not records and not orphans:
        if found := _read_other_folder(root, images, columns):
            return found
        files, photos, strays = folder.point_files(root, image_root)
        if not files and (file := _only_annotation_file(root)):
            return read_file(file, images, columns)
        if files:
            format = point_files.FORMAT
            records = point_files.read(files, columns)
            unlabelled, orphans = photos, strays
    units = units_of(root, format, columns) if records else None
    records = [in_pixels(_marked(face, format), units) for face in records]
    faces = [face for face in records if not face.ignored]
    unlabelled += sorted({face.image for face in records} - {face.image for face in faces})
    return Annotations(faces, format, root, image_root or root, unlabelled, orphans, records)


def _read_other_folder(root: Path, images: FilePath | None, columns: Columns) -> Annotations | None:
    """Read a YOLO dataset or split, or a folder with an annotation file per photo. Else return None."""
    if (root / "data.yaml").exists():
        return read_file(root / "data.yaml", images, columns)
    if settings := yolo.settings_above(root):
        return _located(settings, "yolo", *yolo.read(settings, root), images, columns)
    files = files_under(root)
    for format in REGISTRY.values():
        own = [file for file in files if file.suffix.lower() in format.suffixes]
        if not (format.gather and own and format_of(own[0], Columns()) is format):
            continue
        if faces := [face for file in own for face in _beside(file, format)]:
            return _located(root, format.name, format.gather(faces), None, images or root, columns)
    return None


def _only_annotation_file(root: Path) -> Path | None:
    names = (name for name in sorted(os.listdir(root)) if not is_hidden(name) and (root / name).is_file())
    names = (name for name in names if name.lower() not in (folder.BOXES, POSES))
    found = [name for name in names if os.path.splitext(name)[1].lower() in SUFFIXES]
    if len(found) > 1:
        raise ValueError(f"{root} has no .pts files; name one annotation file: {', '.join(found[:5])}")
    return root / found[0] if found else None


def _beside(path: Path, format: Format) -> list[Face]:
    """Read an annotation file whose image names are relative to its own folder."""
    faces, _ = format.read(path, Columns())
    return [replace(face, image=Path(os.path.normpath(path.parent / face.image))) for face in faces]


def read_file(path: Path, images: FilePath | None, columns: Columns) -> Annotations:
    format = format_of(path, columns)
    records, header = format.read(path, columns)
    records = format.gather(records) if format.gather else records
    return _located(path, format.name, records, header, images, columns)


def _located(
    path: Path, format: str, records: list[Face], header: object, images: FilePath | None, columns: Columns
) -> Annotations:
    """Find each record's image, and convert its labels to that image's pixels."""
    finder = FileFinder()
    names = list(dict.fromkeys(str(face.image) for face in records))
    try:
        root = image_folder(path, names, finder) if images is None else Path(images).expanduser().absolute()
        located = {name: finder.locate_image(root, name) for name in names}
    except ValueError as error:
        raise ValueError(f"{path}: {shortened(error)}") from None
    units = units_of(path, format, columns, header)
    for index, face in enumerate(records):
        face = replace(face, image=located[str(face.image)])
        records[index] = in_pixels(_marked(face, format), units)
    records = oriented_alike(records, ignores_exif=format == "dlib")
    labelled = dict.fromkeys(face.image for face in records if not face.ignored)
    present = set(filter(image_exists, labelled))
    unlabelled = {image for image in located.values() if os.path.isfile(image)}
    for place in filter(Path.is_dir, {image.parent for image in present}):
        names = [name for name in os.listdir(place) if is_image(name) and not is_hidden(name)]
        unlabelled.update(place / name for name in names)
    faces = [face for face in records if not face.ignored and face.image in present]
    missing = [image for image in labelled if image not in present]
    return Annotations(faces, format, path, root, sorted(unlabelled - present), missing, records, header)


def _write_folder(root: Path, faces: list[Face]) -> None:
    root = Path(os.path.abspath(root))
    photos = by_photo(replace(face, image=Path(os.path.abspath(face.image))) for face in faces)
    outside = [image for image in photos if not image.is_relative_to(root)]
    copies = {}
    if outside:
        base = os.path.commonpath([image.parent for image in outside])
        copies = {image: root / image.relative_to(base) for image in outside}
    targets = {image: copies.get(image, image) for image in photos}
    labels = [path for image in photos for path in folder.pts_paths(targets[image], len(photos[image]))]
    # The faces of name.jpg go to name_1.pts and so on, which would be read as the labels of a name_1.jpg.
    stems = Counter(caseless(str(path.with_suffix(""))) for path in {*targets.values(), *labels})
    for image, photo in photos.items():
        expected = 2 if len(photo) == 1 else 1  # A lone face's file shares its stem with the photo.
        for path in folder.pts_paths(targets[image], len(photo)):
            if stems[caseless(str(path.with_suffix("")))] > expected:
                raise ValueError(f"{path} would fit {image} and another image; rename one")
    refuse_existing(root / folder.BOXES, *copies.values(), *labels)
    for image, photo in photos.items():
        if image in copies:
            copy_image(image, copies[image])
        photo[:] = [replace(face, image=targets[image]) for face in photo]
        folder.write_points(photo)
    folder.write_boxes(root / folder.BOXES, (face for photo in photos.values() for face in photo))
