import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mvmwm_core.policy.poses import decode_key_pose, encode_key_pose
from mvmwm_core.policy.rotations import angle_between
from sim_training.envs.registry import TASKS, make_env
from sim_training.envs.rlbench.demos import as_episode, key_rows, task_spec_of
from sim_training.envs.rlbench.frames import BASE, to_world

WINE = TASKS["stack_wine"].action_spec


@given(st.lists(st.floats(-1, 1), min_size=7, max_size=7))
def test_any_action_is_a_pose_within_the_bounds_that_encodes_back(values):
    pose = decode_key_pose(WINE, values)
    assert WINE.workspace.contains(pose.position)
    assert angle_between(WINE.orientation, pose.orientation) <= WINE.max_tilt + 1e-6
    again = decode_key_pose(WINE, encode_key_pose(WINE, pose))
    assert np.hstack(again) == pytest.approx(np.hstack(pose), abs=1e-4)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("mode", "most"), [("actions", 8), ("labels", 75)])
def test_the_experts_key_poses_do_the_task_at_once_or_in_steps(task, mode, most):
    options = {"cameras": 1, "image_size": 16, "steps_after_success": 0, "max_steps": most}
    with make_env(task, key_poses=mode, **options) as env:
        (_, info), over = env.reset(seed=1), False
        while not over:
            *_, lost, cut, info = env.step(info["demo"])
            over = lost or cut
    assert info["success"]


def test_an_rlbench_demos_key_poses_are_its_stops_and_grips():
    heights = [0.5, 0.5, 0.4, 0.3, 0.3, 0.3, 0.2, 0.1, 0.1, 0.2, 0.25]
    demo = {
        "pose": np.array([to_world(np.array([0.5, 0, z]), np.zeros(3)) for z in heights]),
        "gripper_open": np.arange(11) < 8,
        "pictures": np.zeros((11, 1, 2, 2, 3), np.uint8),
        "reward": np.zeros(11),
    }
    assert key_rows(demo) == [3, 8, 10]
    spec = task_spec_of([demo], rotates=True).action
    labels = [decode_key_pose(spec, row) for row in as_episode(demo, spec, True)["expert"]]
    ahead = [3] * 3 + [8] * 5 + [10] * 3
    assert [pose.position + BASE for pose in labels] == pytest.approx(demo["pose"][ahead, :3])
    assert [pose.gripper_open for pose in labels] == [True] * 3 + [False] * 8
