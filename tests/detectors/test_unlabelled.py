"""Learning from faces that have no labels."""

import cv2
import numpy as np
import pytest
from PIL import Image

import utaam_augment as ua
from utaam_augment.detectors import trainers, unlabelled
from utaam_augment.detectors.features.cropped_faces import CroppedFaces
from utaam_augment.detectors.features.crops import CROP_SIZE, Crop
from utaam_augment.detectors.features.deformation import deformed
from utaam_augment.detectors.unlabelled import model_labelled, read_unlabelled
from utaam_augment.metrics import nme

STAGES = [(44, 12), (60, 16), (80, 20), (100, 24)]


@pytest.fixture(autouse=True)
def small_stages(monkeypatch):
    monkeypatch.setitem(trainers.SDM.__init__.__kwdefaults__, "stages", STAGES)


@pytest.fixture(scope="module")
def faces():
    return list(ua.VirtualFaceDataset(160, size=160, seed=5, yaw=25, pitch=10, occluders=0))


@pytest.fixture(scope="module")
def teacher(faces):
    return ua.SDM(0, stages=STAGES, starts=1500, progress=False).fit(faces[20:])._search


def test_a_warp_moves_the_points_with_the_pixels():
    points = np.mgrid[40:130:28, 40:130:28].reshape(2, -1).T.astype(np.float32)
    pixels = np.zeros((CROP_SIZE, CROP_SIZE), np.uint8)
    for point in points:
        cv2.circle(pixels, point.astype(int).tolist(), 2, 255, cv2.FILLED)
    dots = CroppedFaces([], np.arange(1), [Crop(pixels)], points[None], np.zeros((1, 4)))
    warped = deformed(dots, 3, np.random.default_rng(0))
    assert len(warped) == 3 and np.abs(warped.shapes - points).mean() > 1 and (dots.shapes == points).all()
    for crop, shape in zip(warped.crops, warped.shapes, strict=True):
        centres = cv2.connectedComponentsWithStats((crop.pixels > 127).astype(np.uint8))[3][1:]
        assert np.linalg.norm(shape[:, None] - centres, axis=2).min(axis=1).max() < 0.6


def test_faces_are_labelled_from_a_box_or_as_crops_and_other_photos_are_not(faces, teacher):
    walls = list(np.random.default_rng(0).integers(90, 120, (5, 160, 160, 3), np.uint8))
    crops = [Image.fromarray(face["image"]) for face in faces[:20]]
    labelled = model_labelled(teacher, read_unlabelled([*walls, *crops], False), False)
    assert 15 <= len(labelled) <= 20
    by_pixels = {cv2.cvtColor(face["image"], cv2.COLOR_RGB2GRAY).tobytes(): face for face in faces[:20]}
    errors = [nme(each["keypoints"], by_pixels[each["image"].tobytes()]["keypoints"]) for each in labelled]
    assert np.median(errors) < 4

    wide = [
        {"image": np.hstack([walls[0]] * 5 + [f["image"]]), "box": f["box"] + [800, 0, 800, 0]}
        for f in faces[:20]
    ]
    assert len(model_labelled(teacher, read_unlabelled(wide, False), False)) >= 15


def test_only_small_pictures_of_a_bounded_number_of_faces_are_kept(monkeypatch):
    monkeypatch.setattr(unlabelled, "MOST_UNLABELLED", 6)
    photo = np.zeros((1500, 2000, 3), np.uint8)
    kept = read_unlabelled([photo] * 500 + [{"image": photo, "box": [0, 0, 900, 900]}] * 500, False)
    assert [face.image.shape for face in kept] == [(256, 341)] * 3 + [(224, 224)] * 3


def test_bad_unlabelled_faces_are_named(faces):
    image = faces[0]["image"]
    with pytest.warns(UserWarning, match="2 of the 3 unlabelled faces .*face 1: the box .* lies off"):
        kept = read_unlabelled(
            [image, {"image": image, "box": [500, 0, 600, 90]}, {"image": image, "box": [1]}], False
        )
    assert len(kept) == 1
    with pytest.raises(ValueError, match="give an image, or a dict"):
        ua.train_detector(faces, unlabelled=["a.jpg"])
    walls = [np.full((99, 99), 128, np.uint8)] * 3
    with pytest.raises(ValueError, match="no unlabelled face was found"):
        ua.train_detector(faces[:30], unlabelled=walls, copies=0, virtual=0, starts=800, progress=False)


def test_a_seed_repeats_a_detector_from_no_labels_and_their_own_points_are_not_read(faces, tmp_path):
    settings = {"seed": 0, "scheme": "wflw", "virtual": 80, "copies": 1, "starts": 600, "progress": False}
    bare = [{"image": face["image"], "box": face["box"]} for face in faces[:12]]
    for name, photos in ("a", faces[:12]), ("b", bare):
        detector = ua.train_detector([], unlabelled=photos, **settings)
        detector.save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert detector.n_points == 98 and detector.source_sizes["model-labelled"]


def test_unlabelled_photos_lower_the_error_on_real_faces(data):
    from benchmarks import w300
    from benchmarks.self_training import Unlabelled

    photos = w300.train()
    real, more, test = (
        photos.subset(range(0, 2000, 200)),
        photos.subset(range(1, 2000, 10)),
        photos.subset(range(5, 2000, 20)),
    )

    def error(unlabelled):
        settings = {"virtual": 400, "copies": 2, "starts": 4000, "progress": False}
        detector = ua.train_detector(real, unlabelled=unlabelled, seed=0, **settings)
        return np.median(
            [nme(detector.predict(face["image"], face["box"]), face["keypoints"]) for face in test]
        )

    assert error(Unlabelled(more)) < 0.98 * error(None)
