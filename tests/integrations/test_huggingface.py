import datasets
import numpy as np
from PIL import Image

import utaam_augment as ua
from utaam_augment.integrations.huggingface import FromColumns


def test_a_dataset_with_its_own_column_names_gives_the_same_faces():
    faces = list(ua.VirtualFaceDataset(4, 96, seed=0, yaw=10))
    columns = {
        "photo": [Image.fromarray(f["image"]) for f in faces],
        "pts": [f["keypoints"].ravel() for f in faces],
    }
    table = datasets.Dataset.from_dict(columns | {"id": range(4), "other": [None] * 4})
    pairs = [(face["image"], face["keypoints"]) for face in faces]
    for formatted in table, table.with_format("torch"):
        ours, expected = (
            ua.ReposedDataset(one, seed=0)[2]
            for one in (FromColumns(formatted, "photo", "pts", keep=["id"]), pairs)
        )
        assert np.array_equal(ours["image"], expected["image"]) and ours["id"] == 2 and "other" not in ours
