import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from utaam_augment.io.images import image_size, read_image, write_image

RGB = np.random.default_rng(0).integers(0, 256, (6, 10, 3), np.uint8)
GREY = np.repeat(RGB[..., :1], 3, axis=2)


def save_turned(path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB).save(path, exif=exif)


@pytest.mark.parametrize(
    ("name", "mode", "expected"),
    [("a.png", "L", GREY), ("a.png", "LA", GREY), ("a.png", "RGBA", RGB), ("a.tif", "CMYK", RGB)],
)
def test_colour_modes(tmp_path, name, mode, expected):
    Image.fromarray(expected).convert(mode).save(tmp_path / name)
    image = read_image(tmp_path / name)
    np.testing.assert_array_equal(image, expected, strict=True)
    assert image.flags.writeable


def test_palette_and_cmyk_jpeg(tmp_path):
    flat = Image.new("RGB", (16, 16), (200, 30, 90))
    flat.quantize().save(tmp_path / "p.png", transparency=b"\x80")
    flat.convert("CMYK").save(tmp_path / "c.JPG", quality=95)
    for name in "p.png", "c.JPG":
        assert np.abs(read_image(tmp_path / name) - np.array([200, 30, 90])).max() <= 2


@pytest.mark.parametrize("name", ["grey.png", "grey.tif", "grey.pgm", "colour.png", "colour.tif"])
def test_sixteen_bits_are_scaled_not_clipped(tmp_path, name):
    expected = GREY if "grey" in name else RGB
    deep = expected.astype(np.uint16) * 257
    cv2.imwrite(str(tmp_path / name), deep[..., 0] if "grey" in name else deep[..., ::-1])
    np.testing.assert_array_equal(read_image(tmp_path / name), expected)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_is_applied_unless_the_stated_size_contradicts_it(tmp_path, suffix, orientation):
    path = tmp_path / f"a{suffix}"
    save_turned(path, orientation)
    across = RGB.swapaxes(0, 1)
    shown = [RGB, RGB[:, ::-1], RGB[::-1, ::-1], RGB[::-1], across, np.rot90(RGB, -1), across[::-1, ::-1]]
    shown = [*shown, np.rot90(RGB)][orientation - 1]
    np.testing.assert_array_equal(read_image(path), shown)
    np.testing.assert_array_equal(read_image(path, shown.shape[1::-1]), shown)
    assert image_size(path) == shown.shape[1::-1]
    if orientation >= 5:
        np.testing.assert_array_equal(read_image(path, (10, 6)), RGB)
        assert image_size(path, (10, 6)) == (10, 6)


def test_a_turned_jpeg_agrees_with_opencv(tmp_path):
    save_turned(tmp_path / "a.jpg", 6)
    theirs = cv2.imread(str(tmp_path / "a.jpg"))[..., ::-1]
    assert np.abs(read_image(tmp_path / "a.jpg") - theirs.astype(int)).max() <= 2


@pytest.mark.parametrize("size", [(20, 12), (6, 10)])
def test_labels_for_another_version_of_the_image_are_refused(tmp_path, size):
    write_image(tmp_path / "a.png", RGB)
    with pytest.raises(ValueError, match=r"a\.png.*10 x 6.*annotation says"):
        read_image(tmp_path / "a.png", size)


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    write_image(tmp_path / "a.png", RGB)
    content = bytearray((tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.png.*megapixels"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
@pytest.mark.parametrize("name", ["cut.jpg", "cut.png"])
def test_a_damaged_image_is_named(tmp_path, name, kept):
    write_image(tmp_path / name, np.tile(RGB, (9, 9, 1)))
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match=name):
        read_image(tmp_path / name)


def test_writing(tmp_path):
    write_image(tmp_path / "neu" / "größe.v2.PNG", RGB)
    np.testing.assert_array_equal(read_image(tmp_path / "neu" / "größe.v2.PNG"), RGB)
    with pytest.raises(ValueError, match="must end in"):
        write_image(tmp_path / "a.pdf", RGB)
