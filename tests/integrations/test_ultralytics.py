import shutil
from pathlib import Path

import numpy as np
import yaml

from utaam_augment.cli import main
from utaam_augment.io.annotations import read_annotations
from utaam_augment.io.images import write_image


def test_augments_output_trains(tmp_path, monkeypatch):
    for name, value in {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": tmp_path,
    }.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(tmp_path)
    from ultralytics import YOLO

    monkeypatch.setattr("ultralytics.data.utils.check_font", lambda *_: None)
    common = ["--workers=1", "--seed=0", "--scheme=5"]
    assert main(["generate", "faces", "--count=4", "--size=96", "--format=yolo", *common]) == 0
    # All that Ultralytics accepts beside the usual: another word for val, a count of classes with no names,
    # a path from the working folder, and a photo with no face.
    shutil.copytree("faces/images", "held/images")
    shutil.copytree("faces/labels", "held/labels")
    settings = yaml.safe_load(Path("faces/data.yaml").read_text())
    write_image(Path("faces", settings["train"], "empty.png"), np.zeros((96, 96, 3), np.uint8))
    settings = {"path": "faces", "train": settings["train"], "validation": "../held/images", "nc": 1}
    settings |= {"kpt_shape": [5, 3], "flip_idx": [0, 1, 2, 3, 4]}
    Path("faces/data.yaml").write_text(yaml.safe_dump(settings))
    assert main(["augment", "faces", "turned", "--copies=1", "--originals", *common]) == 0
    model = YOLO("yolo11n-pose.yaml")
    model.train(
        data=str(tmp_path / "turned/data.yaml"),
        epochs=1,
        imgsz=64,
        workers=0,
        amp=False,
        plots=False,
        project=str(tmp_path),
    )
    labels, faces = model.trainer.train_loader.dataset.labels, read_annotations("turned").faces
    assert all("held" in name for name in model.trainer.test_loader.dataset.im_files)
    assert "empty" in labels.pop()["im_file"]
    assert len(labels) == 8 and model.trainer.data["flip_idx"] == [1, 0, 2, 4, 3]
    for label, face in zip(labels, faces, strict=True):
        assert np.allclose(96 * label["keypoints"][0, :, :2] - 0.5, face.keypoints, atol=0.01)
