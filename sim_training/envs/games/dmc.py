"""DeepMind Control, as Dreamer sees it."""

from typing import Any

import numpy as np

from mvmwm_core.errors import ConfigError, MvmwmError
from mvmwm_core.policy.frames import Frame
from sim_training.envs.games.env import Game, require_known
from sim_training.envs.opengl import NO_OPENGL
from sim_training.envs.spec import EnvSpec

_CAMERAS = {"quadruped": 2}
_SHADOW_DETAIL = 4
"""The shadow map has this many texels for each pixel. The default, of 2048 or more, takes most
of a software renderer's time."""


class Control(Game):
    def __init__(self, name: str, spec: EnvSpec) -> None:
        suite = _import_suite()
        require_known("dmc", name, ["-".join(pair) for pair in suite.ALL_TASKS])
        domain, task = name.split("-")
        if domain == "lqr":
            raise ConfigError(f"dmc/{name} has no action bounds and no time limit; choose another")
        self._env = suite.load(domain, task)
        self._env.physics.model.vis.quality.shadowsize = _SHADOW_DETAIL * spec.image_size
        self._view = spec.image_size, spec.image_size, _CAMERAS.get(domain, 0)
        self._bounds, self._repeat = self._env.action_spec(), spec.action_repeat
        super().__init__(spec, self._bounds.shape[0])

    def close(self) -> None:
        self._env.physics.free()

    def _begin(self, seed: int) -> Frame:
        self._env.task.random.seed(seed)
        self._env.reset()
        return self._render()

    def _advance(self, action: Any) -> tuple[Frame, float, bool, bool]:
        low, high, reward = self._bounds.minimum, self._bounds.maximum, 0.0
        for _ in range(self._repeat):
            step = self._env.step(low + (action + 1) / 2 * (high - low))
            reward += step.reward
            if step.last():
                break
        return self._render(), reward, step.discount == 0, step.last()

    def _render(self) -> Frame:
        try:
            return np.ascontiguousarray(self._env.physics.render(*self._view))
        except Exception as error:  # Each OpenGL back end fails in its own way.
            raise MvmwmError(NO_OPENGL.format(error)) from error


def _import_suite() -> Any:
    """Import it late: that starts OpenGL, which our own package must first have chosen."""
    try:
        from dm_control import suite
    except ModuleNotFoundError:
        raise
    except (ImportError, RuntimeError) as error:
        raise MvmwmError(NO_OPENGL.format(error)) from error
    return suite


GAME = Control
