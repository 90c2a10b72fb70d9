"""The arm node's steps on an arm with Franka's gains, joint friction and a payload."""

import numpy as np
import pytest
from physical_bench import PhysicalBench

from mvmwm_core.policy.rotations import angle_between
from sim_training.envs.mujoco import fr3

STILL = (0, 0, 0)


def loaded(kilograms, policy="pick_cup"):
    bench = PhysicalBench(policy)
    bench.controller.payload = kilograms
    bench.run(1)
    return bench


def test_sent_to_its_measured_pose_the_simulated_arm_sags_each_time():
    bench = loaded(0.5)
    before = bench.read().position
    for _ in range(5):
        bench.controller.follow(np.array([0.25]), bench.scene.joints[None], np.zeros((1, 7)))
        bench.run(0.6)
    assert bench.read().position[2] < before[2] - 0.01
    assert bench.controller.force == pytest.approx([0, 0, 0.5 * 9.81])


def test_training_keeps_its_own_physics():
    PhysicalBench()
    model = PhysicalBench(gains="training").scene.model
    assert (model.actuator_gainprm[0, 0], model.dof_frictionloss.any()) == (2400, False)


@pytest.mark.parametrize("kilograms", [-0.4, 0.25, 1.0])
def test_sag_does_not_add_up_in_position_or_in_tilt(kilograms):
    bench = loaded(kilograms, "stack_wine").start()
    for _ in range(3):
        bench.step(STILL)
    before = bench.read()
    for _ in range(20):
        bench.step(STILL)
    assert bench.status.state == "running"
    assert bench.read().position == pytest.approx(before.position, abs=0.001)
    assert angle_between(bench.read().orientation, before.orientation) < 0.005


@pytest.mark.parametrize("kilograms", [0, 0.25, 1.0])
@pytest.mark.parametrize("length", [0.002, 0.006])
def test_short_steps_are_made_even_back_and_forth(kilograms, length):
    bench = loaded(kilograms).start()
    for axis in np.eye(3):
        for sign in (1, -1, 1, -1, -1, -1):
            step = sign * length * axis
            assert bench.step(step) == pytest.approx(step, abs=min(length / 2, 0.002))
    assert bench.status.state == "running"


def test_a_step_ends_only_when_the_arm_has_stopped_swaying():
    bench, step = loaded(0).start(), np.array([0.008, 0.03, -0.03])
    for _ in range(7):
        assert bench.step(step) == pytest.approx(step, abs=0.002)
        reported = bench.read().position
        bench.run(0.3)
        assert bench.read().position == pytest.approx(reported, abs=0.001)


def test_a_load_that_comes_and_goes_leaves_the_steps_true():
    bench = loaded(0).start()
    for bench.controller.payload in (0.8, 0):
        bench.run(0.7)
        for step in ((0, 0, -0.01), (0, 0, 0.01), (0.03, 0, 0)):
            assert bench.step(step) == pytest.approx(step, abs=0.005)


def test_a_loaded_arm_at_the_top_of_the_workspace_is_not_taken_for_blocked():
    bench = loaded(1.0).start()
    for _ in range(8):
        bench.step((0, 0, 0.03))
    assert bench.status.state == "running"
    assert max(target[2] for target in bench.targets) == pytest.approx(0.42)


@pytest.mark.parametrize("kilograms", [-0.4, 0, 1.0, 1.5])
def test_home_and_the_motion_test_work(kilograms):
    bench = loaded(kilograms)
    bench.scene.reset(bench.kinematics.inverse(np.array([0.65, 0.25, 0.2]), fr3.READY))
    bench.run(1)
    assert bench.finish("home").state == "done", bench.status
    assert bench.read().position == pytest.approx(bench.manifest.start, abs=0.01)
    assert bench.finish("test_motion").state == "done", bench.status
