"""Environments in this process, stepped in the two halves that those in other processes are."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
from gymnasium.vector import AutoresetMode, SyncVectorEnv


class SplitStep(SyncVectorEnv):
    """The caller resets them."""

    def __init__(self, makers: Sequence[Callable[[], gymnasium.Env[Any, Any]]]) -> None:
        super().__init__(makers, autoreset_mode=AutoresetMode.DISABLED)

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        return self.step(self._actions)
