"""The supervisor, with tasks that turn the tool or put something down."""

import numpy as np
import pytest
from bench import MANIFEST, Bench
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from mvmwm_core.policy.action import Box
from mvmwm_core.policy.rotations import angle_between

TURNING = replace(MANIFEST.action, turn=Box((-0.15,) * 3, (0.15,) * 3), max_tilt=1.6)
STILL, ASIDE, ROLL = (0, 0, 0), (0, 0.03, 0), (0.15, 0, 0)


@given(st.lists(st.tuples(*[st.floats(-0.5, 0.5)] * 3), max_size=4))
def test_no_turns_lead_past_the_tilt(turns):
    bench = Bench(TURNING).start()
    for turn in turns:
        for _ in range(12):
            before = bench.orientation
            bench.send(STILL, rotation=turn, wait=0.03)
            assert angle_between(before, bench.orientation) <= 0.15 * np.sqrt(3) + 1e-4
            assert np.linalg.norm(bench.orientation) <= 1.6 + 1e-4
    assert bench.status.state == "running"


def test_the_policy_is_told_the_turn_that_was_made():
    bench = Bench(TURNING).start()
    bench.send(STILL, rotation=(0.4, 0, 0))
    assert bench.reports[-1].executed.rotation == pytest.approx(ROLL)


@pytest.mark.parametrize("spec", [MANIFEST.action, TURNING])
def test_an_oversized_turn_or_a_tool_that_turns_by_itself_halts(spec):
    bench = Bench(spec).start()
    bench.send(STILL, rotation=(0, 0.6, 0))
    assert (bench.status.reason, bench.targets) == ("step_invalid", [])
    bench.start().twist[2] = 0.2
    bench.send(STILL)
    assert bench.status.reason == "off_course"


def test_a_task_without_rotation_keeps_its_start_orientation():
    bench = Bench(replace(MANIFEST.action, orientation=(0, -0.24, 0)))
    bench.orientation = np.zeros(3)
    bench.start().send(ASIDE, rotation=ROLL)
    assert bench.orientation == pytest.approx([0, -0.24, 0])


def test_a_hand_on_its_side_backs_out_before_it_goes_home():
    bench = Bench(TURNING, position=(0.5, 0.1, 0.16))
    bench.orientation = np.array([np.pi / 2, 0, 0])
    bench.supervisor.home()
    bench.run(3)
    np.testing.assert_allclose(bench.targets[:2], [(0.5, 0.07, 0.16), (0.5, 0.04, 0.16)])
    assert bench.status.state == "done"
    assert np.linalg.norm(bench.orientation) <= 0.05


@pytest.mark.parametrize(
    ("width", "carried", "dropped", "reason"),
    [(0.03, 3, False, "placed"), (0.03, 1, False, ""), (0.0, 3, False, ""), (0.03, 3, True, "")],
)
def test_an_episode_ends_when_what_was_carried_is_let_go(width, carried, dropped, reason):
    bench = Bench(ending="placed").start()
    bench.object_width = width
    for step in [STILL] + [ASIDE] * carried:
        bench.send(step, gripper_open=False)
    if dropped:
        bench.gap = 0.0
        bench.send(STILL, gripper_open=False)
    bench.send(STILL, gripper_open=True)
    assert bench.status.reason == reason
