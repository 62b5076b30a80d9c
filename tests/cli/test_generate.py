import numpy as np
import pytest

from utaam_augment.cli import main
from utaam_augment.edit.recipes import VirtualRecipe
from utaam_augment.io.annotations import read_annotations
from utaam_augment.io.images import read_image, write_image


def generate(out, options):
    return main(["generate", str(out), "--workers", "1", "--size", "64", "--seed", "3", *options.split()])


def test_the_files_read_back_as_the_samples_that_the_recipe_makes(tmp_path):
    assert generate(tmp_path, "--count 3 --image-format png --scheme WFLW --yaw 50 70") == 0
    faces = read_annotations(tmp_path).faces
    recipe = VirtualRecipe(size=64, scheme=98, yaw=(50, 70))
    assert len(faces) == 3
    for index, face in enumerate(faces):
        sample = recipe(np.random.default_rng([3, index]))
        np.testing.assert_array_equal(read_image(face.image), sample["image"])
        for key in "keypoints", "box", "visible", "synthetic":
            np.testing.assert_array_equal(getattr(face, key), sample[key])
        assert not face.visible.all()


def test_the_bytes_do_not_depend_on_the_number_of_workers(tmp_path):
    written = []
    for workers in 1, 2:
        assert generate(tmp_path / str(workers), f"--count 12 --occluders --workers {workers}") == 0
        written.append({path.name: path.read_bytes() for path in (tmp_path / str(workers)).iterdir()})
    assert written[0] == written[1] and len(written[0]) == 2 * 12 + 3


def test_own_backgrounds_are_used_and_never_written_to(tmp_path):
    write_image(tmp_path / "walls" / "green.png", np.full((90, 90, 3), (0, 200, 0), np.uint8))
    assert generate(tmp_path / "out", f"--count 1 --backgrounds {tmp_path / 'walls'}") == 0
    red, green, blue = read_image(tmp_path / "out" / "000000.jpg")[0, 0].astype(int)
    assert green > red + 50 and green > blue + 50
    assert generate(tmp_path / "walls" / "out", f"--count 1 --backgrounds {tmp_path / 'walls'}") == 1


@pytest.mark.parametrize(
    "options",
    ["--yaw 0 170", "--scheme 67", "--model none.npz", "--size 1", "--occluders 2", "--backgrounds none"],
)
def test_a_bad_option_is_one_line_and_writes_nothing(tmp_path, capsys, options):
    assert generate(tmp_path / "out", options) == 1
    assert capsys.readouterr().err.count("\n") == 1 and not (tmp_path / "out").exists()
