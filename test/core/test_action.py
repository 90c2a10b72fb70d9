import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from mvmwm_core.errors import InputError
from mvmwm_core.policy.action import SLIP, Action, ActionSpec, Box

SPEC = ActionSpec(
    Box((-0.01, -0.03, -0.02), (0.03, 0.03, 0.01)), Box((0.3, -0.3, 0), (0.7, 0.3, 0.4))
)


def vectors(limit):
    return st.tuples(*[st.floats(-limit, limit)] * 3).map(np.array)


def test_with_asymmetric_bounds_zero_is_not_standing_still():
    action = SPEC.decode([0, 0, 0, 0])
    assert action.translation == pytest.approx([0.01, 0, -0.005])
    assert not action.gripper_open
    assert SPEC.decode([-1, 1, 5, 0.1]).translation == pytest.approx([-0.01, 0.03, 0.01])


@given(vectors(1), st.sampled_from([-1, 1]))
def test_encoding_undoes_decoding(motion, gripper):
    values = [*motion, gripper]
    assert SPEC.encode(SPEC.decode(values)) == pytest.approx(values, abs=1e-6)


@given(vectors(1e6), vectors(1))
def test_a_clamp_only_shortens_and_never_leads_further_out(asked, position):
    step = SPEC.clamp(Action(asked, True, np.ones(3)), position)
    assert SPEC.step.contains(step.translation)
    assert not step.rotation.any()

    def outside(point):
        return np.abs(point - np.clip(point, SPEC.workspace.low, SPEC.workspace.high))

    assert (outside(position + step.translation) <= outside(position) + 1e-12).all()
    unslipped = (outside(position) == 0) | (outside(position) > SLIP)
    assert (np.abs(step.translation) <= np.abs(asked))[unslipped].all()
    assert (step.translation * asked >= 0)[unslipped].all()


def test_a_tool_that_slipped_out_is_led_back():
    step = SPEC.clamp(Action([0, 0.01, -0.01], True), np.array([0.5, 0.304, -0.003]))
    assert step.translation == pytest.approx([0, -0.004, 0.003])


@given(vectors(0.01))
def test_a_step_within_the_limits_is_untouched(asked):
    assert (SPEC.clamp(Action(asked, True), np.array([0.5, 0, 0.2])).translation == asked).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_is_refused(bad):
    with pytest.raises(InputError, match="finite"):
        SPEC.clamp(Action([0, bad, 0], True), np.zeros(3))
    with pytest.raises(InputError, match="finite"):
        SPEC.decode([0, 0, 0, bad])


TURNING = replace(
    SPEC, turn=Box((-0.1, -0.2, -0.1), (0.1, 0.1, 0.1)), orientation=(0, -0.2, 0), max_tilt=1.0
)


@given(vectors(1), vectors(1))
def test_a_rotation_follows_the_gripper_among_the_values(motion, turn):
    values = [*motion, -1, *turn]
    assert TURNING.encode(TURNING.decode(values)) == pytest.approx(values, abs=1e-6)


@given(vectors(9), vectors(1.5))
def test_a_clamped_turn_is_bounded_and_never_leads_further_past_the_tilt(asked, orientation):
    step = TURNING.clamp(Action(np.zeros(3), True, asked), np.array([0.5, 0, 0.2]), orientation)
    assert TURNING.turn.contains(step.rotation)
    start, before = Rotation.from_rotvec([TURNING.orientation, orientation])
    after = Rotation.from_rotvec(step.rotation) * before
    assert after.approx_equal(Rotation.from_rotvec(TURNING.aim(step, orientation)), atol=1e-4)
    tilts = [(pose * start.inv()).magnitude() for pose in (before, after)]
    assert tilts[1] <= max(tilts[0], 1.0) + 1e-4
    if tilts[0] < 0.7:
        assert (step.rotation == TURNING.turn.clip(asked)).all()
