import dlib
import numpy as np
import pytest

import utaam_augment as ua
from utaam_augment.edit.recipes import ReposeRecipe, VirtualRecipe
from utaam_augment.io.images import write_image


def test_dlib_finds_the_near_frontal_faces():
    recipe, detector, rng = VirtualRecipe(yaw=20), dlib.get_frontal_face_detector(), np.random.default_rng(0)
    assert np.mean([len(detector(recipe(rng)["image"])) > 0 for _ in range(60)]) >= 0.95


def test_labels_sit_on_the_features_mirrored_or_not():
    recipe, rng = VirtualRecipe(yaw=25, pitch=5, camera=False), np.random.default_rng(1)
    contrasts = []
    for face in (recipe(rng) for _ in range(30)):
        points, green = face["keypoints"], face["image"][..., 1].astype(float)
        eyes = np.array([points[36:42].mean(axis=0), points[42:48].mean(axis=0)])
        assert points[36, 0] < points[39, 0] < points[42, 0] < points[45, 0]
        x, y = np.rint(np.vstack([eyes, eyes + np.array([0, 25])])).astype(int).T
        contrasts.append(green[y[:2], x[:2]].sum() / green[y[2:], x[2:]].sum())
    assert np.median(contrasts) < 0.6


def test_own_backgrounds_show_around_the_head(tmp_path):
    write_image(tmp_path / "inner" / "wall.PNG", np.full((90, 300, 3), (0, 200, 0), np.uint8))
    for backgrounds in tmp_path, [np.full((50, 50, 3), (0, 200, 0), np.uint8)]:
        face = VirtualRecipe(size=64, margin=1.5, backgrounds=backgrounds, camera=False)(
            np.random.default_rng(0)
        )
        assert (face["image"][0] == (0, 200, 0)).all() and not (face["image"][30:34, 30:34, 0] == 0).any()
    with pytest.raises(ValueError, match="no images"):
        VirtualRecipe(backgrounds=[])


def test_occluders_change_pixels_and_not_labels():
    plain, covered = (
        VirtualRecipe(occluders=share, camera=False)(np.random.default_rng(3)) for share in (0, 1)
    )
    assert np.array_equal(plain["keypoints"], covered["keypoints"])
    assert 0.002 < (plain["image"] != covered["image"]).any(axis=2).mean() < 0.5


def test_an_annotation_bias_is_learnt_and_a_shared_one_is_none():
    recipe = VirtualRecipe(size=32, camera=False)
    real = [recipe(np.random.default_rng(seed)) for seed in range(1000, 1200)]
    bias = np.zeros((68, 2))
    bias[17:27, 1] = -0.6
    shifts = []
    for faces in real, [face | {"keypoints": face["keypoints"] + bias} for face in real]:
        relabelled = VirtualRecipe(size=32, camera=False, labelled_like=[face["keypoints"] for face in faces])
        pairs = [[r(np.random.default_rng(seed)) for r in (recipe, relabelled)] for seed in range(20)]
        assert all(np.array_equal(a["image"], b["image"]) for a, b in pairs)
        shifts.append(np.mean([b["keypoints"] - a["keypoints"] for a, b in pairs], axis=0))
    assert np.abs(shifts[0]).max() < 0.2
    assert np.abs(shifts[1] - bias).mean() < 0.05 and shifts[1][17:27, 1].mean() < -0.45


def test_what_a_hand_hid_stays_hidden(portrait):
    portrait["visible"][48] = False
    out = ReposeRecipe(yaw=(5, 5))(portrait, np.random.default_rng(0))
    assert not out["visible"][48] and out["visible"][54] and out["synthetic"]
    assert ua.estimate_pose(out["keypoints"])[0] > ua.estimate_pose(portrait["keypoints"])[0] + 3


def test_turns_follow_how_the_data_is_labelled_and_stay_exact(pretrained, portrait, coordinates, read_at):
    shapes = []
    for k, yaw in enumerate(np.linspace(-40, 40, 400)):
        points = 50 * pretrained.renderer.head(pretrained.weights(k % 102, yaw)).points
        points[3 if yaw > 0 else 13, 1] += 8 * abs(yaw) / 40
        shapes.append(points)
    sample, settings = (
        portrait | {"image": coordinates()},
        {"yaw": (30, 30), "pitch": 0, "lighting": 0, "expression": 0},
    )
    recipes = ReposeRecipe(**settings), ReposeRecipe(**settings, labelled_like=shapes)
    plain, adapted = (recipe(sample, np.random.default_rng(0)) for recipe in recipes)
    assert (adapted["keypoints"] - plain["keypoints"])[3, 1] == pytest.approx(6, abs=2)
    assert np.allclose(read_at(adapted["image"], adapted["keypoints"])[3], portrait["keypoints"][3], atol=0.5)


@pytest.mark.parametrize(("narrowed", "limit"), [({}, 85), ({"max_yaw": 45}, 45)])
def test_the_defaults_reach_profile_unless_narrowed(portrait, narrowed, limit):
    turned = ReposeRecipe(**narrowed).turned_poses([portrait["keypoints"]] * 400, np.random.default_rng(0))
    drawn = np.array(
        [ua.estimate_pose(f["keypoints"])[:2] for f in ua.VirtualFaceDataset(150, 32, seed=0, **narrowed)]
    )
    for poses in turned, drawn:
        yaw, pitch = np.abs(poses).max(axis=0)
        assert yaw == pytest.approx(limit, abs=5) and pitch > 21
