import numpy as np

from utaam_augment.cli import main
from utaam_augment.io.formats.pts import write_pts
from utaam_augment.io.images import read_image, write_image


def test_preview_and_info_of_a_folder(pretrained, tmp_path, capsys):
    for k, yaw in enumerate([0, 45]):
        face = pretrained.synthesize(k, yaw)
        write_image(tmp_path / "in" / f"{k}.jpg", face["image"])
        write_pts(tmp_path / "in" / f"{k}.pts", face["keypoints"])
    arguments = ["preview", str(tmp_path / "in"), str(tmp_path / "sheet.png"), "--copies", "3"]
    assert main(arguments) == 0
    sheet = read_image(tmp_path / "sheet.png")
    green = (sheet[..., 1] > 200) & (sheet[..., 0] < 80)
    assert sheet.shape[1] == 4 * 192 and np.all(green[:384].reshape(2, 192, 4, 192).sum(axis=(1, 3)) > 50)
    assert main(arguments) == 1 and "exists" in capsys.readouterr().err

    assert main(["info", str(tmp_path / "in")]) == 0
    assert "50% by more than 30 degrees" in capsys.readouterr().out


def test_info_describes_the_model_and_names_a_bad_file(tmp_path, capsys):
    assert main(["info"]) == 0
    assert "London Set" in capsys.readouterr().out
    (tmp_path / "bad.npz").write_text("no")
    assert main(["info", str(tmp_path / "bad.npz")]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "bad.npz" in line
