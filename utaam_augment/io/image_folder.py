"""Find the folder that an annotation file's image names are relative to."""

import os
from collections.abc import Sequence
from pathlib import Path

from .images import image_exists
from .paths import FileFinder

# Relative to the annotation file: beside it, in MMPose's layout, and in that of WFLW's archives.
_IMAGE_FOLDERS = (".", "images", "../images", "..", "WFLW_images", "../WFLW_images", "../../WFLW_images")
_MOST_TRIED = 50


def image_folder(path: Path, names: Sequence[str], finder: FileFinder) -> Path:
    """Choose the usual image folder that holds the most of a sample of ``names``. The first wins a tie."""
    # COCO pairs annotations/person_keypoints_train2017.json with train2017/.
    split = path.stem.rpartition("_")[2]
    celeba = "img_align_celeba" if "align" in path.stem else "img_celeba"
    places = [*_IMAGE_FOLDERS, celeba, f"../Img/{celeba}"]
    places += [split, f"images/{split}", f"../{split}", f"../images/{split}"]
    candidates = [
        Path(os.path.realpath(path.parent / place)) if ".." in place else path.parent / place
        for place in places
    ]
    tried = names[:: len(names) // _MOST_TRIED + 1]
    return max(
        candidates, key=lambda root: sum(image_exists(finder.locate_image(root, name)) for name in tried)
    )
