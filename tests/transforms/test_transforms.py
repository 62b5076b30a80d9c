"""These run on albumentations, and again on AlbumentationsX."""

import pickle
import warnings

import albumentations as A
import numpy as np
import pytest
import torch

import utaam_augment as ua
from benchmarks.labels import label_errors
from utaam_augment.pose.fit import ShapeFitter

EDITS = [ua.RandomHeadPose, ua.RandomVirtualFace, ua.RandomFaceLighting, ua.RandomExpression]
ALL = [*EDITS, ua.FlipFace, ua.CropFace]


def compose(*transforms, kind=A.Compose, labels=None, **more):
    points = A.KeypointParams("xy", remove_invisible=False, label_fields=labels)
    return kind(list(transforms), keypoint_params=points, **more)


def run(pipeline, face, **more):
    return pipeline(image=face["image"], keypoints=face["keypoints"], **more)


def same(one, other):
    return np.array_equal(one["image"], other["image"]) and np.array_equal(
        one["keypoints"], other["keypoints"]
    )


@pytest.mark.parametrize("kind", ALL)
def test_dtype_channels_and_the_input_are_kept(portrait, kind):
    for image in (
        portrait["image"],
        portrait["image"][..., 0].copy(),
        portrait["image"].astype(np.float32) / 255,
    ):
        kept = image.copy(), portrait["keypoints"].copy()
        out = compose(kind(p=1), seed=0)(image=image, keypoints=portrait["keypoints"])
        assert (out["image"].shape, out["image"].dtype) == (image.shape, image.dtype)
        assert 0 <= out["image"].min() <= out["image"].max() <= (1 if image.dtype == np.float32 else 255)
        assert kind is ua.CropFace or not np.array_equal(out["image"], image)
        assert np.array_equal(image, kept[0]) and np.array_equal(portrait["keypoints"], kept[1])


@pytest.mark.parametrize("kind", ALL)
def test_replay_save_pickle_and_one_of(portrait, kind, tmp_path):
    first = run(compose(kind(p=1), kind=A.ReplayCompose), portrait)
    assert same(
        first,
        A.ReplayCompose.replay(first["replay"], image=portrait["image"], keypoints=portrait["keypoints"]),
    )
    pipeline = compose(A.OneOf([kind(p=1)], p=1))
    A.save(pipeline, tmp_path / "saved.json")
    assert f'"utaam_augment.transforms.{kind.__name__}"' in (tmp_path / "saved.json").read_text()
    twins = pipeline, A.load(tmp_path / "saved.json"), pickle.loads(pickle.dumps(pipeline))
    results = [twin.set_random_seed(4) or run(twin, portrait) for twin in twins]
    assert same(results[0], results[1]) and same(results[0], results[2])


def test_models_schemes_and_learnt_offsets_are_saved(pretrained, portrait, tmp_path):
    five = {"image": portrait["image"], "keypoints": portrait["keypoints"][[36, 45, 30, 48, 54]]}
    scheme = ua.Scheme(5, dict(enumerate([36, 45, 30, 48, 54])))
    pipeline = compose(
        ua.RandomVirtualFace(yaw=10, labelled_like=[five] * 9, model=pretrained, scheme=scheme, p=1)
    )
    for form in "json", "yaml":
        A.save(pipeline, tmp_path / "saved", form)
        results = [
            twin.set_random_seed(1) or run(twin, five)
            for twin in (pipeline, A.load(tmp_path / "saved", form))
        ]
        assert same(*results)


@pytest.mark.parametrize(
    "transforms",
    [
        [ua.RandomHeadPose(yaw=(-20, -15), p=1)],
        [
            ua.RandomHeadPose(yaw=(-15, -10), p=1),
            ua.RandomHeadPose(yaw=(-10, -5), p=1),
            ua.RandomExpression((0.2, 0.2), p=1),
        ],
        [ua.FlipFace(p=1)],
        [ua.CropFace(400, 0.1)],
        [ua.CropFace(100, 0.5)],
    ],
)
def test_masks_boxes_and_further_targets_move_with_the_pixels(portrait, coordinates, read_at, transforms):
    points, mask = portrait["keypoints"], np.zeros((256, 256), np.int32)
    x, y = np.rint(points[30]).astype(int)
    mask[y - 8 : y + 9, x - 8 : x + 9] = 70_000
    boxes = np.array([[x - 8, y - 8, x + 9, y + 9], portrait["box"] + 0.5], np.float32)
    pipeline = compose(
        *transforms, seed=0, bbox_params=A.BboxParams("pascal_voc"), additional_targets={"mole": "keypoints"}
    )
    out = pipeline(
        image=coordinates(), keypoints=points, mask=mask, bboxes=boxes, mole=np.array([[150.0, 140]])
    )
    assert np.allclose(read_at(out["image"], out["keypoints"])[27:31], points[27:31], atol=0.5)
    assert np.allclose(read_at(out["image"], out["mole"]), [[150, 140]], atol=0.5)
    assert np.unique(out["mask"]).tolist() == [0, 70_000] and out["mask"].dtype == np.int32
    rows, columns = np.nonzero(out["mask"])
    assert np.allclose(
        out["bboxes"][0], [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], atol=2
    )
    assert np.allclose(
        out["bboxes"][1] - 0.5, [*out["keypoints"].min(axis=0), *out["keypoints"].max(axis=0)], atol=0.1
    )


def test_a_stack_of_images_is_turned_alike(portrait):
    stack = np.stack([portrait["image"]] * 2)
    out = compose(ua.RandomHeadPose(p=1), seed=2)(images=stack, keypoints=portrait["keypoints"])
    assert np.array_equal(out["images"][1], run(compose(ua.RandomHeadPose(p=1), seed=2), portrait)["image"])


def test_flip_swaps_sides_with_columns_and_labels(pretrained, portrait):
    rows = np.column_stack([portrait["keypoints"], np.arange(68)])
    out = compose(ua.FlipFace(p=1), labels=["names"])(
        image=portrait["image"], keypoints=rows, names=[f"p{k}" for k in range(68)]
    )
    assert np.array_equal(out["image"], portrait["image"][:, ::-1])
    assert (
        np.allclose(out["keypoints"][36], [255 - rows[45, 0], rows[45, 1], 45]) and out["names"][0] == "p16"
    )
    with pytest.raises(ValueError, match="no mirror order"):
        ua.FlipFace(scheme=ua.Scheme(3, {0: 36, 1: 45, 2: 8}))


def test_crop_leaves_the_margin(portrait):
    points = run(compose(ua.CropFace(120, margin=0.25)), portrait)["keypoints"]
    assert np.ptp(points, axis=0).max() == pytest.approx(80)
    assert np.allclose(points.min(axis=0) + points.max(axis=0), 119)


def test_ranges_and_max_yaw_hold(portrait):
    pipeline, start = (
        compose(ua.RandomHeadPose(yaw=(10, 50), pitch=0, max_yaw=35, p=1), seed=0),
        ua.estimate_pose(portrait["keypoints"]),
    )
    poses = np.array([ua.estimate_pose(run(pipeline, portrait)["keypoints"]) for _ in range(30)])
    assert start[0] + 8 < poses[:, 0].min() < 22 and 30 < poses[:, 0].max() < 37
    assert np.abs(poses[:, 1] - start[1]).max() < 2
    with pytest.raises(ValueError, match="yaw"):
        ua.RandomHeadPose(yaw=(30, -30))


def test_turn_expression_and_light_share_one_fit(portrait, monkeypatch):
    fits, fit = [], ShapeFitter.fit
    monkeypatch.setattr(ShapeFitter, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    turned, lit, changed = (
        run(compose(ua.RandomHeadPose(yaw=(20, 20), pitch=0, p=1, **shares), seed=1), portrait)
        for shares in ({}, {"lighting": 1}, {"lighting": 1, "expression": 1})
    )
    assert len(fits) == 3 and same(turned, ua.repose(portrait["image"], portrait["keypoints"], 20))
    assert np.array_equal(lit["keypoints"], turned["keypoints"]) and not same(lit, turned)
    assert np.abs(changed["keypoints"] - turned["keypoints"]).max() > 0.3


def test_a_result_does_not_depend_on_the_call_before(portrait):
    turn = compose(ua.RandomHeadPose(yaw=(12, 12), pitch=0, p=1))
    once = run(turn, portrait)
    assert same(run(turn, once), run(turn, once))


def test_light_keeps_labels_and_the_background(portrait):
    out = run(compose(ua.RandomFaceLighting((1, 1), p=1), seed=1), portrait)
    assert np.array_equal(out["keypoints"], portrait["keypoints"])
    change = np.abs(out["image"].astype(int) - portrait["image"]).max(axis=2)
    assert change[80:200, 70:190].mean() > 8 and change[:, [0, -1]].max() <= 2


def test_an_opened_mouth_is_not_stretched_lips(pretrained):
    face, pipeline = pretrained.synthesize(5), compose(ua.RandomExpression(p=1), seed=0)
    out = max(
        (run(pipeline, face) for _ in range(20)), key=lambda o: o["keypoints"][66, 1] - o["keypoints"][62, 1]
    )
    (x, top), bottom = np.rint(out["keypoints"][62]).astype(int), int(out["keypoints"][66, 1])
    inside = out["image"][top + 1 : bottom, x - 3 : x + 4, 1]
    assert bottom - top > 12 and inside.min() < 35 and inside.max() > 100


def test_a_finger_stays_in_front_of_an_opened_mouth(pretrained):
    face, pipeline = pretrained.synthesize(5), compose(ua.RandomExpression(p=1), seed=0)
    x = round(face["keypoints"][62, 0])
    face["image"][130:, x - 8 : x + 9] = finger = 210, 160, 140
    out = max(
        (run(pipeline, face) for _ in range(20)), key=lambda o: o["keypoints"][66, 1] - o["keypoints"][62, 1]
    )
    (x, top), bottom = np.rint(out["keypoints"][62]).astype(int), int(out["keypoints"][66, 1])
    assert bottom - top > 12 and np.abs(out["image"][top:bottom, x].astype(int) - finger).max() < 5
    assert out["image"][top:bottom, x - 16 : x - 10].min() < 60


@pytest.mark.parametrize("kind", EDITS)
@pytest.mark.parametrize("hue", [(1, 1, 1), (1, 0.8, 0.5)])
def test_a_monochrome_photo_stays_so(pretrained, kind, hue):
    face, pipeline = pretrained.synthesize(5), compose(kind(p=1), seed=0)
    face["image"] = np.rint(face["image"][..., 1:2] * 0.5 * np.array(hue)).astype(np.uint8)
    for _ in range(12):
        image = run(pipeline, face)["image"]
        assert np.abs(image - image[..., :1] * np.array(hue)).max() <= (0 if min(hue) == 1 else 4)


def test_a_virtual_face_takes_the_photos_colour(portrait):
    blue = portrait | {"image": (portrait["image"] * (0.3, 0.5, 1.0)).astype(np.uint8)}
    out = run(compose(ua.RandomVirtualFace(yaw=0, pitch=0, p=1), seed=0), blue)
    before, after = (image[100:170, 95:160].astype(float) for image in (blue["image"], out["image"]))
    assert np.allclose(after.mean(axis=(0, 1)), before.mean(axis=(0, 1)), rtol=0.12)
    assert np.abs(after - before).mean() > 3
    assert np.array_equal(out["image"][0, 0], blue["image"][0, 0])


@pytest.mark.parametrize("gap", [190, 300])
def test_each_of_several_faces_turns_and_keeps_its_pixels(portrait, coordinates, gap):
    points = np.vstack([portrait["keypoints"], portrait["keypoints"] + (gap, 10)])
    pipeline = compose(ua.RandomHeadPose(yaw=(-18, -15), multiple_faces=True, p=1), seed=0)
    out = pipeline(image=coordinates(280, 560), keypoints=points)
    errors = label_errors(out["image"], out["keypoints"], points).reshape(2, 68)
    assert errors[:, 8:].max() < 2 and (out["keypoints"][[30, 98], 0] < points[[30, 98], 0] - 8).all()
    with pytest.raises(ValueError, match="multiple_faces=True"):
        compose(ua.RandomHeadPose(p=1))(image=coordinates(280, 560), keypoints=points)


def test_overlapping_faces_are_left_alone(portrait):
    points = np.vstack([portrait["keypoints"], portrait["keypoints"] + (60, 0)]).astype(np.float32)
    both = portrait | {"keypoints": points}
    assert same(run(compose(ua.RandomHeadPose(multiple_faces=True, p=1)), both), both)


@pytest.mark.parametrize("kind", EDITS)
def test_bad_samples_pass_through_with_one_warning(portrait, kind):
    pipeline = compose(kind(p=1))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for points in np.zeros((0, 2)), *np.random.default_rng(0).uniform(0, 255, (3, 68, 2)):
            sample = portrait | {"keypoints": points.astype(np.float32)}
            assert same(run(pipeline, sample), sample)
    assert sum("unchanged" in str(warning.message) for warning in caught) == 1
    with pytest.raises(ValueError, match="remove_invisible"):
        run(pipeline, portrait | {"keypoints": portrait["keypoints"][:60]})


def test_seeded_transforms_do_not_fire_together(portrait):
    pipeline = compose(ua.RandomFaceLighting(p=0.5), ua.FlipFace(p=0.5), seed=0)
    outs = [run(pipeline, portrait) for _ in range(24)]
    flipped = [not np.array_equal(out["keypoints"], portrait["keypoints"]) for out in outs]
    assert (
        len(
            {
                (flip, out["image"].sum() != portrait["image"].sum())
                for flip, out in zip(flipped, outs, strict=True)
            }
        )
        == 4
    )


@pytest.mark.parametrize("seed", [None, 5])
def test_workers_and_epochs_differ_and_a_seed_repeats_the_run(portrait, seed):
    class Noses(torch.utils.data.Dataset):
        pipeline = compose(A.OneOf([ua.RandomHeadPose(p=1), ua.RandomHeadPose(20, p=1)], p=0.5), seed=seed)

        def __len__(self):
            return 32

        def __getitem__(self, index):
            return float(run(self.pipeline, portrait)["keypoints"].sum())

    def epochs():
        loader = torch.utils.data.DataLoader(
            Noses(), None, num_workers=2, generator=torch.Generator().manual_seed(1)
        )
        return np.array([list(loader), list(loader)])

    results = epochs()
    edited = results != float(portrait["keypoints"].sum())
    assert (edited[0] != edited[1]).sum() > 5 and (edited[0, ::2] != edited[0, 1::2]).any()
    assert len(set(results[edited])) > 0.9 * edited.sum()
    assert seed is None or np.array_equal(results, epochs())


def test_two_transforms_of_one_class_do_not_fire_together(portrait):
    turns = [ua.RandomHeadPose(yaw=(yaw, yaw), pitch=0) for yaw in (8, 16)]
    pipeline = compose(*turns, seed=0)
    assert len({round(ua.estimate_pose(run(pipeline, portrait)["keypoints"])[0]) for _ in range(30)}) == 4


@pytest.mark.parametrize("form", [np.array, list, lambda flags: np.array(flags, bool)])
def test_a_visible_label_field_follows_a_turn(portrait, form):
    shown = np.arange(68) != 30
    pipeline = compose(ua.RandomHeadPose(yaw=(40, 40), pitch=0, p=1), labels=["visible", "names"])
    out = run(pipeline, portrait, visible=form(shown.astype(int).tolist()), names=list(map(str, range(68))))
    expected = ua.repose(portrait["image"], portrait["keypoints"], 40)["visible"] & shown
    assert np.array_equal(out["visible"], expected) and 45 < expected.sum() < 62


@pytest.mark.parametrize(("seen", "hidden"), [(1, 0), (2, 1)])
@pytest.mark.parametrize("wrap", [compose, lambda transform: transform])
def test_a_visibility_column_follows_a_turn_in_its_own_terms(portrait, seen, hidden, wrap):
    rows = np.column_stack([portrait["keypoints"], np.arange(68), np.full(68, seen)])
    turn = wrap(ua.RandomHeadPose(yaw=(40, 40), pitch=0, p=1, visibility_column=3))
    out = turn(image=portrait["image"], keypoints=rows)["keypoints"]
    expected = ua.repose(portrait["image"], portrait["keypoints"], 40)["visible"]
    assert np.array_equal(out[:, 3], np.where(expected, seen, hidden)) and np.array_equal(
        out[:, 2], rows[:, 2]
    )
    with pytest.raises(ValueError, match="no further column 3"):
        run(turn, portrait)


@pytest.mark.parametrize("placeholder", [(-1, -1), (0, 0), (-999, -999), (0, 0, 0), (600, -40, 0)])
def test_placeholders_act_as_nan_and_come_back_as_they_came(portrait, placeholder):
    rows = np.column_stack([portrait["keypoints"], np.ones(68)])[:, : len(placeholder)]
    blank = rows.copy()
    rows[[3, 20, 50]], blank[[3, 20, 50], :2] = placeholder, np.nan
    pipeline = compose(ua.RandomHeadPose(yaw=(20, 20), pitch=0, p=1), ua.FlipFace(p=1), ua.CropFace(96))
    out, expected = (pipeline(image=portrait["image"], keypoints=points) for points in (rows, blank))
    missing = np.isnan(expected["keypoints"][:, 0])
    assert (
        np.flatnonzero(missing).tolist() == [13, 23, 52] and (out["keypoints"][missing] == placeholder).all()
    )
    assert np.array_equal(out["image"], expected["image"])
    assert np.array_equal(out["keypoints"][~missing], expected["keypoints"][~missing])
    turned = ua.repose(portrait["image"], rows, 20)
    assert turned["synthetic"] and (turned["keypoints"][3] == placeholder).all() and not turned["visible"][3]


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int32])
def test_crop_takes_any_dtype(portrait, dtype):
    out = ua.CropFace(64)(image=portrait["image"].astype(dtype), keypoints=portrait["keypoints"])["image"]
    assert out.dtype == dtype and np.abs(out - run(ua.CropFace(64), portrait)["image"]).max() <= 2


def test_an_all_true_bool_field_follows_a_turn(portrait):
    pipeline = compose(ua.RandomHeadPose(yaw=(40, 40), pitch=0, p=1), labels=["visible"])
    expected = ua.repose(portrait["image"], portrait["keypoints"], 40)["visible"]
    assert np.array_equal(run(pipeline, portrait, visible=np.ones(68, bool))["visible"], expected)


@pytest.mark.parametrize("p", [0, 1])
@pytest.mark.parametrize("flags", [np.ones(68, bool), [1] * 68])
def test_a_later_step_that_takes_points_off_the_image_hides_them(portrait, p, flags):
    shift = A.Affine(translate_px={"x": (120, 120), "y": (0, 0)}, p=1)
    out = run(compose(ua.FlipFace(p=p), shift, labels=["visible"]), portrait, visible=flags)
    assert np.array_equal(out["visible"], out["keypoints"][:, 0] < 255.5) and 10 < sum(out["visible"]) < 60


@pytest.mark.parametrize("kind", [ua.RandomHeadPose, ua.RandomVirtualFace, ua.RandomExpression])
def test_an_edit_in_a_tight_crop_keeps_every_point_on_the_image(pretrained, kind):
    face = pretrained.synthesize(3, size=128, margin=0.02)
    pipeline = A.Compose([kind(p=1)], keypoint_params=A.KeypointParams("xy"), seed=0)
    assert {len(run(pipeline, face)["keypoints"]) for _ in range(40)} == {68}


def test_arrays_by_position_need_no_torchvision(portrait):
    image, points = ua.RandomHeadPose(yaw=(20, 20), pitch=0, p=1)(portrait["image"], portrait["keypoints"])
    assert same(
        {"image": image, "keypoints": points}, ua.repose(portrait["image"], portrait["keypoints"], 20)
    )


def test_a_seldom_chosen_transform_fires_at_other_items_in_each_worker_and_epoch(portrait):
    class Flips(torch.utils.data.Dataset):
        pipeline = compose(A.OneOf([ua.FlipFace(p=1)], p=0.1), seed=0)

        def __len__(self):
            return 40

        def __getitem__(self, index):
            return float(run(self.pipeline, portrait)["keypoints"][0, 1] != portrait["keypoints"][0, 1])

    loader = torch.utils.data.DataLoader(
        Flips(), None, num_workers=2, generator=torch.Generator().manual_seed(0)
    )
    by_worker = np.reshape([list(loader) for _ in range(4)], (4, 20, 2))
    assert len(set(by_worker.argmax(axis=1).ravel())) > 3
