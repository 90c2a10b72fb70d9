"""Finds how much surprise means that a policy can't see."""

from collections.abc import Callable
from contextlib import closing

import numpy as np

from mvmwm_core.policy.policy import Policy
from mvmwm_core.policy.surprise import Surprise
from sim_training.envs.cameras import BLINDINGS, Blinding
from sim_training.envs.mujoco.env import BLIND_STEPS
from sim_training.envs.seeds import Split
from sim_training.evaluation import policy_episodes
from sim_training.rollout import Episode
from sim_training.run import Record

_SEEING, _BLIND = 0.995, 0.03
"""Quantiles of the episodes' greatest surprise."""
_LEAST_MARGIN = 1.25


def calibrate(policy: Policy, record: Record, on_step: Callable[[], object]) -> Surprise:
    """The limit lies midway between episodes that see and episodes that are blinded, but always
    above the first, which the fit has not met."""
    config = record.config

    def played(count: int, seed: int, blind: Blinding | None = None) -> list[Episode]:
        options = {"max_steps": config.env.max_steps, "plain": config.env.plain, "blind": blind}
        steps = policy_episodes(
            policy, config.views, record.world, Split.CALIBRATION, seed, count, **options
        )
        episodes = {}
        with closing(steps):
            for finished in steps:
                for number, episode in finished:
                    episodes[number] = {key: episode[key] for key in ("features", "embedding")}
                on_step()
        return [episodes[number] for number in sorted(episodes)]

    def peaks(episodes: list[Episode], rows: slice) -> list[float]:
        return [surprise(e["features"][rows], e["embedding"][rows]).max() for e in episodes]

    count = config.evaluation.final_episodes
    seeing = played(2 * count, 0)
    blind = [e for how in BLINDINGS for e in played(-(-count // 2), 1, how)]
    surprise = Surprise.fit(*(np.vstack([e[key] for e in seeing[:count]]) for key in seeing[0]))
    low = np.quantile(peaks(seeing[count:], slice(None)), _SEEING)
    high = np.quantile(peaks(blind, slice(-BLIND_STEPS, None)), _BLIND)
    return surprise.limited(max(_LEAST_MARGIN * low, np.sqrt(low * high)))
