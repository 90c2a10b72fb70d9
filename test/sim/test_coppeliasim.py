"""The real RLBench. These run wherever CoppeliaSim is installed."""

import os
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from mvmwm_core.policy.action import ActionSpec, Box
from sim_training.envs.rlbench.catalogue import ENTRIES
from sim_training.envs.rlbench.demos import as_episode, task_spec_of
from sim_training.envs.rlbench.simulators import Simulators
from sim_training.envs.spec import EnvSpec

pytestmark = [
    pytest.mark.skipif(not os.environ.get("COPPELIASIM_ROOT"), reason="needs CoppeliaSim"),
    pytest.mark.timeout(1800),
]
ANY = ActionSpec(Box((-0.03,) * 3, (0.03,) * 3), Box((0, -0.6, 0.01), (1, 0.6, 0.73)))


@pytest.mark.parametrize("cameras", [("front", "wrist"), ("random", "random")])
@pytest.mark.parametrize("task", ENTRIES)
def test_a_demo_earns_its_reward_and_its_actions_move_the_arm(task, cameras):
    spec = EnvSpec(task=task, action=ANY, cameras=cameras)
    with closing(Simulators(spec, 1)) as envs:
        (demo,) = envs.record([0])
    assert demo["pictures"].shape[1:] == (2, 96, 96, 3)
    assert not np.array_equal(demo["pictures"][0, 0], demo["pictures"][-1, 0])
    assert demo["reward"][0] < 1 < demo["reward"].max()
    task_spec = task_spec_of([demo], ENTRIES[task].rotates)
    assert task_spec.start == pytest.approx([0.547, 0, 0.72], abs=0.01)

    with closing(Simulators(replace(spec, action=task_spec.action), 1)) as envs:
        _, before = envs.reset(seed=[0])
        for action in as_episode(demo, task_spec.action)["action"][1:16]:
            _, _, terminated, _, after = envs.step(action[None])
            assert not terminated[0]
    assert after["distance"][0] < before["distance"][0]
