"""What played episodes came to, and a video of the first few."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mvmwm_core.policy.policy import Policy
from mvmwm_core.scores import describe
from mvmwm_core.video import enlarge, save_video, tile
from sim_training.envs.env import BLIND_STEPS
from sim_training.playing.rollout import Array, Episode, Finished

NEAR = 0.05
"""Metres from the grip point within which the tool counts as at the object."""
_FILMED, _FILMED_STEPS = 6, 200
_FIGURES = ("success_rate", "mean_return", "mean_steps", "mean_final_distance", "ends_near_rate")

OnStep = Callable[[Finished], object]


def outcome_of(episode: Episode) -> dict[str, float]:
    """Under the names that their means go by. A game has only a return and a length."""
    rewards = episode["reward"][1:]
    played = {"mean_return": float(rewards.sum()), "mean_steps": len(rewards)}
    if "success" not in episode:
        return played
    distance = float(episode["distance"][-1])
    near = {"mean_final_distance": distance, "ends_near_rate": distance < NEAR}
    return {"success_rate": float(episode["success"][-1])} | played | near


@dataclass
class Tally:
    """What finished episodes came to."""

    blinded: bool = False
    outcomes: list[dict[str, float]] = field(default_factory=list)
    surprises: list[float] = field(default_factory=list)
    """Each one's greatest, where an exported policy played; of a blinded one, while it was."""
    _sensed: dict[int, Episode] = field(default_factory=dict)

    @classmethod
    def of(cls, steps: Iterable[Finished], on_step: OnStep, blinded: bool = False) -> "Tally":
        """Of all that `play` yields."""
        tally = cls(blinded)
        for finished in steps:
            tally.add(finished)
            on_step(finished)
        return tally

    def add(self, finished: Finished) -> None:
        for number, episode in finished:
            self.outcomes.append(outcome_of(episode))
            if "surprise" in episode:
                counted = episode["surprise"][-BLIND_STEPS if self.blinded else 0 :]
                self.surprises.append(float(counted.max()))
            self._keep(number, episode)

    def watch(self, policy: Policy, number: int, demo: Episode) -> None:
        """Instead of playing an episode, the policy looks on at a demo. That has no outcome."""
        demo = demo | {"pictures": demo["pictures"][:, : len(policy.manifest.cameras)]}
        felt, surprises = demo.get("proprioception"), []
        policy.reset()
        for row, (views, action) in enumerate(zip(demo["pictures"], demo["action"], strict=True)):
            policy.act(views, action, None if felt is None else felt[row])
            surprises.append(policy.surprise())
        self.surprises.append(max(surprises))
        self._keep(number, demo)

    def __str__(self) -> str:
        if not self.outcomes:
            return "its success was not measured, as the run has no simulator"
        if "success_rate" not in self.outcomes[0]:
            return f"a mean return of {self.score:.1f} over {len(self.outcomes)} episodes"
        return describe(self.successes, len(self.outcomes))

    @property
    def sensed(self) -> list[Episode]:
        """What the policy was given in each of the first few episodes."""
        return [self._sensed[number] for number in sorted(self._sensed)]

    @property
    def films(self) -> list[Array]:
        """(T, V, S, S, 3) of those."""
        return [episode["pictures"] for episode in self.sensed]

    @property
    def successes(self) -> int:
        return sum(int(outcome["success_rate"]) for outcome in self.outcomes)

    @property
    def score(self) -> float:
        """The success rate, or a game's mean return."""
        return next(iter(self.means().values()))

    def means(self, total: Callable[[list[float]], list[float]] = list) -> dict[str, float]:
        """`total` adds up over ranks, if each has a part of the episodes, or none of them."""
        columns = {k: [outcome[k] for outcome in self.outcomes if k in outcome] for k in _FIGURES}
        counts, sums = (total([float(f(c)) for c in columns.values()]) for f in (len, math.fsum))
        return {k: value / n for k, value, n in zip(_FIGURES, sums, counts, strict=True) if n}

    def _keep(self, number: int, episode: Episode) -> None:
        if number < _FILMED:
            keys = episode.keys() & {"pictures", "proprioception"}
            self._sensed[number] = {key: episode[key][:_FILMED_STEPS] for key in keys}


def write_video(path: Path, films: list[Array]) -> None:
    """Episodes side by side, and a row for each camera. Short ones hold their last frame."""
    moments = ([film[min(t, len(film) - 1)] for film in films] for t in range(max(map(len, films))))
    save_video(path, (enlarge(tile(np.stack(frames, axis=1)), 2) for frames in moments), fps=5)
