import mediapipe
import numpy as np
import pytest

import utaam_augment as ua
from utaam_augment.geometry.schemes import resolve_scheme
from utaam_augment.pose.scheme_matching import find_scheme


@pytest.fixture(scope="module")
def label():
    with mediapipe.solutions.face_mesh.FaceMesh(static_image_mode=True, refine_landmarks=True) as mesh:

        def points(image):
            found = mesh.process(np.ascontiguousarray(image)).multi_face_landmarks[0].landmark
            return np.array([(p.x, p.y) for p in found]) * image.shape[1::-1] - 0.5

        yield points


def test_the_mirror_order_maps_its_mesh_onto_itself():
    mirror, mesh = resolve_scheme("478").mirror, mediapipe.solutions.face_mesh
    edges = {frozenset(edge) for edge in mesh.FACEMESH_TESSELATION}
    assert len({frozenset(mirror[list(edge)]) for edge in edges} & edges) > 0.99 * len(edges)
    for left, right in (
        (mesh.FACEMESH_LEFT_EYE, mesh.FACEMESH_RIGHT_EYE),
        (mesh.FACEMESH_LEFT_IRIS, mesh.FACEMESH_RIGHT_IRIS),
    ):
        assert set(mirror[list(left)].ravel()) == set(np.ravel(list(right)))


def test_turned_labels_are_where_mediapipe_finds_them_in_the_turned_photo(data, label):
    photos = [ua.LandmarkDataset(data / "300w/lfpw/testset", size=256)[k]["image"] for k in range(8)]
    shapes = list(map(label, photos))
    assert (
        find_scheme(shapes).name == "mediapipe478"
        and find_scheme([s[:468] for s in shapes]).hidden == "projected"
    )
    errors = []
    for photo, points in zip(photos, shapes, strict=True):
        turned = ua.repose(photo, points, 20, scheme="478")
        errors.append(
            np.linalg.norm(label(turned["image"]) - turned["keypoints"], axis=1).mean()
            / np.linalg.norm(points[33] - points[263])
        )
    assert np.median(errors) < 0.04
