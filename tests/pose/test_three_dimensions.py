"""The 3D convention, depths and pose labels."""

import csv

import albumentations as A
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import utaam_augment as ua
from utaam_augment.cli import main
from utaam_augment.geometry.similarity import align
from utaam_augment.model.multilinear.rigid import rotation
from utaam_augment.pose.angles import to_300w_lp


@pytest.fixture(scope="module")
def head(pretrained):
    """A frontal picture, and its (68, 3) points in pixels."""
    face, solid = pretrained.synthesize(5), pretrained.renderer.head(pretrained.weights(5)).vertices[:68]
    scale = np.ptp(face["keypoints"][:, 0]) / np.ptp(solid[:, 0])
    return face["image"], np.column_stack([face["keypoints"], scale * solid[:, 2]])


def miss(points, solid, yaw):
    """The worst distance of the far jaw from the rigidly turned head's, in eye distances."""
    expected = (solid @ rotation(yaw, 0).T)[:, :2]
    expected += (points[27:48, :2] - expected[27:48]).mean(axis=0)
    return np.linalg.norm(points[9:17, :2] - expected[9:17], axis=1).max() / np.linalg.norm(
        solid[36] - solid[45]
    )


@pytest.mark.parametrize("yaw", [30, 60])
def test_hidden_points_stay_behind_the_face_in_photos_and_virtual_faces(pretrained, head, yaw):
    image, solid = head
    projected, outlined = (
        ua.repose(image, solid[:, :2], yaw, scheme=name)["keypoints"] for name in ("300w-lp", "68")
    )
    assert miss(projected, solid, yaw) < 0.08 < 0.1 < miss(outlined, solid, yaw)
    drawn = pretrained.synthesize(5, yaw, scheme="300w-lp")["keypoints"]
    assert np.linalg.norm(align(drawn, projected) - projected, axis=1).mean() < 2


def test_real_projected_labels_are_recognised_and_a_slight_turn_is_slight(data):
    dataset = ua.LandmarkDataset(data / "aflw" / "tune-projected.csv")
    assert (
        dataset.scheme.hidden == "projected"
        and ua.LandmarkDataset(data / "aflw" / "tune").scheme.hidden == "outline"
    )
    moves = []
    for face in map(dataset.__getitem__, range(0, 500, 8)):
        turned = ua.repose(face["image"], face["keypoints"], 0.1, scheme=dataset.scheme)["keypoints"]
        moves.append(np.abs(turned - face["keypoints"]).max() / np.ptp(face["keypoints"][:, 1]))
    assert np.percentile(moves, 95) < 0.005


def test_a_mix_gives_virtual_faces_the_real_ones_convention():
    real = [face | {"virtual": False} for face in ua.VirtualFaceDataset(30, 64, seed=1, scheme="300w-lp")]
    plain, projected = (
        ua.VirtualFaceDataset(1, 128, seed=0, yaw=(60, 60), scheme=s) for s in (None, "300w-lp")
    )
    mixed = ua.MixedDataset(real, ua.VirtualFaceDataset(40, 128, seed=0, yaw=(60, 60)), 1)
    points = next(item for item in mixed if np.array_equal(item["image"], plain[0]["image"]))["keypoints"]
    distances = [
        np.linalg.norm(align(one[0]["keypoints"], points) - points, axis=1).mean()
        for one in (projected, plain)
    ]
    assert distances[0] < 0.4 * distances[1]


@pytest.mark.parametrize("unit", [1, -0.01])
def test_a_depth_column_turns_with_the_head(head, unit):
    image, solid = head
    rows = solid * (1, 1, unit)
    turn = ua.RandomHeadPose(yaw=(40, 40), pitch=0, scheme="300w-lp", depth_column=2, p=1)
    expected = (solid - solid.mean(axis=0)) @ rotation(40, 0)[2] + solid[:, 2].mean()
    for out in [
        ua.repose(image, rows, 40, scheme="300w-lp", depth_column=2),
        *(
            A.Compose([turn], keypoint_params=A.KeypointParams(form, None, False))(
                image=image, keypoints=rows
            )
            for form in ("xy", "xyz")
        ),
    ]:
        assert np.abs(out["keypoints"][:, 2] / unit - expected).max() < 5


def test_pose_labels_follow_a_flip_and_a_rotation(pretrained):
    face = pretrained.synthesize(5, 30, 10) | {"virtual": False}
    steps = [A.HorizontalFlip(p=1), A.Affine(rotate=(20, 20), p=1)]
    transform = A.Compose(steps, keypoint_params=A.KeypointParams("xy", remove_invisible=False))
    item = ua.MixedDataset([face], [face], 0, transform=transform, pose=True)[0]
    eyes = item["keypoints"][45] - item["keypoints"][36]
    upright = (face["keypoints"][36] - face["keypoints"][45]) * (-1, 1)
    roll = np.degrees(np.angle((eyes @ (1, 1j)) / (upright @ (1, 1j))))
    assert abs(roll) == pytest.approx(20, abs=0.1) and np.allclose(item["pose"], [-30, 10, roll], atol=3)
    inner = ua.VirtualFaceDataset(4, 64, yaw=(40, 40), pose=True, seed=0)
    assert ua.ReposedDataset(inner, yaw=(20, 20), seed=0)[0]["pose"][0] == pytest.approx(60, abs=6)


def test_a_batch_of_poses(pretrained):
    shapes = [pretrained.synthesize(1, yaw)["keypoints"] for yaw in (-50, 20)]
    poses = ua.estimate_pose([*shapes, np.full((68, 2), 9)])
    assert np.allclose(poses[:2], list(map(ua.estimate_pose, shapes))) and np.isnan(poses[2]).all()


def test_300w_lps_angles_are_the_same_rotation_in_their_order():
    poses = np.random.default_rng(0).uniform(-60, 60, (20, 3))
    yaw, pitch, roll = to_300w_lp(poses).T
    theirs = Rotation.from_euler("XYZ", np.column_stack([pitch, -yaw, roll]), degrees=True)
    assert np.allclose(
        theirs.as_matrix(), Rotation.from_euler("ZXY", poses[:, ::-1], degrees=True).as_matrix()
    )


def test_jobs_write_poses(tmp_path):
    first, second, common = str(tmp_path / "a"), str(tmp_path / "b"), ["--workers=1", "--seed=0"]
    assert main(["generate", first, "--count=3", "--yaw", "20", "20", "--format=csv", *common]) == 0
    assert main(["augment", first, second, "--copies=1", "--yaw", "25", "25", *common]) == 0
    for name, yaw in ("a", 20), ("b", 45):
        rows = list(csv.DictReader((tmp_path / name / "poses.csv").read_text().splitlines()))
        assert [float(row["yaw"]) for row in rows] == pytest.approx([yaw] * 3, abs=5)
        assert all((tmp_path / name / row["file"]).is_file() for row in rows)
