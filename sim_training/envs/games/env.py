"""A game in the terms of our other environments: one camera, and actions in [-1, 1] or one-hot."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Collection
from importlib import import_module
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.frames import Frame
from sim_training.envs.spec import EnvSpec


class Game(gymnasium.Env[Frame, Any], ABC):
    discrete = False

    def __init__(self, spec: EnvSpec, action_size: int) -> None:
        self.action_size, self._max_steps = action_size, spec.max_steps
        self.observation_space = Box(0, 255, (1, spec.image_size, spec.image_size, 3), np.uint8)
        self.action_space = Box(-1, 1, (action_size,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Frame, dict[str, Any]]:
        super().reset(seed=seed)
        self._steps = 0
        return self._begin(int(self.np_random.integers(2**31)))[None], {"reward": 0.0}

    def step(self, action: Any) -> tuple[Frame, float, bool, bool, dict[str, Any]]:
        image, reward, terminal, out_of_time = self._advance(action)
        self._steps += 1
        truncated = out_of_time or self._steps == self._max_steps
        return image[None], reward, terminal, truncated, {"reward": reward}

    @abstractmethod
    def _begin(self, seed: int) -> Frame: ...

    @abstractmethod
    def _advance(self, action: Any) -> tuple[Frame, float, bool, bool]:
        """Return the image, the summed reward, and whether the game is over or out of time."""


def make_game(spec: EnvSpec) -> Game:
    suite, _, name = spec.task.partition("/")
    return import_module(f"sim_training.envs.games.{suite}").GAME(name, spec)


def require_known(suite: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, known, n=3, cutoff=0)
        raise ConfigError(f"there is no task {suite}/{name}; the nearest are {', '.join(close)}")
