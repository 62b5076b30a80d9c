import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from utaam_augment.model.multilinear.modes import Views, state_weights

FIVE = Views([[yaw, 0] for yaw in (42, -85, 0, 85, -41)])


@given(st.floats(-85, 85))
def test_rigid_weights_are_exact_for_a_turning_point(yaw):
    def seen_at(angle):
        return 0.3 + 2 * np.cos(np.radians(angle)) - 5 * np.sin(np.radians(angle))

    assert np.isclose(FIVE.weights(yaw, 0, rigid=True) @ seen_at(FIVE.angles[:, 0]), seen_at(yaw))


@given(st.floats(-60, 60), st.floats(-20, 20))
def test_views_in_a_cross_span_the_rectangle(yaw, pitch):
    views = Views([[-60, 0], [0, 0], [60, 0], [0, -20], [0, 20]])
    weights = views.weights(yaw, pitch)
    assert np.isclose(weights.sum(), 1)
    assert np.allclose(weights @ views.angles, [yaw, pitch])


def test_a_pose_that_was_never_seen_is_refused():
    with pytest.raises(ValueError, match="only a pitch of 0"):
        FIVE.check(0, 10)
    with pytest.raises(ValueError, match="yaw from -85 to 85"):
        FIVE.check(float("nan"), 0)


def test_a_state_is_an_index_a_label_or_a_mixture():
    labels = ("a", "b", "c")
    assert (
        state_weights(1, labels, "light").tolist()
        == state_weights("b", labels, "light").tolist()
        == [0, 1, 0]
    )
    assert state_weights({"a": 1, 2: 3}, labels, "light").tolist() == [0.25, 0, 0.75]
    for bad in "d", 3, -1, [1, 2], {"a": 0}, {"a": float("nan")}:
        with pytest.raises(ValueError, match="light"):
            state_weights(bad, labels, "light")
