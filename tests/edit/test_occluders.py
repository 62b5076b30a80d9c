"""Occluders lie where they should, take the photo's look, and say exactly which points they hide."""

import albumentations as A
import cv2
import numpy as np
import pytest

import utaam_augment as ua
from utaam_augment.edit.editor import Editor
from utaam_augment.edit.occluders.covering import cover

KINDS = ["hand", "hair", "glasses", "mask", "object"]
MOUTH, BROWS, EYES = np.arange(48, 68), np.arange(17, 27), np.arange(36, 48)


def covered(face, kind, seed=0, image=None, **settings):
    transform = ua.RandomOcclusion(kinds={kind: 1}, p=1, **settings)
    transform.set_random_seed(seed)
    image = face["image"] if image is None else image
    return transform(image=image, keypoints=face["keypoints"], visible=face["visible"])


def at(image, points):
    x, y = np.rint(points).astype(int).T
    return image[y, x].astype(float)


@pytest.fixture(scope="module")
def face(pretrained):
    return pretrained.synthesize(5, size=256)


@pytest.mark.parametrize("kind", KINDS)
def test_a_point_is_hidden_where_the_photo_no_longer_shows_through(face, kind):
    """Marking the photo at the points changes the result there only as far as the occluder lets it."""
    marked, hidden = face["image"].copy(), 0
    x, y = np.rint(face["keypoints"]).astype(int).T
    marked[y, x, 2] ^= 128
    for seed in range(12):
        plain, with_marks = (covered(face, kind, seed, image) for image in (face["image"], marked))
        assert np.array_equal(plain["keypoints"], face["keypoints"])
        through = (
            np.abs(at(plain["image"], face["keypoints"]) - at(with_marks["image"], face["keypoints"]))[:, 2]
            / 128
        )
        assert (through[~plain["visible"]] < 0.7).all() and (through[plain["visible"]] > 0.1).all()
        hidden += (~plain["visible"]).sum()
    assert hidden > 36


@pytest.mark.parametrize(
    "yaw, pitch, roll", [(0, 0, 0), (50, 0, 30), (-80, 0, 0), (20, 40, 0), (-20, -35, -170)]
)
def test_a_mask_covers_the_mouth_and_leaves_the_brows_in_any_pose(pretrained, yaw, pitch, roll):
    face = pretrained.synthesize(9, yaw, pitch, roll=roll)
    for seed in range(4):
        visible = covered(face, "mask", seed)["visible"]
        assert not visible[MOUTH].any() and np.array_equal(visible[BROWS], face["visible"][BROWS])


@pytest.mark.parametrize("yaw", [0, 40, -60])
def test_sunglasses_hide_the_eyes_and_spectacles_do_not(pretrained, yaw):
    face = pretrained.synthesize(9, yaw)
    near_eye = EYES[:6] if yaw >= 0 else EYES[6:]
    shown = np.array([covered(face, "glasses", seed)["visible"] for seed in range(16)])
    assert {0, 6} <= set(shown[:, near_eye].sum(axis=1)) and (shown[:, MOUTH] == face["visible"][MOUTH]).all()


def test_five_points_get_the_mask_that_68_get(face):
    five = face | {
        "keypoints": ua.load_pretrained().synthesize(5, scheme="5")["keypoints"],
        "visible": np.ones(5, bool),
    }
    few, many = covered(five, "mask", scheme="5"), covered(face, "mask")
    assert few["visible"].tolist() == [True, True, False, False, False]
    ours, theirs = (np.abs(out["image"].astype(int) - face["image"]).max(axis=2) > 12 for out in (few, many))
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.75


@pytest.mark.parametrize("kind", KINDS)
def test_an_occluder_takes_the_photos_exposure_and_colours(face, kind):
    for seed in range(4):
        bright = covered(face, kind, seed)["image"].astype(float)
        dim = covered(face, kind, seed, face["image"] // 4)["image"]
        assert np.abs(dim - bright / 4).mean() < 2 and dim.max() < 100
        floats = covered(face, kind, seed, face["image"].astype(np.float32) / 255)["image"]
        assert floats.dtype == np.float32 and np.abs(floats - bright / 255).mean() < 0.01
        bgr = covered(face, kind, seed, face["image"][..., ::-1].copy())["image"]
        assert np.abs(bgr[..., ::-1] - bright).mean() < 1
        grey = cv2.cvtColor(face["image"], cv2.COLOR_RGB2GRAY)
        assert covered(face, kind, seed, grey)["image"].shape == grey.shape
        assert np.ptp(covered(face, kind, seed, np.dstack([grey] * 3))["image"], axis=2).max() <= 1


def test_an_occluder_is_as_blurred_as_the_photo_and_casts_a_shadow(face):
    def steepest_edge(image):
        return np.abs(np.diff(covered(face, "mask", 1, image)["image"].astype(float) - image, axis=0)).max()

    assert steepest_edge(cv2.GaussianBlur(face["image"], (0, 0), 3)) < 0.5 * steepest_edge(face["image"])
    out = covered(face, "glasses", 1)["image"]
    darker = (out < face["image"]).all(axis=2) & (out > 0.7 * face["image"]).all(axis=2)
    assert darker.sum() > 300


def test_other_faces_are_never_covered(face):
    image = np.hstack([face["image"][:, :215], face["image"][:, 45:]])
    points = np.vstack([face["keypoints"], face["keypoints"] + (170, 0)])

    editor, rng = Editor(None, None), np.random.default_rng(0)
    changes = [
        cover(None, {"object": 1}, editor, points[:68], image.shape, rng, points[None, 68:])
        for _ in range(40)
    ]
    assert (
        not any(change.covers(points[68:]).any() for change in changes if change)
        and sum(map(bool, changes)) > 30
    )


def test_a_pipeline_with_an_occluder_saves_and_keeps_cocos_flags(face, tmp_path):
    params = A.KeypointParams("xy", remove_invisible=False)
    A.save(
        A.Compose([ua.RandomOcclusion({"mask": 1}, p=1, visibility_column=2)], keypoint_params=params),
        tmp_path / "a.json",
    )
    rows = np.column_stack([face["keypoints"], np.full(68, 2)])
    flags = A.load(tmp_path / "a.json")(image=face["image"], keypoints=rows)["keypoints"][:, 2]
    assert (flags[MOUTH] == 1).all() and (flags[BROWS] == 2).all()


@pytest.mark.parametrize(
    "kinds, cause", [({"hat": 1}, "no kind"), ({"mask": -1}, "zero or more"), ({}, "at least one")]
)
def test_bad_kinds_are_refused(kinds, cause):
    with pytest.raises(ValueError, match=cause):
        ua.RandomOcclusion(kinds)


@pytest.fixture(scope="module")
def real():
    return list(ua.VirtualFaceDataset(12, 96, seed=0, yaw=10, pitch=10, occluders=0))


def test_one_argument_makes_masks_common(real):
    assert ua.FaceMix(real, verbose=False).plan.occluders["mask"] < 0.02
    dataset = ua.AugmentedDataset(real, max_yaw=20, max_pitch=20, occluders={"mask": 0.5}, verbose=False)
    masked = [not dataset[k % 12]["visible"][MOUTH].any() for k in range(200)]
    assert 0.38 < np.mean(masked) < 0.62
    with pytest.raises(ValueError, match="sum"):
        ua.FaceMix(real, occluders={"mask": 0.7, "hand": 0.7})


def test_a_key_that_an_occluder_could_make_false_bars_it(real):
    labelled = [face | {"glasses": 0} for face in real]
    assert not ua.FaceMix(labelled, occluders=1, verbose=False).plan.occluders
    assert not ua.FaceMix(labelled, describes={"glasses": "occlusion"}, verbose=False).plan.occluders
    assert ua.FaceMix(labelled, describes={"glasses": "light"}, verbose=False).plan.occluders
