import numpy as np

from utaam_augment.cli import main
from utaam_augment.io.annotations import read_annotations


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
    assert main(["augment", "faces", "turned", "--copies=2", *common]) == 0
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
    assert len(labels) == 8 and model.trainer.data["flip_idx"] == [1, 0, 2, 4, 3]
    for label, face in zip(labels, faces, strict=True):
        assert np.allclose(96 * label["keypoints"][0, :, :2] - 0.5, face.keypoints, atol=0.01)
