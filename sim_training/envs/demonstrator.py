"""A demonstrator that errs on purpose, so that demos show mistakes and the way back from them."""

from typing import Any

import gymnasium
import numpy as np

from mvmwm_core.policy.action import GRIPPER
from sim_training.envs.env import Images, Info, TaskEnv
from sim_training.envs.simulation import Privileged
from sim_training.envs.spec import DemoNoise

_RETHINK = 0.1
"""At each step, the demonstrator draws a new error of aim with this chance."""
_AIM_AXES = np.array([1.0, 1.0, 0.3])


class NoisyDemonstrator(gymnasium.Wrapper[Images, Any, Images, Any]):
    """Changes `info["demo"]`, the action to play. `info["expert"]`, which is cloned, stays clean.

    Aiming beside the object matters most. Where the gripper always arrives right above it, a
    model learns to assume so instead of looking, and then misses the same way again and again.
    """

    def __init__(self, env: TaskEnv, task: Privileged, noise: DemoNoise) -> None:
        super().__init__(env)
        self._task, self._bounds, self._noise = task, env.task.action_spec, noise

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Images, Info]:
        images, info = self.env.reset(seed=seed, options=options)
        self._deviation, self._was_open = self.np_random.uniform(0, self._noise.motion), True
        return images, self._demonstrate(info, rethink=True)

    def step(self, action: Any) -> tuple[Images, Any, bool, bool, Info]:
        images, reward, terminated, truncated, info = self.env.step(action)
        is_open = bool(action[GRIPPER] > 0)
        rethink = is_open != self._was_open or self.np_random.random() < _RETHINK
        self._was_open = is_open
        return images, reward, terminated, truncated, self._demonstrate(info, rethink)

    def _demonstrate(self, info: Info, rethink: bool) -> Info:
        rng = self.np_random
        if rethink:
            self._miss = rng.normal(0, rng.uniform(0, self._noise.aim) * _AIM_AXES)
        action = self._bounds.encode(self._task.expert(self._miss))
        gripper = action[GRIPPER] * (-1 if rng.random() < self._noise.gripper else 1)
        action += rng.normal(0, self._deviation, len(action))
        action[GRIPPER] = gripper
        return info | {"demo": action.clip(-1, 1)}
