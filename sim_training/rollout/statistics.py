"""The statistics of finished episodes, and a video of the first few."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mvmwm_core.episodes import Array, Episode
from mvmwm_core.policy.policy import Policy
from mvmwm_core.scores import describe
from mvmwm_core.video import enlarge, save_video, tile
from sim_training.envs.env import BLIND_STEPS
from sim_training.rollout.episodes import Finished

NEAR = 0.05
"""Within this many metres of the grip point, the tool counts as at the object."""
_FILMED, _FILMED_STEPS = 6, 200
_FIGURES = ("success_rate", "mean_return", "mean_steps", "mean_final_distance", "ends_near_rate")

OnStep = Callable[[Finished], object]


def outcome_of(episode: Episode) -> dict[str, float]:
    """Measure an episode, under the names that the means go by. A game has no success."""
    rewards = episode["reward"][1:]
    played = {"mean_return": float(rewards.sum()), "mean_steps": len(rewards)}
    if "success" not in episode:
        return played
    distance = float(episode["distance"][-1])
    near = {"mean_final_distance": distance, "ends_near_rate": distance < NEAR}
    return {"success_rate": float(episode["success"][-1])} | played | near


@dataclass
class EpisodeStatistics:
    blinded: bool = False
    outcomes: list[dict[str, float]] = field(default_factory=list)
    surprises: list[float] = field(default_factory=list)
    """An exported policy's greatest surprise in each episode, or in its blind steps."""
    _inputs: dict[int, Episode] = field(default_factory=dict)

    @classmethod
    def of(
        cls, steps: Iterable[Finished], on_step: OnStep, blinded: bool = False
    ) -> "EpisodeStatistics":
        """Count all that a rollout yields, and call `on_step` with each part of it."""
        statistics = cls(blinded)
        for finished in steps:
            statistics.add(finished)
            on_step(finished)
        return statistics

    def add(self, finished: Finished) -> None:
        for number, episode in finished:
            self.outcomes.append(outcome_of(episode))
            if "surprise" in episode:
                counted = episode["surprise"][-BLIND_STEPS if self.blinded else 0 :]
                self.surprises.append(float(counted.max()))
            self._keep(number, episode)

    def watch(self, policy: Policy, number: int, demo: Episode) -> None:
        """Show the policy a demo instead of playing an episode. That has no outcome."""
        demo = demo | {"pictures": demo["pictures"][:, : len(policy.manifest.cameras)]}
        poses, surprises = demo.get("proprioception"), []
        policy.reset()
        for row, (images, action) in enumerate(zip(demo["pictures"], demo["action"], strict=True)):
            policy.act(images, action, None if poses is None else poses[row])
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
    def inputs(self) -> list[Episode]:
        """This is what the policy was given in each of the first few episodes."""
        return [self._inputs[number] for number in sorted(self._inputs)]

    @property
    def videos(self) -> list[Array]:
        """These are the images (T, V, S, S, 3) of the first few episodes."""
        return [episode["pictures"] for episode in self.inputs]

    @property
    def successes(self) -> int:
        return sum(int(outcome.get("success_rate", 0)) for outcome in self.outcomes)

    @property
    def score(self) -> float:
        """This is the success rate, or a game's mean return."""
        return next(iter(self.means().values()))

    def means(self, total: Callable[[list[float]], list[float]] = list) -> dict[str, float]:
        """`total` adds up over ranks, if each has a part of the episodes, or none of them."""
        columns = {k: [outcome[k] for outcome in self.outcomes if k in outcome] for k in _FIGURES}
        counts, sums = (total([float(f(c)) for c in columns.values()]) for f in (len, math.fsum))
        return {k: value / n for k, value, n in zip(_FIGURES, sums, counts, strict=True) if n}

    def _keep(self, number: int, episode: Episode) -> None:
        if number < _FILMED:
            keys = episode.keys() & {"pictures", "proprioception"}
            self._inputs[number] = {key: episode[key][:_FILMED_STEPS] for key in keys}


def write_video(path: Path, videos: list[Array]) -> None:
    """Show episodes side by side, with a row for each camera. Short ones hold their last frame."""
    steps = range(max(map(len, videos)))
    moments = ([video[min(t, len(video) - 1)] for video in videos] for t in steps)
    save_video(path, (enlarge(tile(np.stack(frames, axis=1)), 2) for frames in moments), fps=5)
