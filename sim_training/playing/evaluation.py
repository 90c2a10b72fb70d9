"""Plays an exported policy through a numbered set of episodes."""

import os
from contextlib import closing
from functools import partial
from typing import Any

from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.manifest import GameManifest
from sim_training.envs.cameras import Blinding
from sim_training.envs.parallel import env_maker, simulators
from sim_training.envs.rlbench import TIMEOUT
from sim_training.envs.seeds import Split
from sim_training.envs.setups import cameras_of
from sim_training.envs.views import ViewLevel
from sim_training.envs.worlds import World
from sim_training.playing.players import PolicyPlayer
from sim_training.playing.rollout import play
from sim_training.playing.solo import play_apart
from sim_training.playing.tally import OnStep, Tally

_MAX_SIMULATORS = 16


def simulators_for(episodes: int) -> int:
    return min(episodes, os.cpu_count() or 1, _MAX_SIMULATORS)


def evaluate_policy(
    bundle: Bundle,
    episodes: int,
    on_step: OnStep,
    views: ViewLevel = "fixed",
    world: World | None = None,
    split: Split = Split.TEST,
    seed: int = 0,
    blind: Blinding | None = None,
    timeout: float = TIMEOUT,
) -> Tally:
    """Each episode runs until it succeeds, is lost, or reaches the task's limit."""
    manifest = bundle.manifest
    options: dict[str, Any] = {"image_size": manifest.image_size}
    if isinstance(manifest, GameManifest):
        options |= {"spec": None, "action_repeat": manifest.action_repeat}
    else:
        options |= {
            "spec": manifest.action,
            "world": world,
            "views": views,
            "cameras": cameras_of(manifest),
            "steps_after_success": 0,
            "blind": blind,
            "proprioception": manifest.proprioception,
            "key_poses": "actions" if manifest.action_kind == "key_pose" else None,
        }
    sim, count, player = manifest.simulator, simulators_for(episodes), partial(PolicyPlayer, bundle)
    if sim == "rlbench":  # Its simulators take far longer than the policy, and may need restarting.
        with simulators(sim, count, manifest.task, timeout=timeout, **options) as envs:
            return Tally.of(
                play(envs, player(), split, seed, range(episodes)), on_step, bool(blind)
            )
    make = env_maker(sim, manifest.task, **options)
    with closing(play_apart(make, player, split, seed, episodes, count)) as steps:
        return Tally.of(steps, on_step, bool(blind))
