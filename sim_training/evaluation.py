"""Scores a player, or an exported policy, over a numbered set of episodes."""

import os
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mvmwm_core.policy.policy import Policy
from mvmwm_core.scores import describe
from mvmwm_core.video import VideoWriter, enlarge, tile
from sim_training.envs.cameras import Blinding
from sim_training.envs.env import BLIND_STEPS
from sim_training.envs.parallel import simulators
from sim_training.envs.seeds import Split
from sim_training.envs.setups import cameras_of
from sim_training.envs.views import ViewLevel
from sim_training.envs.worlds import World
from sim_training.players import PolicyPlayer
from sim_training.rollout import Array, Episode, play

NEAR = 0.05
"""Metres from the grip point within which the tool counts as at the object."""
_FILMED = 6
_MAX_SIMULATORS = 16


class Outcome(NamedTuple):
    """Of one episode, under the names that their means go by."""

    success_rate: float
    mean_return: float
    mean_steps: float
    mean_final_distance: float
    ends_near_rate: float


@dataclass
class Tally:
    """What finished episodes came to."""

    blinded: bool = False
    outcomes: list[Outcome] = field(default_factory=list)
    surprises: list[float] = field(default_factory=list)
    """Each one's greatest, where an exported policy played; of a blinded one, while it was."""
    _films: dict[int, Array] = field(default_factory=dict)

    def add(self, finished: list[tuple[int, Episode]]) -> None:
        for number, episode in finished:
            distance, rewards = float(episode["distance"][-1]), episode["reward"][1:]
            success = float(episode["success"][-1])
            self.outcomes.append(
                Outcome(success, float(rewards.sum()), len(rewards), distance, distance < NEAR)
            )
            if "surprise" in episode:
                counted = episode["surprise"][-BLIND_STEPS if self.blinded else 0 :]
                self.surprises.append(float(counted.max()))
            if number < _FILMED:
                self._films[number] = episode["pictures"]

    def watch(self, policy: Policy, number: int, demo: Episode) -> None:
        """Instead of playing an episode, the policy looks on at a demo. That has no outcome."""
        manifest, surprises = policy.manifest, []
        film = demo["pictures"][:, : len(manifest.cameras)]
        policy.reset()
        for views, action in zip(film, demo["action"], strict=True):
            policy.step(
                dict(zip(manifest.cameras, views, strict=True)), manifest.action.decode(action)
            )
            surprises.append(policy.surprise())
        self.surprises.append(max(surprises))
        if number < _FILMED:
            self._films[number] = film

    def __str__(self) -> str:
        if not self.outcomes:
            return "its success was not measured, as the run has no simulator"
        return describe(self.successes, len(self.outcomes))

    @property
    def films(self) -> list[Array]:
        """(T, V, S, S, 3) of each of the first few episodes."""
        return [self._films[number] for number in sorted(self._films)]

    @property
    def successes(self) -> int:
        return sum(int(outcome.success_rate) for outcome in self.outcomes)

    def means(self, total: Callable[[list[float]], list[float]] = list) -> dict[str, float]:
        """`total` adds up over ranks, if each has a part of the episodes."""
        columns = np.reshape(self.outcomes, (-1, len(Outcome._fields)))
        count, *sums = total([len(columns), *columns.sum(0).tolist()])
        return {name: value / count for name, value in zip(Outcome._fields, sums, strict=True)}


def simulators_for(episodes: int) -> int:
    return min(episodes, 2 * (os.cpu_count() or 1), _MAX_SIMULATORS)


def policy_episodes(
    policy: Policy,
    views: ViewLevel,
    world: World | None,
    split: Split,
    seed: int,
    episodes: int,
    blind: Blinding | None = None,
) -> Generator[list[tuple[int, Episode]], None, None]:
    """As `play` yields them. Each runs until it succeeds, is lost, or reaches the task's limit."""
    manifest = policy.manifest
    with simulators(
        manifest.simulator,
        simulators_for(episodes),
        manifest.task,
        manifest.action,
        world=world,
        views=views,
        cameras=cameras_of(manifest),
        image_size=manifest.image_size,
        steps_after_success=0,
        blind=blind,
    ) as envs:
        player = PolicyPlayer(policy)
        yield from play(envs, player, split, seed, range(episodes), notes=player.notes)


def write_video(path: Path, films: list[Array]) -> None:
    """Episodes side by side, and a row for each camera. Short ones hold their last frame."""
    video = VideoWriter(path, fps=5)
    for t in range(max(map(len, films))):
        frames = [film[min(t, len(film) - 1)] for film in films]
        video.add(enlarge(tile(np.stack(frames, axis=1)), 2))
    video.close()
