"""Scores a player, or an exported policy, over a numbered set of episodes."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from mvmwm_core.policy.policy import Policy
from mvmwm_core.video import VideoWriter, enlarge, tile
from sim_training.envs.registry import parallel_envs
from sim_training.envs.seeds import Split
from sim_training.envs.views import ViewLevel
from sim_training.players import PolicyPlayer
from sim_training.rollout import Array, Episode, Player, play

NEAR = 0.05
"""Metres from the grip point within which the tool counts as at the object."""
_FILMED = 6
_MAX_SIMULATORS = 16


@dataclass
class Tally:
    """What finished episodes came to."""

    outcomes: list[dict[str, float]] = field(default_factory=list)
    films: dict[int, Array] = field(default_factory=dict)
    """What the policy's first camera saw in the first few episodes."""

    def add(self, episode: Episode) -> None:
        distance = float(episode["distance"][-1])
        self.outcomes.append(
            {
                "success_rate": float(episode["success"][-1]),
                "mean_return": float(episode["reward"][1:].sum()),
                "mean_steps": len(episode["reward"]) - 1,
                "mean_final_distance": distance,
                "ends_near_rate": distance < NEAR,
            }
        )

    @property
    def successes(self) -> int:
        return sum(int(outcome["success_rate"]) for outcome in self.outcomes)

    def means(self) -> dict[str, float]:
        rows = self.outcomes
        return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}

    def write_video(self, path: Path) -> None:
        """The filmed episodes side by side; those that end early hold their last frame."""
        films = [self.films[index] for index in sorted(self.films)]
        video = VideoWriter(path, fps=5)
        for t in range(max(map(len, films))):
            frame = tile(np.array([[film[min(t, len(film) - 1)] for film in films]]))
            video.add(enlarge(frame, 2))
        video.close()


def evaluate(
    envs: VectorEnv[Any, Any, Any],
    player: Player,
    split: Split,
    seed: int,
    episodes: int,
    on_step: Callable[[int], object],
) -> Tally:
    """`on_step` is told after every step how many episodes it finished."""
    tally = Tally()
    for finished in play(envs, player, split, seed, range(episodes)):
        for index, episode in finished.items():
            tally.add(episode)
            if index < _FILMED:
                tally.films[index] = episode["pictures"][:, 0]
        on_step(len(finished))
    return tally


def evaluate_policy(
    policy: Policy,
    views: ViewLevel,
    split: Split,
    seed: int,
    episodes: int,
    on_step: Callable[[int], object],
) -> Tally:
    """Each episode runs until it succeeds, is lost, or reaches the task's limit."""
    manifest = policy.manifest
    with parallel_envs(
        min(episodes, 2 * (os.cpu_count() or 1), _MAX_SIMULATORS),
        manifest.task,
        views=views,
        cameras=len(manifest.cameras),
        image_size=manifest.image_size,
        steps_after_success=0,
    ) as envs:
        return evaluate(envs, PolicyPlayer(policy), split, seed, episodes, on_step)
