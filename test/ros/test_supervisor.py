from contextlib import suppress

import numpy as np
import pytest
from bench import MANIFEST, Bench
from hypothesis import given, settings
from hypothesis import strategies as st

from mvmwm_core.policy.action import Box
from mvmwm_ros.safety.protocol import Halt, PolicyStatus, Reason
from mvmwm_ros.safety.site import Site

DOWN, UP = (0, 0, -0.03), (0, 0, 0.03)
SITE = Site(0.25, Box((0.45, -0.06, 0.0), (0.6, 0.1, 0.38)), 0.02, 0.2, 15)
SAFE = Box((0.45, -0.06, 0.27), (0.6, 0.1, 0.38))

numbers = st.sampled_from([-0.1, 0.1]) | st.floats(-0.1, 0.1)
commands = st.lists(
    st.tuples(st.just("steps"), st.tuples(numbers, numbers, numbers), st.booleans())
    | st.tuples(st.just("steps"), st.tuples(*[st.floats()] * 3), st.booleans())
    | st.tuples(st.just("stray"), st.tuples(numbers, numbers, numbers), st.integers(-1, 5))
    | st.tuples(st.sampled_from(["start", "stop", "home", "release", "test_motion", "recover"])),
    max_size=15,
)


@settings(max_examples=150)
@given(commands, st.floats(0.5, 1), st.tuples(*[st.floats(-0.005, 0.005)] * 3))
def test_no_sequence_of_commands_leaves_the_safe_box(commands, follows, sag):
    """Even on an arm that falls short, and slips the same way at every step."""
    bench = Bench(SITE.restrict(MANIFEST)).start()
    bench.follows, bench.sag = follows, np.array(sag)
    for name, *arguments in commands:
        if name == "steps":
            for _ in range(6):
                bench.send(*arguments, wait=0.05)
        elif name == "stray":
            bench.send(arguments[0], index=arguments[1], wait=0.01)
        else:
            with suppress(Halt):
                getattr(bench.supervisor, name)()
            bench.run(0.5)
    assert all(SAFE.contains(target, 1e-9) for target in bench.targets)
    assert SAFE.contains(bench.position, 0.0101)
    assert all(np.abs(report.clamped).max() <= 0.02 for report in bench.reports)


def test_nothing_moves_before_start():
    bench = Bench(position=(0.4, 0.1, 0.1))
    bench.send(DOWN, False, wait=3)
    assert (bench.targets, bench.grips, bench.status.state) == ([], [], "idle")


def test_no_step_is_asked_for_until_the_policy_has_heard_of_the_start():
    bench = Bench()
    bench.policy_hears = False
    bench.supervisor.start()
    bench.run(4)
    assert (bench.status.state, bench.reports) == ("busy", [])
    bench.policy_hears = True
    bench.run(0.02)
    assert (bench.status.state, len(bench.reports)) == ("running", 1)


def test_a_policy_that_never_hears_the_arm_halts_it():
    bench = Bench()
    bench.policy_hears = False
    assert (bench.start().status.reason, bench.reports) == (Reason.POLICY_SILENT, [])


def test_a_report_tells_the_clamped_and_the_measured_motion():
    bench = Bench().start()
    bench.follows = 0.5
    bench.send((0.09, -0.01, 0))
    report = bench.reports[-1]
    assert report.index == 1
    assert report.clamped == pytest.approx([0.03, -0.01, 0])
    assert report.executed.translation == pytest.approx([0.015, -0.005, 0])


def test_an_episode_ends_when_something_is_held_and_lifted():
    for width, reason in ((0.004, Reason.LIFTED), (0.0, Reason.NONE)):
        bench = Bench().start()
        bench.object_width = width
        for step, gripper_open in [(DOWN, True)] * 6 + [(DOWN, False)] + [(UP, False)] * 5:
            bench.send(step, gripper_open)
        assert bench.status.reason == reason


def test_start_never_drops_a_cup_whose_wall_is_too_thin_to_feel():
    bench = Bench().start()
    for step, gripper_open in [(DOWN, True)] * 3 + [(DOWN, False)] + [(UP, False)] * 2:
        bench.send(step, gripper_open)
    bench.supervisor.stop()
    with pytest.raises(Halt, match="something thin"):
        bench.supervisor.start()
    bench.supervisor.release()
    bench.run(0.1)
    assert bench.start().status.state == "running"


def test_start_never_drops_what_the_gripper_holds():
    bench = Bench()
    bench.gap = 0.03
    with pytest.raises(Halt, match="holds something"):
        bench.supervisor.start()
    for service in (bench.supervisor.home, bench.supervisor.release):
        assert bench.grips == []
        service()
        bench.run(0.1)
    assert bench.start().status.state == "running"


def test_the_gripper_gets_one_goal_for_each_real_change():
    bench = Bench().start()
    for gripper_open in [False] * 40 + [True, False, False, True]:
        bench.send((0, 0, 0), gripper_open)
    assert bench.grips == [False, True, False, True]


def test_home_lifts_first_in_guarded_steps_from_wherever_the_arm_was_put():
    bench = Bench(position=(0.2, 0.45, 0.05))
    bench.supervisor.home()
    bench.run(3)
    path = np.array([(0.2, 0.45, 0.05), *bench.targets])
    assert np.abs(np.diff(path, axis=0)).max() <= 0.03 + 1e-9
    assert (path[path[:, 2] < 0.35, :2] == (0.2, 0.45)).all()
    assert bench.position == pytest.approx(MANIFEST.start, abs=0.01)
    assert bench.status.state == "done"


def test_a_step_with_no_path_is_survived_and_reported_as_no_motion():
    bench = Bench().start()
    for bench.reachable in (False, False, True, False):
        bench.send(DOWN)
    assert bench.status.state == "running"
    assert [r.executed.translation[2] for r in bench.reports[1:]] == pytest.approx([0, 0, -0.03, 0])


@pytest.mark.parametrize(("length", "tries"), [(0.03, 1), (0.01, 3)])
def test_the_target_never_runs_away_from_an_arm_that_does_not_move(length, tries):
    bench = Bench().start()
    bench.follows = 0
    for _ in range(10):
        bench.send((0, 0, -length))
    assert bench.status.reason == Reason.NO_PROGRESS
    assert [target[2] for target in bench.targets] == pytest.approx([0.36 - length] * tries)


def change(**attributes):
    return lambda bench: vars(bench).update(attributes)


def twice(first, second):
    return lambda bench: (first(bench), second(bench))


FAULTS = {
    "stop": (lambda b: b.supervisor.stop(), Reason.STOPPED),
    "nan": (lambda b: b.send((np.nan, 0, 0)), Reason.STEP_INVALID),
    "oversized": (lambda b: b.send((30, 0, 0)), Reason.STEP_INVALID),
    "skipped": (lambda b: b.send(DOWN, index=2), Reason.STEP_LOST),
    "repeated": (lambda b: b.send(DOWN, index=0), Reason.STEP_REPEATED),
    "old episode": (lambda b: b.send(DOWN, episode="before"), Reason.STEP_LATE),
    "late": (twice(lambda b: b.run(2.1), lambda b: b.send(DOWN)), Reason.STEP_LATE),
    "stranger": (lambda b: b.send(DOWN, commander="other"), Reason.SECOND_COMMANDER),
    "two policies": (lambda b: b.policies.append(PolicyStatus("other")), Reason.SECOND_COMMANDER),
    "no policy": (change(policies=[]), Reason.POLICY_SILENT),
    "dark": (change(policies=[PolicyStatus("me", Reason.CAMERA_DARK)]), Reason.CAMERA_DARK),
    "reflex": (change(mode="reflex"), Reason.ROBOT_MODE),
    "guided": (change(mode="guiding"), Reason.ROBOT_MODE),
    "silent": (change(heard_at=100.0), Reason.ROBOT_SILENT),
    "nan state": (change(position=np.full(3, np.nan)), Reason.ROBOT_SILENT),
    "pushed": (change(position=np.array([0.5, 0.1, 0.3])), Reason.OFF_COURSE),
    "clock": (change(wall_offset=-3600.0), Reason.CLOCK_JUMP),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_halt_holds_latches_and_lasts_until_the_next_start(name):
    cause, reason = FAULTS[name]
    bench = Bench().start()
    bench.send(DOWN, False)
    position = bench.position
    cause(bench)
    bench.run(1.2)
    assert (bench.status.state, bench.status.reason, bench.holds) == ("halted", reason, 1)

    change(mode="move", heard_at=None, position=position, policies=[PolicyStatus("me")])(bench)
    bench.send(DOWN, True, wait=1.1)
    assert (len(bench.targets), bench.grips, bench.status.reason) == (1, [False], reason)
    bench.start().send(DOWN)
    assert (bench.status.state, bench.status.steps) == ("running", 1)


def test_steps_cannot_be_queued_ahead():
    bench = Bench().start()
    for index in range(2):
        bench.send(DOWN, index=index, wait=0)
    assert (bench.status.reason, len(bench.targets)) == (Reason.STEP_INVALID, 1)


def test_the_episode_limit_and_a_dry_run():
    bench = Bench(position=(0.4, 0.1, 0.1), dry_run=True).start()
    bench.follows = 0
    for _ in range(160):
        bench.send(DOWN, False, wait=0.05)
    assert (bench.status.reason, bench.status.steps, bench.grips) == (Reason.EPISODE_LIMIT, 150, [])


def test_the_motion_test_finds_a_mirrored_axis():
    for follows, state in ((1.0, "done"), (np.array([1, -1, 1]), "halted")):
        bench = Bench()
        bench.follows = follows
        bench.supervisor.test_motion()
        bench.run(2)
        assert bench.status.state == state
