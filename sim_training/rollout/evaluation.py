"""Evaluates a policy that doesn't learn, in workers that each have a simulator and a copy of it.

No simulator waits for the others' steps or resets, and choosing the actions takes all cores too.
"""

import os
import time
from contextlib import closing
from functools import partial
from typing import Any

import gymnasium

from mvmwm_core.policy.bundle import Bundle
from sim_training.envs.parallel import Make, env_maker, in_processes
from sim_training.envs.seeds import Split
from sim_training.envs.spec import EnvSpec
from sim_training.envs.split_step import SplitStep
from sim_training.rollout.episodes import Finished, RolloutPolicy, Steps, roll_out, roll_out_in
from sim_training.rollout.policies import ExportedPolicy, demonstrate
from sim_training.rollout.statistics import EpisodeStatistics, OnStep

_MAX_WORKERS = 16
_REPORT_SECONDS = 0.25


def evaluate(
    bundle: Bundle | None, spec: EnvSpec, split: Split, seed: int, episodes: int, on_step: OnStep
) -> EpisodeStatistics:
    """Score a bundle on the first `episodes`, or the task's expert if there is no bundle.

    `on_step` is called a few times a second, with the episodes that have ended.
    """
    count = min(episodes, os.cpu_count() or 1, _MAX_WORKERS)
    if spec.simulator == "rlbench":  # It takes far longer than the policy, and may need restarting.
        steps = roll_out_in(spec, count, _policy(bundle), split, seed, range(episodes))
    else:
        worker = partial(_Worker, env_maker(spec), bundle, split, seed)
        shares = (range(first, episodes, count) for first in range(count))
        steps = _gather([partial(worker, share) for share in shares], episodes)
    with closing(steps):
        return EpisodeStatistics.of(steps, on_step, blinded=bool(spec.blind))


def _policy(bundle: Bundle | None) -> RolloutPolicy:
    return ExportedPolicy(bundle) if bundle else demonstrate


def _gather(workers: list[Make], episodes: int) -> Steps:
    with in_processes(workers) as pool:
        while episodes:
            finished = [episode for report in pool.call("work") for episode in report]
            episodes -= len(finished)
            yield finished


class _Worker(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(
        self, make: Make, bundle: Bundle | None, split: Split, seed: int, share: range
    ) -> None:
        super().__init__(env := make())

        # This is a generator, so the copy that Gymnasium makes in the parent builds no policy.
        def steps() -> Steps:
            yield from roll_out(SplitStep([lambda: env]), _policy(bundle), split, seed, share)

        self._steps = steps()

    def work(self) -> Finished:
        deadline, finished = time.monotonic() + _REPORT_SECONDS, []
        for step in self._steps:
            finished += step
            if time.monotonic() > deadline:
                break
        return finished
