"""`check` and its command, on virtual faces with mistakes that the tests make."""

import copy
import io

import cv2
import numpy as np
import pytest
from PIL import Image
from torch.utils.data import Subset

import utaam_augment as ua
from utaam_augment.cli import main
from utaam_augment.diagnosis import second_opinion
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import write_image

MIRROR = resolve_scheme("68").mirror
few_faces = pytest.mark.filterwarnings("ignore:.*too few to compare")


@pytest.fixture(scope="module", autouse=True)
def small_detectors():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(second_opinion, "_VIRTUAL_FACES", 100)
        patch.setattr(second_opinion, "_STARTS", 1500)
        yield


@pytest.fixture(scope="module")
def faces():
    return list(ua.VirtualFaceDataset(100, 160, seed=0, yaw=25, pitch=10, occluders=0))


def moved(face, shift, points=slice(None)):
    keypoints = face["keypoints"].copy()
    keypoints[points] += shift
    return face | {"keypoints": keypoints}


def renumbered(face, order):
    return face | {key: face[key][order] for key in ("keypoints", "visible")}


def test_each_kind_of_mistake_is_found_with_its_reason_and_no_input_changes(faces, pretrained, tmp_path):
    spoilt = list(faces)
    spoilt[3] = renumbered(faces[3], MIRROR)
    spoilt[10] = renumbered(faces[10], np.r_[:36, 48:54, 42:48, 36:42, 54:68])
    spoilt[20] = moved(faces[20], (0, 30), 30)
    spoilt[25] = moved(faces[25], (900, -700), 50)
    spoilt[30] = moved(faces[30], (12, 9))
    spoilt[40] = faces[40] | {"keypoints": pretrained.synthesize(yaw=50, pitch=20, size=160)["keypoints"]}
    spoilt[50] = moved(faces[50], (500, 0))
    spoilt[60] = moved(faces[60], np.nan, slice(0, 8))
    spoilt[61] = moved(faces[61], np.nan)
    before = copy.deepcopy(spoilt)
    report = ua.check(spoilt, progress=False)
    expected = {3: "crossed", 10: "out of order", 20: "point 30 is astray", 25: "point 50 is astray"}
    expected |= {30: "shifted", 40: "another photo's", 50: "no face on the photo"}
    assert set(report.suspects[:7]) == set(expected) and len(report.suspects) <= 12
    for index, words in expected.items():
        assert words in report.reasons[index], index
    assert "sample 20: point 30 is astray" in str(report)
    np.testing.assert_equal(spoilt, before)
    report.save(tmp_path / "sheet.png")
    assert Image.open(tmp_path / "sheet.png").height > 500


def test_a_clean_set_gets_a_short_list_and_is_told_what_it_lacks(faces, tmp_path):
    report = ua.check(faces, progress=False)
    assert len(report.suspects) <= 5
    assert {"yaw 60-90", "pitch over 25 up", "open mouth"} <= set(report.lacks)
    assert report.counts["yaw 0-30"] == 100 and "yaw 0-30" not in report.lacks


def test_points_of_ones_own_are_checked_too(faces):
    sparse = [renumbered(face, slice(None, None, 6)) for face in faces]
    sparse[7] = moved(sparse[7], (0, 35), 5)
    report = ua.check(sparse, progress=False)
    assert report.suspects[0] == 7


@few_faces
def test_poses_and_expressions_are_counted(pretrained):
    kinds = [{}, {"yaw": -45}, {"yaw": 75}, {"pitch": 35}, {"pitch": -35}]
    kinds += [{"expression": "closed_eyes"}, {"expression": "open_mouth"}]
    counts = ua.check([pretrained.synthesize(**kind) for kind in kinds], progress=False).counts
    assert counts.pop("yaw 0-30") == 5 and len(counts) == 6 and set(counts.values()) == {1}
    five_points = [pretrained.synthesize(identity=k, scheme="5") for k in range(5)]
    assert not {"closed eyes", "open mouth"} & set(ua.check(five_points, progress=False).counts)


@few_faces
def test_copies_of_a_photo_are_found_however_they_were_made(faces):
    def saved_smaller(face):
        file = io.BytesIO()
        Image.fromarray(cv2.resize(face["image"], (100, 100), interpolation=cv2.INTER_AREA)).save(
            file, "JPEG"
        )
        return np.array(Image.open(file)), (face["keypoints"] + 0.5) / 1.6 - 0.5

    test = [
        *faces[15:60],
        saved_smaller(faces[1]),
        (faces[2]["image"][:, ::-1], (159, 0) + faces[2]["keypoints"][MIRROR] * (-1, 1)),
        (np.pad(faces[3]["image"], ((40, 0), (0, 90), (0, 0))), faces[3]["keypoints"] + (0, 40)),
        moved(faces[4], (30, 30)),  # As if it were another face in the same photo.
    ]
    report = ua.check(faces[:15], test, progress=False)
    assert report.shared == [(1, 45), (2, 46), (3, 47), (4, 48)]
    assert "sample 2 = sample 46" in str(report)


def test_no_faces_and_too_few_get_a_message(faces, tmp_path):
    with pytest.raises(ValueError, match="no faces to check"):
        ua.check([])
    with pytest.raises(ValueError, match="test set has no faces"):
        ua.check(faces, [])
    with pytest.warns(UserWarning, match="3 usable face.* too few"):
        report = ua.check(faces[:3], progress=False)
    assert report.suspects == [] and "not compared with" in str(report)
    report.save(tmp_path / "empty.png")


def write_photos(folder, faces):
    for number, face in enumerate(faces):
        write_image(folder / f"{number:02}.png", face["image"])
        write_pts(folder / f"{number:02}.pts", face["keypoints"])
    return folder


@few_faces
def test_a_face_that_its_dataset_renumbers_is_still_named_with_its_file(faces, tmp_path):
    write_photos(tmp_path, [*faces[:9], renumbered(faces[9], MIRROR)])
    with pytest.warns(UserWarning, match="crossed"):
        dataset = ua.LandmarkDataset(tmp_path)
    report = ua.check(Subset(dataset, range(4, 10)), progress=False)
    assert report.suspects == [5] and f"{tmp_path / '09.png'}: left and right are crossed" in str(report)


def test_the_command_names_files_and_goes_on_after_a_damaged_photo(faces, tmp_path, capsys):
    photos = write_photos(
        tmp_path / "photos", [moved(faces[0], (0, 40), 33), *faces[1:30], moved(faces[30], 900)]
    )
    test = write_photos(tmp_path / "test", [faces[29], *faces[40:43]])
    (photos / "07.png").write_bytes((photos / "07.png").read_bytes()[:300])
    words = ["check", str(photos), "--test", str(test), "--sheet", str(tmp_path / "sheet.png")]
    assert main(words) == 0
    out = capsys.readouterr().out
    assert f"{photos / '00.png'}: point 33 is astray" in out
    assert f"{photos / '07.png'}: it cannot be read" in out
    assert f"off their photos:\n  {photos / '30.png'}" in out
    assert f"{photos / '29.png'} = {test / '00.png'}" in out
    assert Image.open(tmp_path / "sheet.png").format == "PNG"
    assert main(words) == 1 and "exists already" in capsys.readouterr().err
