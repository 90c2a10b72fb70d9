"""The real RLBench. These run wherever CoppeliaSim is installed."""

import os
from contextlib import closing

import numpy as np
import pytest

from mvmwm_core.policy.action import ActionSpec, Box
from sim_training.envs.rlbench.catalogue import ENTRIES
from sim_training.envs.rlbench.demos import as_episode, brief_of
from sim_training.envs.rlbench.simulators import Simulators

pytestmark = [
    pytest.mark.skipif(not os.environ.get("COPPELIASIM_ROOT"), reason="needs CoppeliaSim"),
    pytest.mark.timeout(1800),
]
ANY = ActionSpec(Box((-0.03,) * 3, (0.03,) * 3), Box((0, -0.6, 0.01), (1, 0.6, 0.73)))


@pytest.mark.parametrize("cameras", [("front", "wrist"), ("random", "random")])
@pytest.mark.parametrize("task", ENTRIES)
def test_a_demo_earns_its_reward_and_its_actions_move_the_arm(task, cameras):
    options = {"cameras": cameras, "image_size": 96}
    with closing(Simulators(1, task, ANY, **options)) as envs:
        (demo,) = envs.record([0])
    assert demo["pictures"].shape[1:] == (2, 96, 96, 3)
    assert not np.array_equal(demo["pictures"][0, 0], demo["pictures"][-1, 0])
    assert demo["reward"][0] < 1 < demo["reward"].max()
    brief = brief_of([demo], ENTRIES[task].turns)
    assert brief.start == pytest.approx([0.547, 0, 0.72], abs=0.01)

    with closing(Simulators(1, task, brief.action, **options)) as envs:
        _, before = envs.reset(seed=[0])
        for action in as_episode(demo, brief.action)["action"][1:16]:
            _, _, terminated, _, after = envs.step(action[None])
            assert not terminated[0]
    assert after["distance"][0] < before["distance"][0]
