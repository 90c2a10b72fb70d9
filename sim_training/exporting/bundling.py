"""From a run's last checkpoint to a policy bundle that has been checked and measured."""

import logging
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec.structs import asdict, replace

from mvmwm_core.errors import BundleError
from mvmwm_core.learning.export import check_parity, export_networks
from mvmwm_core.learning.quantise import halve, quantise
from mvmwm_core.models.agent import Agent
from mvmwm_core.policy.bundle import AGENT, Bundle, check_replaceable
from mvmwm_core.policy.manifest import (
    USUAL_MOUNT,
    AnyManifest,
    GameManifest,
    Manifest,
    Success,
    Weights,
    networks_of,
)
from mvmwm_core.policy.policy import Policy
from mvmwm_core.video import encode_png
from sim_training.envs.cameras import BLINDINGS, Blinding
from sim_training.envs.seeds import Split
from sim_training.envs.setups import bundle_names
from sim_training.envs.views import FIELD_OF_VIEW, WRIST_FOV, Orbit, view_ranges
from sim_training.exporting.calibration import surprise_limit
from sim_training.loop.rlbench_demos import stored_demos
from sim_training.playing.evaluation import evaluate_policy
from sim_training.playing.tally import Tally
from sim_training.storage.checkpoints import give_weights, last_weights
from sim_training.storage.run import Run
from sim_training.storage.starts import pack

_REFERENCE_FRAMES = 4
_LARGE_BYTES = 8_000_000
_INT8_LOSS = 0.02
"""The part of the episodes, or of a game's return, that int8 may lose against float16."""
_TELLING = 50
"""Successes in float16 without which the episodes could not show that loss."""
_log = logging.getLogger(__name__)

_OnStep = Callable[[int], object]


def export_run(run: Run, folder: Path, on_step: _OnStep, weights: Weights | None = None) -> Tally:
    """The policy plays its evaluation episodes; PyTorch must agree with it over the first few.

    Unless `weights` says which, they are rounded to float16, and large networks become int8 if
    those episodes show that they play as well.
    """
    check_replaceable(folder)
    config, episodes = run.record.config, run.record.config.evaluation.final_episodes
    if config.offline and weights == "int8":
        raise BundleError("int8 is checked by playing episodes, and this run has no simulator")
    agent = Agent(config, run.record.spaces)
    give_weights(agent, last_weights(run.folder), run.folder)
    start = pack(config, {name: value.numpy() for name, value in agent.state_dict().items()})
    manifest = replace(_manifest(run), weights="float32" if weights == "float32" else "float16")
    measure = partial(_watch if config.offline else _play, run)

    def unshown(finished: int) -> None:
        on_step(0)

    if manifest.weights == "float16":
        for parameter in agent.parameters():
            parameter.data = parameter.data.half().float()
        for dtype in (torch.float16, torch.float32):
            agent.autoencoder.narrow_constants(dtype)
    full = export_networks(agent, networks_of(manifest))
    files = full if weights == "float32" else {name: halve(data) for name, data in full.items()}
    policy = Policy(Bundle(manifest, files), provider="cpu")
    tally = measure(Bundle(manifest, files), episodes, on_step)
    check_parity(agent, policy, tally.sensed)

    large = sum(map(len, full.values())) > _LARGE_BYTES
    telling = not config.is_game and tally.successes >= _TELLING
    if weights == "int8" or (weights is None and large and telling):
        small = {name: quantise(network) for name, network in full.items()}
        rough = measure(Bundle(manifest, small), episodes, unshown)
        result = f"with int8, {rough}; with float16, {tally}"
        if rough.score >= tally.score - _INT8_LOSS * max(abs(tally.score), 1):
            manifest = replace(manifest, weights="int8")
            files, tally = small, rough
        elif weights:
            raise BundleError(f"{result}; nothing was written")
        _log.info("%s; the bundle is %s", result, manifest.weights)

    if isinstance(manifest, GameManifest):
        manifest = replace(manifest, mean_return=tally.score)
    elif tally.outcomes:
        manifest = replace(manifest, success=Success(tally.score, episodes, config.views))
    if manifest.action_kind == "delta_position":
        chosen, count = Bundle(manifest, files), math.ceil(episodes / 4)
        blinded = [measure(chosen, count, unshown, how) for how in BLINDINGS]
        peaks = [peak for kind in blinded for peak in kind.surprises]
        manifest = replace(manifest, surprise_limit=surprise_limit(tally.surprises, peaks))
    for index, film in enumerate(tally.films[:_REFERENCE_FRAMES]):
        files[f"reference_{index}.png"] = encode_png(np.hstack(film[0]))
    Bundle(manifest, files | {AGENT: start}).save(folder)
    return tally


def _play(
    run: Run, bundle: Bundle, count: int, on_step: _OnStep, blind: Blinding | None = None
) -> Tally:
    config = run.record.config
    where = config.views, run.record.world, Split.VALIDATION, config.seed
    return evaluate_policy(
        bundle, count, lambda finished: on_step(len(finished)), *where, blind, config.env.timeout
    )


def _watch(
    run: Run, bundle: Bundle, count: int, on_step: _OnStep, blind: Blinding | None = None
) -> Tally:
    """With no simulator there are only the stored demos, and none of them is blind."""
    tally, policy = Tally(), Policy(bundle, provider="cpu")
    for number, demo in enumerate(() if blind else stored_demos(run, count)):
        tally.watch(policy, number, demo)
        on_step(1)
    return tally


def _manifest(run: Run) -> AnyManifest:
    record, config = run.record, run.record.config
    cameras = bundle_names(config.control_cameras)
    shared: dict[str, Any] = {
        "task": config.task,
        "simulator": config.sim,
        "cameras": cameras,
        "image_size": config.env.image_size,
        "command": record.command,
        "commit": record.commit,
    }
    if config.is_game:
        return GameManifest(
            **shared,
            action_kind="discrete" if record.spaces.discrete else "continuous",
            action_repeat=config.env.action_repeat,
        )
    if record.world and record.world.arm.mount != USUAL_MOUNT:
        shared["mount"] = record.world.arm.mount
    return Manifest(
        **shared,
        field_of_view=FIELD_OF_VIEW,
        field_of_view_by_camera={"wrist": WRIST_FOV} if "wrist" in cameras else {},
        proprioception=config.env.proprioception,
        action_kind="key_pose" if config.learner == "bc" else "delta_position",
        **asdict(run.brief()),
        views=config.views,
        view_ranges=view_ranges(config.views, record.world.camera if record.world else Orbit()),
    )
