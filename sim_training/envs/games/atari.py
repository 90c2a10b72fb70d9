"""Atari, with sticky actions, up to 30 no-ops at the start, and no signal for a lost life."""

from typing import Any

import ale_py
import numpy as np
from gymnasium.wrappers import AtariPreprocessing

from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.frames import Frame
from sim_training.envs.games.env import Game, require_known
from sim_training.envs.spec import EnvSpec

_MAX_FRAMES = 108_000
"""That is half an hour of play."""
_MAX_NOOPS = 30
_TWO_PLAYERS = ("combat", "joust", "maze_craze", "warlords")
"""ale-py lists these too, but loading one ends the process."""


class Atari(Game):
    discrete = True

    def __init__(self, name: str, spec: EnvSpec) -> None:
        if name in _TWO_PLAYERS:
            raise ConfigError(f"atari/{name} has no mode for one player; choose another game")
        require_known("atari", name, ale_py.roms.get_all_rom_ids())
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        game = ale_py.AtariEnv(
            name,
            frameskip=1,
            repeat_action_probability=0.25,
            max_num_frames_per_episode=_MAX_FRAMES,
        )
        actions = game.get_action_meanings()
        self._env: Any = AtariPreprocessing(
            game,
            noop_max=_MAX_NOOPS if actions[0] == "NOOP" else 0,  # Two board games have none.
            frame_skip=spec.action_repeat,
            screen_size=spec.image_size,
            grayscale_obs=False,
        )
        super().__init__(spec, len(actions))

    def _begin(self, seed: int) -> Frame:
        return self._env.reset(seed=seed)[0]

    def _advance(self, action: Any) -> tuple[Frame, float, bool, bool]:
        return self._env.step(int(np.argmax(action)))[:4]


GAME = Atari
