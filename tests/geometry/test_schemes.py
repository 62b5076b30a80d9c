import copy
import json
import pickle

import numpy as np
import pytest

from utaam_augment.geometry.schemes import Scheme, check_count, resolve_scheme, schemes_for_count
from utaam_augment.geometry.similarity import align
from utaam_augment.io.formats.pts import read_pts

COUNTS = (68, 51, 49, 98, 29, 5)
ANCHORS = {0: 36, 1: 45, 2: 30, 3: 8}


@pytest.fixture(scope="module")
def front(data):
    """The mean of real front views."""
    files = sorted((data / "london" / "images").glob("*_neutral_front.pts"))
    shapes = [read_pts(file).astype(float) for file in files]
    return np.mean([align(shape, shapes[0]) for shape in shapes], axis=0)


@pytest.mark.parametrize("count", COUNTS)
def test_built_ins_are_complete_affine_and_symmetric(count):
    scheme = resolve_scheme(count)
    assert scheme is schemes_for_count(count)[0] is resolve_scheme(str(count))
    assert scheme.weights.shape == (count, 68) and scheme.complete
    np.testing.assert_allclose(scheme.weights.sum(axis=1), 1)
    np.testing.assert_allclose(scheme.weights[scheme.mirror], scheme.weights[:, resolve_scheme().mirror])
    assert len(np.unique(scheme.weights, axis=0)) == count


@pytest.mark.parametrize("count", COUNTS)
def test_mirror_order_pairs_each_point_with_its_reflection_on_a_real_face(front, count):
    scheme = resolve_scheme(count)
    points = scheme.weights @ front
    reflected = align(points[scheme.mirror] * (-1, 1), points)
    nearest = np.linalg.norm(reflected[:, None] - points, axis=2).argmin(axis=1)
    # Closed lips put the inner lip's points on top of each other.
    assert np.linalg.norm(points[nearest] - points, axis=1).max() < 2
    assert np.linalg.norm(reflected - points, axis=1).max() < 3


def test_wflw_runs_along_the_jaw_and_round_the_brows_and_eyes(front):
    scheme = resolve_scheme("WFLW")
    points = scheme.weights @ front
    np.testing.assert_array_equal(points[0:33:2], front[:17])
    np.testing.assert_array_equal(points[76:96], front[48:])
    assert scheme.anchored[0:33:2].all() and not scheme.anchored[1:33:2].any()
    steps = np.linalg.norm(np.diff(points[:33], axis=0), axis=1)
    assert steps.max() < 1.5 * steps.min()
    for lower, upper in [(38, 37), (39, 36), (40, 35), (41, 34), (47, 45), (48, 44), (49, 43), (50, 42)]:
        assert points[upper, 1] < points[lower, 1] < points[62, 1]
        assert upper == min(
            [*range(33, 38), *range(42, 47)], key=lambda i: abs(points[i, 0] - points[lower, 0])
        )
    for eye, pupil in (points[60:68], points[96]), (points[68:76], points[97]):
        angles = np.unwrap(np.arctan2(*(eye - pupil).T[::-1]))
        assert (np.diff(angles) > 0).all()


def test_cofw_has_the_order_of_the_original_release(front):
    x, y = (resolve_scheme("cofw").weights @ front).T
    for left_to_right in [0, 4, 2, 3, 6, 1], [8, 16, 10, 11, 17, 9], [22, 18, 21, 19, 23]:
        assert (np.diff(x[left_to_right]) > 0).all()
    for downward in [4, 5, 12, 16, 13], [6, 7, 14, 17, 15], [20, 21, 24, 25, 27, 28]:
        assert (np.diff(y[downward]) > 0).all()


def test_subsets_and_normalising_distances():
    assert resolve_scheme(51).weights.argmax(axis=1).tolist() == list(range(17, 68))
    assert set(range(17, 68)) - set(resolve_scheme(49).weights.argmax(axis=1)) == {60, 64}
    corners = {count: resolve_scheme(count).eye_corners for count in (68, 49, 98, 29, 5)}
    assert corners == {68: ((36,), (45,)), 49: ((19,), (28,)), 98: ((60,), (72,)), 29: ((8,), (9,)), 5: None}
    assert resolve_scheme().pupils == (tuple(range(36, 42)), tuple(range(42, 48)))
    assert schemes_for_count(22) == []


@pytest.mark.parametrize("name", [*COUNTS, None])
def test_a_scheme_survives_json_pickle_and_copy(name, tmp_path):
    thirds = {4: {60: 0.33, 62: 0.33, 64: 0.33}}
    scheme = resolve_scheme(name) if name else Scheme(6, ANCHORS | thirds, pupils=(0, [1, 5]))
    (tmp_path / "s.json").write_text(json.dumps(scheme.to_dict()), encoding="utf-8-sig")
    twins = [resolve_scheme(tmp_path / "s.json"), pickle.loads(pickle.dumps(scheme)), copy.deepcopy(scheme)]
    for twin in [*twins, resolve_scheme(scheme.to_dict())]:
        assert twin == scheme and hash(twin) == hash(scheme) and twin.name == scheme.name
        np.testing.assert_array_equal(twin.weights, scheme.weights)


def test_a_custom_scheme_knows_only_its_anchors_and_cannot_change():
    scheme = Scheme(6, anchors=ANCHORS, mirror=np.array([1, 0, 2, 3, 5, 4]))
    assert scheme.anchored.tolist() == [True] * 4 + [False] * 2
    assert not scheme.complete and scheme.eye_corners == ((0,), (1,)) and scheme.pupils is None
    assert scheme != Scheme(6, anchors=ANCHORS)
    with pytest.raises(AttributeError):
        scheme.n_points = 7
    with pytest.raises(ValueError, match="read-only"):
        scheme.weights[0, 0] = 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n_points": 10**9}, "n_points"),
        ({"anchors": {0: 36, 1: 45}}, "at least 3"),
        ({"anchors": {0: 27, 1: 30, 2: 8}}, "one line"),
        ({"anchors": {0: 36, 1: 39, 2: 45}}, "one line"),
        ({"anchors": ANCHORS | {4: 68}}, "0 to 67"),
        ({"anchors": ANCHORS | {-1: 48}}, "0 to 4"),
        ({"anchors": ANCHORS | {4: {48: 0.5, 54: 0.2}}}, "sum to 1"),
        ({"anchors": ANCHORS | {4: {48: float("nan")}}}, "weight"),
        ({"anchors": [36, 45, 30]}, "mapping"),
        ({"estimates": {0: 37}}, "both"),
        ({"mirror": [1, 0]}, "each of the 5"),
        ({"mirror": [1, 2, 0, 3, 4]}, "in pairs"),
        ({"mirror": [0, 1, 2, 3, 4]}, "not mirror images"),
        ({"pupils": (0, 0)}, "two different"),
        ({"miror": [1, 0, 2, 3, 4]}, "no 'miror'"),
    ],
)
def test_a_bad_scheme_is_refused_with_the_reason(change, message):
    with pytest.raises(ValueError, match=message):
        resolve_scheme({"n_points": 5, "anchors": ANCHORS} | change)


def test_unknown_names_and_bad_files(tmp_path):
    with pytest.raises(ValueError, match="wflw"):
        resolve_scheme("aflw")
    (tmp_path / "mine.json").write_text('{\n"n_points": 5,\n}')
    with pytest.raises(ValueError, match=r"mine\.json.*line 3"):
        resolve_scheme(str(tmp_path / "mine.json"))


@pytest.mark.parametrize(
    ("count", "cause"),
    [(61, "remove_invisible=True"), (150, "reflecting"), (136, "multiple_faces=True"), (98, "scheme='wflw'")],
)
def test_a_wrong_count_names_its_likely_cause(count, cause):
    check_count(68, None)
    with pytest.raises(ValueError, match=cause):
        check_count(count, "68")
