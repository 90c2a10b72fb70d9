"""A demonstrator that errs on purpose, so that demos show mistakes and the way back from them."""

from typing import Any

import gymnasium
import numpy as np

from sim_training.envs.mujoco.env import Images, Info, TaskEnv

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
        self._deviation = self.np_random.uniform(0, self._noise)
        return images, self._demonstrate(info, rethink=True)

    def step(self, action: Any) -> tuple[Images, Any, bool, bool, Info]:
        images, reward, terminated, truncated, info = self.env.step(action)
        rethink = action[-1] <= 0 or self.np_random.random() < _RETHINK
        return images, reward, terminated, truncated, self._demonstrate(info, rethink)

    def _demonstrate(self, info: Info, rethink: bool) -> Info:
        rng = self.np_random
        if rethink:
            self._miss = rng.normal(0, rng.uniform(0, self._aim_noise) * _AIM_AXES)
        action = self._task.action_spec.encode(self._task.expert(self._miss))
        action[:-1] += rng.normal(0, self._deviation, len(action) - 1)
        if rng.random() < self._gripper_noise:
            action[-1] *= -1
        return info | {"demo": action.clip(-1, 1)}
