import numpy as np
import pytest

import utaam_augment as ua
from tests.multiview import OWN_POINTS, error, face, faces, save_table, table_rows
from utaam_augment.detectors.fitter.shape import ShapeParameters, mixing_matrix
from utaam_augment.geometry.similarity import transform_points

QUICK = {"starts": 1200, "stages": [(40, 12), (56, 16), (72, 19), (90, 19)], "progress": False}
GRID = ((-40, 0, 40), ("neutral", "smiling"), ("even", "side"))


def own(sample):
    return sample | {"keypoints": sample["keypoints"][OWN_POINTS], "visible": None}


@pytest.fixture(scope="module")
def fitter(tmp_path_factory):
    folder, samples = tmp_path_factory.mktemp("own"), faces(range(12), *GRID)
    table = save_table(folder, table_rows(folder, samples, OWN_POINTS))
    return ua.CascadedFitter(ua.build_model(table, resolution=64, progress=False), 0, **QUICK).fit(
        [*map(own, samples)]
    )


def test_it_finds_a_strangers_points_pose_and_light(fitter):
    strangers = [*map(own, faces(range(20, 23), *GRID))]
    results = [(fitter.predict(sample["image"], sample["box"]), sample) for sample in strangers]
    assert np.mean([error(*pair) for pair in results]) < 0.25 * np.mean([error(*pair, 0) for pair in results])
    assert np.mean([abs(result.parameters["yaw"] - sample["yaw"]) for result, sample in results]) < 5
    lights = [fitter.model.illuminations[r.parameters["texture_illumination"].argmax()] for r, _ in results]
    assert np.mean(np.array(lights) == [sample["illumination"] for sample in strangers]) > 0.9


def test_the_parameters_give_the_points_and_the_picture(fitter):
    sample = face(3, 40, "smiling")
    result = fitter.predict(sample["image"], sample["box"])
    weights = {
        name: value for name, value in result.parameters.items() if name.startswith(("shape", "texture"))
    }
    assert len(weights) == 7 and all(value.sum() == pytest.approx(1, abs=1e-4) for value in weights.values())
    shape = fitter.model.shape.instance(
        *(weights[f"shape_{mode}"] for mode in ("identity", "pose", "expression"))
    )
    assert (
        np.abs(transform_points(result.parameters["similarity"], shape[:19, :2]) - result.keypoints).mean()
        < 0.5
    )
    drawn = result.reconstruction.any(axis=2)
    assert result.reconstruction.shape == sample["image"].shape and 0.15 < drawn.mean() < 0.5
    assert np.abs(result.reconstruction[drawn] - sample["image"][drawn].astype(int)).mean() < 12
    assert weights["texture_identity"].argmax() == 3


def test_shapes_of_the_model_are_fitted_closely():
    rng = np.random.default_rng(0)
    core = rng.normal(size=(4, 3, 2, 60)) * 0.1
    core[0, 0, 0] *= 10
    parameters = ShapeParameters(core.astype(np.float32))
    states = np.column_stack([np.tile([30, 9, 50, 60], (20, 1)), rng.normal(size=(20, 6))]).astype(np.float32)
    np.testing.assert_allclose(parameters.fit(parameters.points(states)), states, atol=0.1)
    mixer = mixing_matrix(rng.normal(size=(6, 9)), 99)
    np.testing.assert_allclose(mixer.sum(axis=1), [1, 0, 0, 0, 0, 0], atol=1e-9)


def test_the_pretrained_model_is_fitted_in_another_scheme_and_saved_with_the_fitter(tmp_path, monkeypatch):
    def inner(sample):
        return sample | {"keypoints": sample["keypoints"][17:], "visible": None}

    fitter = ua.CascadedFitter(seed=0, scheme="51", **QUICK).fit([*map(inner, faces(range(12), *GRID[:2]))])
    fitter.save(tmp_path / "fitter.npz")
    monkeypatch.setattr("utaam_augment.detectors.fitter.cascaded.load_pretrained", None)
    sample = inner(face(20, 40))
    result = ua.CascadedFitter.load(tmp_path / "fitter.npz").predict(sample["image"], sample["box"])
    assert error(result, sample) < 2 and result.parameters["yaw"] == pytest.approx(40, abs=10)
    assert result.reconstruction[60, 56].any()


def test_a_saved_fitter_holds_its_model_and_names_damage(fitter, tmp_path):
    path, sample = tmp_path / "fitter.npz", face(20)
    fitter.save(path)
    before, after = (
        f.predict(sample["image"], sample["box"]) for f in (fitter, ua.CascadedFitter.load(path))
    )
    np.testing.assert_array_equal(before.keypoints, after.keypoints)
    np.testing.assert_array_equal(before.reconstruction, after.reconstruction)
    arrays = dict(np.load(path))
    for name, spoilt in (
        ("sites0", arrays["sites0"] + 50),
        ("usual", np.zeros(3)),
        ("model", arrays["model"][:99]),
    ):
        np.savez(path, **arrays | {name: spoilt})
        with pytest.raises(ValueError, match=r"fitter\.npz is damaged"):
            ua.CascadedFitter.load(path)


def test_misuse_is_named(fitter):
    fresh, samples = ua.CascadedFitter(fitter.model, **QUICK), faces(range(6))
    shuffled = [(f["image"], np.roll(own(f)["keypoints"], 5, axis=0)) for f in samples]
    for call, reason in [
        (lambda: fresh.predict(samples[0]["image"], samples[0]["box"]), "call fit first"),
        (lambda: fresh.fit(samples), "68 keypoints"),
        (lambda: fresh.fit(samples[:2]), "at least 5"),
        (lambda: fresh.fit(shuffled), "in its order"),
        (lambda: fitter.predict(samples[0]["image"], [300, 300, 400, 400]), "off the"),
    ]:
        with pytest.raises(ValueError, match=reason):
            call()
