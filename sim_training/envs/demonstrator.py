"""A demonstrator that errs on purpose, so that demos show mistakes and the way back from them."""

from typing import Any

import gymnasium
import numpy as np

from mvmwm_core.policy.action import GRIPPER
from sim_training.envs.env import Images, Info, TaskEnv

_RETHINK = 0.1
"""Chance, each step, that the demonstrator draws a new error of aim."""
_AIM_AXES = np.array([1.0, 1.0, 0.3])


class NoisyDemonstrator(gymnasium.Wrapper[Images, Any, Images, Any]):
    """Changes `info["demo"]`, the action to play. `info["expert"]`, which is cloned, stays clean.

    Aiming beside the object matters most. Where the gripper always arrives right above it, a
    model learns to assume so instead of looking, and then misses the same way again and again.
    """

    def __init__(self, env: TaskEnv, noise: float, gripper_noise: float, aim_noise: float) -> None:
        super().__init__(env)
        self._task = env.task
        self._noise, self._gripper_noise, self._aim_noise = noise, gripper_noise, aim_noise

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Images, Info]:
        images, info = self.env.reset(seed=seed, options=options)
        self._deviation, self._was_open = self.np_random.uniform(0, self._noise), True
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
            self._miss = rng.normal(0, rng.uniform(0, self._aim_noise) * _AIM_AXES)
        action = self._task.action_spec.encode(self._task.expert(self._miss))
        gripper = action[GRIPPER] * (-1 if rng.random() < self._gripper_noise else 1)
        action += rng.normal(0, self._deviation, len(action))
        action[GRIPPER] = gripper
        return info | {"demo": action.clip(-1, 1)}
