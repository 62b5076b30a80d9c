"""The formats that are read and not written, and YOLO's."""

import json

import cv2
import numpy as np
import pytest
import yaml
from scipy.io import savemat

import utaam_augment as ua
from utaam_augment.cli import main
from utaam_augment.io.annotations import read_annotations, write_annotations
from utaam_augment.io.images import read_image, write_image

FIVE = np.array([[20, 20], [60, 20], [40, 35], [25, 50], [55, 50]])
FLAT = " ".join(map(str, FIVE.ravel()))
PAIRS = [f"{x},{y}" for x, y in FIVE]
BOX = [10, 8, 70, 58]


def cvat(shapes, meta=""):
    box = '<box label="face" xtl="10" ytl="8" xbr="70" ybr="58"/>'
    image = f'<image id="0" name="a b.png" width="80" height="60">{shapes}{box}</image>'
    return (
        f'<?xml version="1.0"?>\n<annotations><version>1.1</version><meta>{meta}</meta>{image}</annotations>'
    )


def labelme(shapes, name="a b.png"):
    box = {"label": "face", "points": [BOX[2:], BOX[:2]], "shape_type": "rectangle"}
    return json.dumps({"shapes": [*shapes, box], "imagePath": name, "imageWidth": 80, "imageHeight": 60})


def point(label, place, group=None):
    return {"label": label, "points": [place.tolist()], "shape_type": "point", "group_id": group}


NAMES = ["eye", "other eye", "nose", "mouth", "corner"]
FILES = {
    "celeba": ("list.txt", f"1\r\nlefteye_x lefteye_y\r\na b.png  {FLAT}\r\n\r\n", None),
    "retinaface": (
        "label.txt",
        f"# a b.png\n10 8 60 50 {' '.join(f'{x} {y} 0.0' for x, y in FIVE)} 0.9\n5 5 4 4 {'-1.0 ' * 16}\n",
        BOX,
    ),
    "cvat": ("f.xml", cvat(f'<points label="face" occluded="0" points="{";".join(PAIRS)}"/>'), BOX),
    "cvat skeleton": (
        "f.xml",
        cvat(
            "<skeleton>"
            + "".join(f'<points label="{NAMES[k]}" points="{PAIRS[k]}"/>' for k in (3, 1, 0, 4, 2))
            + "</skeleton>",
            "<job><labels>"
            + "".join(f"<label><name>{name}</name></label>" for name in NAMES)
            + "</labels></job>",
        ),
        BOX,
    ),
    "labelme": ("a b.json", labelme([point(str(k + 8), FIVE[k]) for k in (3, 1, 0, 4, 2)]), BOX),
    "csv ragged": (
        "f.csv",
        f",{','.join(map(str, range(10)))},\na b.png,{','.join(PAIRS)},\n",
        None,
    ),
    "csv": ("f.csv", f",{','.join(map(str, range(10)))}\na b.png,{','.join(PAIRS)}\n", None),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_gives_its_points_and_box(folder_with, kind):
    name, text, box = FILES[kind]
    root = folder_with("a b.png", texts={name: text})
    for source in root, root / name:
        found = read_annotations(source)
        (face,) = found.faces
        assert found.format == kind.split()[0] and face.image == root / "a b.png"
        assert np.array_equal(face.keypoints, FIVE) and np.array_equal(face.box, box)


@pytest.mark.parametrize("kind", FILES)
def test_a_damaged_file_is_read_or_refused_by_name(folder_with, kind):
    name, text, _ = FILES[kind]
    root, rng = folder_with("a b.png"), np.random.default_rng(0)
    for _ in range(150):
        start = rng.integers(len(text))
        piece = rng.choice(["", "\n", ",", '"', "-", "1e999", "[", "<", "null", " "])
        (root / name).write_text(text[:start] + piece + text[start + rng.integers(4) :])
        try:
            assert read_annotations(root / name).faces
        except ValueError as error:
            assert name in str(error) or "a b.png" in str(error)


def test_augment_says_what_it_writes_instead(folder_with, tmp_path_factory, capsys):
    root, out = folder_with("a b.png", texts=dict([FILES["celeba"][:2]])), tmp_path_factory.mktemp("out")
    assert main(["augment", str(root), str(out), "--copies=2", "--workers=1"]) == 0
    assert "labels are in coco format" in capsys.readouterr().err and len(read_annotations(out).faces) == 2


def test_labelme_files_share_one_order_and_groups_are_faces(folder_with):
    pair = [point(f"p{k}", FIVE[k] // 2 + (40 * g, 0), g) for g in (0, 1) for k in range(5)]
    texts = {
        "a.json": labelme(pair, "a.png"),
        "sub/b.json": labelme([point(f"p{k}", FIVE[k]) for k in (4, 0, 1, 2)], "..\\b.png"),
    }
    root = folder_with("a.png", "b.png", texts=texts)
    first, second, third = read_annotations(root).faces
    assert np.array_equal(second.keypoints - first.keypoints, [[40, 0]] * 5)
    assert third.labelled.tolist() == [True, True, True, False, True] and third.image == root / "b.png"
    (root / "a.json").write_text(labelme([shape | {"group_id": None} for shape in pair], "a.png"))
    with pytest.raises(ValueError, match="two shapes named 'p0'"):
        read_annotations(root)


def test_300w_lp_takes_the_turned_points_and_never_the_stale_ones(folder_with):
    root = folder_with(*(f"AFW/x_{k}.jpg" for k in range(3)), "AFLW2000/y.jpg")
    for k in range(3):
        savemat(root / f"AFW/x_{k}.mat", {"pt2d": FIVE.T + 1.0})
    (root / "landmarks/AFW").mkdir(parents=True)
    savemat(root / "landmarks/AFW/x_1_pts.mat", {"pts_3d": FIVE + 4.0})
    savemat(
        root / "AFLW2000/y.mat", {"pt2d": np.zeros((2, 21)), "pt3d_68": np.vstack([FIVE.T + 6.0, np.ones(5)])}
    )
    (root / "Code").mkdir()
    savemat(root / "Code/Model_Shape.mat", {"mu_shape": np.zeros(9)})
    with pytest.warns(UserWarning, match="only 2D points.*x_0.mat"):
        found = read_annotations(root)
    assert {face.image.name: face.keypoints[0, 0] for face in found.faces} == {"x_1.jpg": 23, "y.jpg": 25}
    assert {image.name for image in found.unlabelled_images} == {"x_0.jpg", "x_2.jpg"}
    (root / "landmarks").rename(root / ".landmarks")
    assert [face.keypoints[0, 0] for face in read_annotations(root / "AFW").faces] == [20]
    (root / "AFW/x_0.mat").write_bytes(b"nothing" * 30)
    with pytest.raises(ValueError, match=r"x_0\.mat is not"):
        read_annotations(root)


@pytest.mark.parametrize("extracted", [False, True])
def test_300_vws_frames(tmp_path, extracted):
    (tmp_path / "001/annot").mkdir(parents=True)
    video = cv2.VideoWriter(str(tmp_path / "001/vid.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (80, 60))
    for number in range(1, 6):
        video.write(frame := np.full((60, 80, 3), 40 * number, np.uint8))
        (tmp_path / f"001/annot/{number:06}.pts").write_text("\n".join(f"{x + number} {y}" for x, y in FIVE))
        if extracted:
            write_image(tmp_path / f"001/frames/{number:06}.png", frame)
    video.release()
    for number, face in enumerate(ua.LandmarkDataset(tmp_path), 1):
        assert (
            face["image"].mean() == pytest.approx(40 * number, abs=3)
            and face["keypoints"][0, 0] == 19 + number
        )


def test_pixels_in_a_cell(portrait, tmp_path):
    grey, points = portrait["image"][::4, ::4, 1], portrait["keypoints"] / 4
    titles = ",".join(f"p{k}_{axis}" for k in range(68) for axis in "xy")
    rows = [
        f"{','.join(map(str, points.ravel()))},{' '.join(map(str, image.ravel()))}"
        for image in (grey, 255 - grey)
    ]
    (tmp_path / "in").mkdir()
    (tmp_path / "in/f.csv").write_text("\n".join([f"{titles},Image", *rows]))
    assert np.array_equal(ua.LandmarkDataset(tmp_path / "in/f.csv")[1]["image"][..., 0], 255 - grey)
    assert (
        main(
            [
                "augment",
                str(tmp_path / "in"),
                str(tmp_path / "out"),
                "--copies=1",
                "--originals",
                "--workers=1",
            ]
        )
        == 0
    )
    assert np.array_equal(read_image(read_annotations(tmp_path / "out").faces[0].image)[..., 0], grey)


@pytest.fixture
def yolo(folder_with):
    shares = (FIVE + 0.5) / (80, 60)
    line = "2 0.5 0.5 0.5 0.5 " + " ".join(
        f"{x} {y} {v}" for (x, y), v in zip(shares, [2, 2, 1, 2, 0], strict=True)
    )
    settings = (
        "train: images/train\nval: images/val\nkpt_shape: [5, 3]\n"
        + "flip_idx: [1, 0, 2, 4, 3]\nnames: [a, b, face]"
    )
    labels = {f"set/labels/{name}.txt": line for name in ("train/a", "val/b")}
    return (
        folder_with(
            "set/images/train/a.png", "set/images/val/b.png", texts={"set/data.yaml": settings, **labels}
        )
        / "set"
    )


def test_yolo_is_read_in_pixels_one_split_at_a_time(yolo):
    (face,) = read_annotations(yolo).faces
    assert np.allclose(face.keypoints[:4], FIVE[:4]) and np.isnan(face.keypoints[4]).all()
    assert face.visible.tolist() == [True, True, False, True, False] and face.box.tolist() == [
        19.5,
        14.5,
        59.5,
        44.5,
    ]
    assert [read_annotations(yolo / part / "val").faces[0].image.name for part in ("images", "labels")] == [
        "b.png"
    ] * 2


def test_augmented_yolo_keeps_its_settings_and_leaves_the_validation_photos_alone(yolo):
    out = yolo.with_name("out")
    assert main(["augment", str(yolo), str(out), "--copies=2", "--workers=1"]) == 0
    settings = yaml.safe_load((out / "data.yaml").read_text())
    assert settings["val"] == [str(yolo / "images/val")] and settings["flip_idx"] == [1, 0, 2, 4, 3]
    assert sorted(path.name for path in out.glob("labels/**/*.txt")) == ["a-pose1.txt", "a-pose2.txt"]
    assert (out / "labels/train/a-pose1.txt").read_text().startswith("2 ") and len(
        read_annotations(out).faces
    ) == 2


def test_any_format_becomes_yolo_with_its_mirror_order(folder_with):
    root = folder_with("a b.png", texts=dict([FILES["celeba"][:2]]))
    write_annotations(root / "out/data.yaml", read_annotations(root / "list.txt"))
    assert yaml.safe_load((root / "out/data.yaml").read_text())["flip_idx"] == [1, 0, 2, 4, 3]
    assert np.allclose(read_annotations(root / "out").faces[0].keypoints, FIVE, atol=1e-3)
