"""A Dataset that crops reads and edits a large photo at a reduced size, with the same result."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from torch.utils.data import Subset

import utaam_augment as ua
from utaam_augment.io import photos
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import read_image, read_reduced
from utaam_augment.sample.sample import crop_sample

ZOOM = 6


@pytest.fixture(scope="module")
def large():
    faces = ua.VirtualFaceDataset(3, 200, seed=0, yaw=15, pitch=5, margin=0.5, occluders=0, camera=False)
    return [
        {
            "image": cv2.resize(face["image"], None, fx=ZOOM, fy=ZOOM, interpolation=cv2.INTER_CUBIC),
            "keypoints": ZOOM * (face["keypoints"] + 0.5) - 0.5,
        }
        for face in faces
    ]


@pytest.fixture(scope="module")
def folder(large, tmp_path_factory):
    root = tmp_path_factory.mktemp("large")
    for number, face in enumerate(large):
        Image.fromarray(face["image"]).save(root / f"{number}.jpg", quality=95)
        write_pts(root / f"{number}.pts", face["keypoints"])
    return root


@pytest.fixture
def factors(monkeypatch):
    """The factor by which each photo was reduced as it was decoded."""
    seen = []

    def read(*arguments):
        image, factor = read_reduced(*arguments)
        seen.append(factor)
        return image, factor

    monkeypatch.setattr(photos, "read_reduced", read)
    return seen


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("size", [(160, 120), (163, 121), (164, 124)])
def test_a_reduced_pixel_is_the_mean_of_its_square(tmp_path, orientation, size):
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(*size[::-1], 3)), None, 5)
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture = Image.fromarray((128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8))
    picture.save(tmp_path / "a.jpg", quality=98, subsampling=0, exif=exif)
    small, factor = read_reduced(tmp_path / "a.jpg", None, None, 9.5)
    assert factor == (8 if orientation == 1 else np.gcd.reduce([8, *size]))
    full = np.array(ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")).reduce(factor))
    assert np.abs(small.astype(int) - full)[:-1, :-1].mean() < 1


def test_other_formats_are_read_in_full(tmp_path, large):
    Image.fromarray(large[0]["image"][:99, :99]).save(tmp_path / "a.png")
    image, factor = read_reduced(tmp_path / "a.png", None, None, 8)
    assert factor == 1 and np.array_equal(image, read_image(tmp_path / "a.png"))


def assert_alike(sample, expected):
    np.testing.assert_allclose(sample["keypoints"], expected["keypoints"], atol=0.05)
    np.testing.assert_allclose(sample["box"], expected["box"], atol=0.05)
    assert np.abs(sample["image"].astype(int) - expected["image"]).mean() < 2.5


def test_a_crop_from_a_reduced_photo_equals_that_from_the_full_one(folder, factors):
    whole, small = ua.LandmarkDataset(folder)[0], ua.LandmarkDataset(folder, size=160)[0]
    assert factors == [1, 4] and whole["image"].shape == (1200, 1200, 3)
    assert_alike(small, crop_sample(whole, 160, 0.3))


@pytest.mark.parametrize("margin", [0.1, 0.6])
def test_turning_the_crop_equals_cropping_the_turned_photo(large, margin):
    settings = {"copies": 1, "seed": 0, "yaw": (25, 30), "lighting": 0, "expression": 0}
    turned = ua.ReposedDataset(large, **settings)
    cropped = ua.ReposedDataset(large, size=128, margin=margin, **settings)
    for index in range(3):
        assert_alike(cropped[index], crop_sample(turned[index], 128, margin))


def test_a_wrapper_passes_on_its_own_margin(large):
    turned = ua.ReposedDataset(large, copies=1, yaw=(25, 30))
    mixed = ua.MixedDataset(large, turned, synthetic_share=1, size=128, margin=0.45, seed=0)
    assert all(item["image"][4:-4, 4:-4].any(axis=2).all() for item in mixed)


def test_the_users_own_code_always_sees_the_full_photo(folder, factors):
    class Own(ua.LandmarkDataset):
        def __getitem__(self, index):
            return super().__getitem__(index)

    class Wrapper:
        def __len__(self):
            return len(real)

        def __getitem__(self, index):
            return real[index]

    def factors_read(source, **settings):
        dataset = ua.AugmentedDataset(source, size=64, seed=0, verbose=False, **settings)
        factors.clear()
        dataset[0]
        return factors.copy()

    real = ua.LandmarkDataset(folder)
    assert factors_read(Subset(real, [2, 1])) == [8]
    assert factors_read(real, transform=lambda **item: real[1] and item) == [8, 1]
    for source in Own(folder), Wrapper(), ua.LandmarkDataset(folder, transform=lambda **item: item):
        assert factors_read(source) == [1]
