import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO

from utaam_augment.io.annotations import read_annotations, write_annotations


def dataset(flags=(2, 1, 0, 2)):
    points = [(10.5, 10), (30.1, 12), (0, 0) if flags[2] == 0 else (20, 20), (20, 40)]
    keypoints = [value for point, flag in zip(points, flags, strict=True) for value in (*point, flag)]
    face = {"id": 70, "image_id": 9, "category_id": 3, "iscrowd": 0, "keypoints": keypoints, "area": 5.5}
    face |= {"num_keypoints": np.count_nonzero(flags).item(), "bbox": [8.1, 8, 24.3, 34], "note": "mine"}
    face |= {"center": [20, 25], "scale": 0.2}
    crowd = {"id": 2, "image_id": 9, "category_id": 3, "iscrowd": 1, "keypoints": [0] * 12}
    return {
        "info": {"year": 2020},
        "categories": [{"id": 3, "name": "face", "keypoints": list("abcd")}],
        "images": [
            {"id": 9, "file_name": "a.jpg", "width": 80, "height": 60, "license": 1},
            {"id": 0, "file_name": "b.jpg", "width": 80, "height": 60},
        ],
        "annotations": [face, crowd | {"num_keypoints": 0, "bbox": [40, 0, 9, 9]}],
    }


@pytest.mark.parametrize(
    ("flags", "visible"), [((2, 1, 0, 2), [True, False, False, True]), ((1, 1, 1, 1), None)]
)
def test_flags_are_understood_and_the_whole_file_is_written_back(folder_with, flags, visible):
    root = folder_with("a.jpg", "b.jpg", texts={"in.json": "\ufeff" + json.dumps(dataset(flags))})
    found = read_annotations(root / "in.json")
    (face,) = found.faces
    assert face.labelled.tolist() == [flag > 0 for flag in flags]
    assert (face.visible if visible is None else face.visible.tolist()) == visible
    np.testing.assert_allclose(face.box, [8.1, 8, 32.4, 42])
    write_annotations(root / "out.json", found)
    assert json.loads((root / "out.json").read_text()) == dataset(flags)


def test_moved_faces_get_new_ids_and_carry_mmposes_crop_along(folder_with):
    texts = {"annotations/in.json": json.dumps(dataset())}
    root = folder_with("images/a.jpg", "c.jpg", "d.jpg", texts=texts)
    found = read_annotations(root / "annotations" / "in.json")
    face = found.faces[0]
    moved = [
        replace(face, image=root / name, keypoints=face.keypoints + 5, box=face.box + 5)
        for name in ("c.jpg", "d.jpg")
    ]
    write_annotations(root / "out.json", moved, header=found.header)
    coco = COCO(root / "out.json")
    assert [image["file_name"] for image in coco.imgs.values()] == ["c.jpg", "d.jpg"] and len(coco.anns) == 2
    for image in coco.getImgIds(catIds=[3]):
        (annotation,) = coco.loadAnns(coco.getAnnIds(image))
        assert annotation["keypoints"][:9] == [15.5, 15, 2, 35.1, 17, 1, 0, 0, 0]
        assert annotation["center"] == [25, 30] and annotation["scale"] == 0.2
        assert annotation["bbox"] == pytest.approx([13.1, 13, 24.3, 34])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"id": 70, "image_id": 9', '"id": 70, "image_id": 5', r"annotations\[0\]: no image has the id 5"),
        ('"file_name": "b.jpg", ', "", r"images\[1\]: 'file_name' is missing"),
        ('"id": 0', '"id": 9', "two images"),
        ("10.5, 10, 2,", "10.5, 10,", "x, y, v"),
        ('"images"', '\n\n"images', "line 3: bad JSON"),
        ('"images"', '"pictures"', "not a COCO file"),
        ('"width": 80, "height": 60, "license"', '"width": 160, "height": 120, "license"', "160 x 120"),
    ],
)
def test_errors_say_where(folder_with, old, new, message):
    root = folder_with("a.jpg", texts={"a.json": json.dumps(dataset()).replace(old, new)})
    with pytest.raises(ValueError, match=rf"a\.j.*{message}"):
        read_annotations(root / "a.json")
