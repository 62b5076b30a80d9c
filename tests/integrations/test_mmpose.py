import numpy as np
import pytest
from mmengine.registry import init_default_scope
from mmpose.datasets import Face300WDataset

import utaam_augment as ua
import utaam_augment.integrations.mmpose
from utaam_augment.cli import main


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("faces")
    assert (
        main(
            [
                "generate",
                str(root),
                "--count=2",
                "--format=coco",
                "--yaw",
                "0",
                "0",
                "--seed=0",
                "--workers=1",
            ]
        )
        == 0
    )
    init_default_scope("mmpose")
    return root


def first(root, *steps):
    pipeline = [{"type": "LoadImage"}, {"type": "GetBBoxCenterScale"}, *steps]
    return Face300WDataset(
        data_root=str(root), ann_file="faces.json", data_prefix={"img": ""}, pipeline=pipeline
    )[0]


TURN = {"type": "RandomHeadPose", "yaw": (40, 40), "pitch": 0, "prob": 1}


def test_the_turn_is_reposes_and_the_box_and_flags_follow(root):
    before, after = first(root), first(root, TURN)
    expected = ua.repose(before["img"][..., ::-1], before["keypoints"][0], 40)
    # They differ only in the ear and nape, which the transform borrows from a random person.
    assert (
        (after["img"][..., ::-1] == expected["image"]).mean() > 0.8 > (after["img"] == before["img"]).mean()
    )
    assert np.allclose(after["keypoints"][0], expected["keypoints"])
    assert (
        np.array_equal(after["keypoints_visible"][0], expected["visible"]) and not expected["visible"].all()
    )
    shift = (expected["box"] - before["bbox"][0]).reshape(2, 2).mean(axis=0)
    assert np.allclose(after["bbox_center"] - before["bbox_center"], shift, atol=1) and abs(shift[0]) > 3
    assert first(root, TURN | {"supervise_hidden": True})["keypoints_visible"].all()


def test_a_covered_point_stays_supervised(root):
    before = first(root)
    masked = first(root, {"type": "RandomOcclusion", "kinds": {"mask": 1}, "prob": 1})
    x, y = before["keypoints"][0, 57].astype(int)
    assert (masked["img"][y - 3 : y + 3, x - 3 : x + 3] != before["img"][y - 3 : y + 3, x - 3 : x + 3]).any()
    assert masked["keypoints_visible"].all() and np.array_equal(masked["keypoints"], before["keypoints"])


def test_a_whole_training_pipeline(root):
    codec = {"type": "MSRAHeatmap", "input_size": (64, 64), "heatmap_size": (16, 16), "sigma": 1}
    rest = [
        {"type": "TopdownAffine", "input_size": (64, 64)},
        {"type": "GenerateTarget", "encoder": codec},
        {"type": "PackPoseInputs"},
    ]
    packed = first(root, {"type": "RandomFlip", "prob": 1.0}, TURN, {"type": "RandomExpression"}, *rest)
    assert (
        packed["inputs"].shape == (3, 64, 64)
        and 45 < packed["data_samples"].gt_instance_labels.keypoint_weights.sum() < 68
    )
    with pytest.raises(ValueError, match="before TopdownAffine"):
        first(root, rest[0], TURN)


@pytest.mark.parametrize(
    ("scheme", "name"), [("aflw19", "aflw"), ("lapa", "lapa"), ("wflw", "wflw"), ("cofw", "cofw")]
)
def test_our_mirror_orders_are_mmposes(scheme, name):
    from mmpose.datasets.datasets.utils import parse_pose_metainfo

    theirs = parse_pose_metainfo({"from_file": f"configs/_base_/datasets/{name}.py"})["flip_indices"]
    assert utaam_augment.geometry.schemes.resolve_scheme(scheme).mirror.tolist() == theirs


def test_face_mix_is_named_in_a_config_and_leaves_the_crop_where_it_was(root):
    before = first(root)
    steps = [{"type": "LoadImage"}, {"type": "GetBBoxCenterScale"}]
    steps.append({"type": "FaceMix", "real": str(root / "faces.json"), "supervise_hidden": True})
    dataset = Face300WDataset(
        data_root=str(root), ann_file="faces.json", data_prefix={"img": ""}, pipeline=steps
    )
    np.random.seed(0)  # noqa: NPY002
    afters = [dataset[0] for _ in range(20)]
    assert sum(not np.array_equal(after["img"], before["img"]) for after in afters) > 12
    for after in afters:
        assert np.allclose(after["bbox_center"], before["bbox_center"], atol=1)
        assert after["keypoints_visible"].all()
