import numpy as np
import pytest

import utaam_augment as ua
from utaam_augment.detectors.features.cropped_faces import crop_faces
from utaam_augment.detectors.held_out import copies_of
from utaam_augment.edit.blend import Blend, BlendWeights
from utaam_augment.geometry.similarity import align


@pytest.fixture(scope="module")
def faces(pretrained):
    yaws = [0, 3, -3, 2, 40, 43, -42, -39]
    return [pretrained.synthesize(k, yaw, size=128) | {"virtual": False} for k, yaw in enumerate(yaws)]


def dotted(face, index):
    """The face's points on grey, with a bright dot under one of them."""
    places = np.dstack(np.meshgrid(range(128), range(128)))
    dot = 80 + 170 * np.exp(-np.square(places - face["keypoints"][index]).sum(axis=2) / 3)
    return np.dstack([dot] * 3).astype(np.uint8)


@pytest.mark.parametrize("detail", [0, 1])
@pytest.mark.parametrize("index", [30, 36, 54])
def test_the_labels_are_the_blended_shape_and_lie_on_both_photos_pixels(faces, detail, index):
    pair = faces[0], faces[2]
    shapes, weights = [face["keypoints"] for face in pair], BlendWeights(0.5, 0, np.full((4, 4), detail))
    blend = Blend(shapes[0], (128, 128), pair[1] | {"image": dotted(pair[1], index)}, weights)
    image, points = blend.image(dotted(pair[0], index)), blend.landmarks
    assert np.allclose(align(points, halfway := (shapes[0] + align(*shapes[::-1])) / 2), halfway, atol=1e-3)
    weights = (image[..., 0] - np.percentile(image[..., 0], 99.9)).clip(0)
    centre = (
        np.array([(weights * axis).sum() for axis in np.meshgrid(range(128), range(128))]) / weights.sum()
    )
    assert np.linalg.norm(centre - points[index]) < 1


def test_partners_have_a_like_pose_mirror_images_included(faces):
    blends = ua.BlendedDataset(faces, copies=3, seed=0)
    for index, blend in enumerate(blends):
        own, partner = blends.source_indices(index)
        assert own != partner and own // 4 == partner // 4 and blend["synthetic"] and not blend["virtual"]
        assert abs(ua.estimate_pose(blend["keypoints"])[0] - ua.estimate_pose(faces[own]["keypoints"])[0]) < 6
    assert {blends.source_indices(4 + 8 * copy)[1] for copy in range(3)} == {5, 6, 7}


def test_points_of_no_scheme_and_gaps(faces):
    pairs = [(face["image"], face["keypoints"][::3].copy()) for face in faces]
    pairs[0][1][4] = np.nan
    blend = ua.BlendedDataset(pairs, size=64, seed=0)[0]
    assert blend["image"].shape == (64, 64, 3) and np.isnan(blend["keypoints"][:, 0]).tolist() == [
        k == 4 for k in range(23)
    ]


@pytest.mark.parametrize("kept", [[], [30], [36, 45], [27, 28, 29, 30], [36, 45, 8], list(range(0, 68, 2))])
@pytest.mark.parametrize("size", [None, 64])
def test_a_mostly_unlabelled_face_is_given_as_it_is_or_blended(faces, kept, size):
    sparse = np.where(np.isin(np.arange(68), kept)[:, None], faces[0]["keypoints"], np.nan)
    blends = ua.BlendedDataset([faces[0] | {"keypoints": sparse}, *faces[1:]], size=size, seed=0)
    for index, blend in enumerate(blends):
        labelled = np.flatnonzero(np.isfinite(blend["keypoints"][:, 0])).tolist()
        assert labelled == (list(range(68)) if index % 8 else sorted(kept))


def test_a_held_out_faces_blends_are_held_out_even_when_turned(faces):
    blends, held = ua.BlendedDataset(faces, copies=2, seed=0), np.arange(8) == 1
    expected = [1 in blends.source_indices(index) for index in range(16)]
    for source in blends, ua.ReposedDataset(blends, copies=1, seed=0):
        found = copies_of(held, crop_faces(faces), crop_faces(source), faces[0]["keypoints"], None)
        assert found.tolist() == expected and 2 < sum(expected) < 9
