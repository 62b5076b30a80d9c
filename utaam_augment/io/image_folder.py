"""Finding the folder that an annotation file's image names start from."""

import os
from collections.abc import Sequence
from pathlib import Path

from .images import image_exists
from .paths import FileFinder

# Where images lie, seen from the annotation file: beside it, as MMPose keeps them, and as WFLW unpacks.
_IMAGE_FOLDERS = (".", "images", "../images", "..", "WFLW_images", "../WFLW_images", "../../WFLW_images")


def image_folder(path: Path, names: Sequence[str], finder: FileFinder) -> Path:
    """The first of the common folders that holds the most of some names, spread over the file."""
    # COCO pairs annotations/person_keypoints_train2017.json with train2017/.
    split = path.stem.rpartition("_")[2]
    celeba = "img_align_celeba" if "align" in path.stem else "img_celeba"
    places = [
        *_IMAGE_FOLDERS,
        celeba,
        f"../Img/{celeba}",
        split,
        f"images/{split}",
        f"../{split}",
        f"../images/{split}",
    ]
    candidates = [
        Path(os.path.realpath(path.parent / place)) if ".." in place else path.parent / place
        for place in places
    ]
    tried = names[:: len(names) // 50 + 1]
    return max(
        candidates, key=lambda root: sum(image_exists(finder.locate_image(root, name)) for name in tried)
    )
