from functools import cache

import numpy as np
import pytest

from tests.multiview import error, face, faces
from utaam_augment.baselines import AAM, EigenModeAAM, FastSIC, TensorAAM, ViewBasedAAM
from utaam_augment.baselines.eigen_mode import add_eigen_modes
from utaam_augment.baselines.frame import ReferenceFrame
from utaam_augment.baselines.patches import level_pixels
from utaam_augment.baselines.subspaces import Subspace, rigid_motions, shape_subspace
from utaam_augment.detectors.fitter.result import FitResult
from utaam_augment.geometry.similarity import similarity, transform_points

SMALL = {"widths": (24, 44), "shape_components": (3, 10), "texture_components": 30}
GRID = ((-40, 0, 40), ("neutral", "smiling"), ("even", "side"))
STATES = ("pose", "illumination", "expression")


@cache
def tensor_aam(continuous):
    with_gaps = [sample for number, sample in enumerate(faces(range(12), *GRID)) if number % 11]
    return TensorAAM(**SMALL, continuous=continuous).fit(with_gaps)


@pytest.mark.parametrize(
    "fitter", [AAM(**SMALL), FastSIC(**SMALL), EigenModeAAM(**SMALL, eigen_modes=(0, 3))]
)
def test_a_known_face_is_recovered_under_a_new_placement_and_exposure(fitter):
    fitter.fit(faces(range(10), (-10, 10)))
    sample = face(4, 10)
    start = transform_points(similarity(1.04, 3, (2, -6)), sample["keypoints"])
    result = fitter.predict(sample["image"] // 2 + 20, sample["box"], start=start)
    assert isinstance(result, FitResult) and result.keypoints.dtype == np.float32
    assert error(result, sample, 0) > 2 and error(result, sample) < 0.5
    drawn = result.reconstruction.any(axis=2)
    assert (
        np.abs(
            result.reconstruction[drawn].mean(axis=1) - (sample["image"][drawn] / 2 + 20).mean(axis=1)
        ).mean()
        < 6
    )


def test_the_view_based_model_picks_the_view():
    fitter = ViewBasedAAM(**SMALL).fit(faces(range(12), *GRID[:2]))
    for sample in faces([20], GRID[0]):
        result = fitter.predict(sample["image"], sample["box"])
        assert fitter.labels["pose"][result.parameters["pose"].argmax()] == sample["pose"]
        assert error(result, sample) < 2
        np.testing.assert_array_equal(
            result.steps, fitter.predict(sample["image"], sample["box"], sample["pose"]).steps
        )


@pytest.mark.parametrize("continuous", [False, True])
def test_the_tensor_model_estimates_states_and_fits(continuous):
    fitter, errors, right = tensor_aam(continuous), [], []
    for sample in faces([20, 21], *GRID):
        estimated = fitter.predict(sample["image"], sample["box"])
        given = fitter.predict(sample["image"], sample["box"], **{mode: sample[mode] for mode in STATES})
        errors.append([error(given, sample, 0), error(given, sample), error(estimated, sample)])
        right.append(
            [fitter.labels[mode][estimated.parameters[mode].argmax()] == sample[mode] for mode in STATES[:2]]
        )
        assert all(estimated.parameters[mode].sum() == pytest.approx(1) for mode in STATES)
    start, given, estimated = np.median(errors, axis=0)
    assert max(given, estimated) < 0.6 * start and np.mean(right) > 0.9


def test_only_the_continuous_model_mixes_states():
    sample, mixture = face(3, 20), {"at 0, 0": 1, "at 40, 0": 1}
    estimated = tensor_aam(True).predict(sample["image"], sample["box"]).parameters["pose"]
    assert min(estimated[tensor_aam(True).labels["pose"].index(pose)] for pose in mixture) > 0.1
    assert error(tensor_aam(True).predict(sample["image"], sample["box"], mixture), sample) < 1.5
    with pytest.raises(ValueError, match="continuous=True"):
        tensor_aam(False).predict(sample["image"], sample["box"], mixture)


def test_eigen_modes_are_independent_of_the_pca_and_lie_in_the_data():
    rng = np.random.default_rng(0)
    tensor = rng.normal(size=40) * 9 + rng.normal(size=(6, 3, 5)) @ rng.normal(size=(5, 40))
    pca = shape_subspace(tensor.reshape(18, 20, 2), 2)
    extended = add_eigen_modes(pca, tensor, 7)
    basis = np.concatenate([rigid_motions(pca.mean), extended.basis])
    np.testing.assert_allclose(basis @ basis.T, np.eye(4 + 5), atol=1e-8)
    np.testing.assert_allclose((tensor - pca.mean) @ basis.T @ basis, tensor - pca.mean, atol=1e-8)


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_pca_agrees_with_the_svd(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    _, values, directions = np.linalg.svd(rows - rows.mean(axis=0))
    model = Subspace.pca(rows, 4)
    np.testing.assert_allclose(np.abs(model.basis @ directions[:4].T), np.eye(4), atol=1e-8)
    np.testing.assert_allclose(model.variances, values[:4] ** 2 / len(rows))


def test_the_frames_mixes_are_the_warp():
    shape = (face(0)["keypoints"] - 56) / 70
    frame, moved = ReferenceFrame(shape, 30), (face(1, 30)["keypoints"] - 56) / 70
    coordinates = np.dstack(np.indices((60, 60), np.float32)[::-1])
    np.testing.assert_allclose(
        frame.sample(coordinates, moved), frame.mixes @ level_pixels(moved, 30), atol=0.04
    )


def test_misuse_is_named():
    samples, sample = faces(range(3)), face(0)
    pairs, trained = [(f["image"], f["keypoints"]) for f in samples], ViewBasedAAM(**SMALL).fit(samples)
    for call, reason in [
        (lambda: AAM().predict(sample["image"], sample["box"]), "call fit first"),
        (lambda: AAM().fit(samples[:1]), "at least 2"),
        (lambda: AAM(widths=(20,)).fit(samples), "one entry per level"),
        (lambda: AAM().fit([*pairs, (sample["image"], sample["keypoints"][:9])]), "sample 3 has 9 points"),
        (lambda: ViewBasedAAM().fit(pairs), "no 'pose'"),
        (lambda: trained.predict(sample["image"], sample["box"], "behind"), "behind"),
        (lambda: trained.predict(sample["image"], [50, 50, 10, 10]), "x_min"),
    ]:
        with pytest.raises(ValueError, match=reason):
            call()
