"""From a run's last checkpoint to a policy bundle that has been checked and measured."""

import dataclasses
import logging
import math
from functools import partial
from itertools import chain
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
from sim_training.demos import demo_source
from sim_training.envs.cameras import BLINDINGS, Blinding
from sim_training.envs.randomisation import orbit_of
from sim_training.envs.seeds import Split
from sim_training.envs.setups import bundle_names
from sim_training.envs.spec import EnvSpec
from sim_training.envs.views import FIELD_OF_VIEW, WRIST_FOV, view_ranges
from sim_training.exporting.calibration import surprise_limit
from sim_training.rollout.evaluation import evaluate
from sim_training.rollout.statistics import EpisodeStatistics, OnStep
from sim_training.storage.checkpoints import last_weights
from sim_training.storage.run import Run
from sim_training.storage.warm_start import pack

_REFERENCE_FRAMES = 4
_LARGE_BYTES = 8_000_000
_INT8_LOSS = 0.02
"""int8 may lose this fraction of the episodes, or of a game's return, against float16."""
_TELLING = 50
"""With fewer successes than this in float16, the episodes could not show that loss."""
_log = logging.getLogger(__name__)


def export_run(
    run: Run, folder: Path, on_step: OnStep, weights: Weights | None = None
) -> EpisodeStatistics:
    """Export a run. The policy plays its episodes, and PyTorch must agree over the first few.

    Unless `weights` says which, they are rounded to float16, and large networks become int8 if
    those episodes show that they play as well.
    """
    check_replaceable(folder)
    config, episodes = run.config, run.config.evaluation.final_episodes
    if config.offline and weights == "int8":
        raise BundleError("int8 is checked by playing episodes, and this run has no simulator")
    agent = Agent(config, run.record.spaces)
    agent.load_weights(last_weights(run.folder), run.folder)
    start = pack(config, {name: value.numpy() for name, value in agent.weights().items()})
    manifest = replace(_manifest(run), weights="float32" if weights == "float32" else "float16")
    measure = partial(_watch if config.offline else _play, run)

    def unshown(finished: object) -> None:
        on_step([])

    if manifest.weights == "float16":
        for parameter in agent.parameters():
            parameter.data = parameter.data.half().float()
        for dtype in (torch.float16, torch.float32):
            agent.encoder.backbone.cast_frozen_weights(dtype)
    full = export_networks(agent, networks_of(manifest))
    files = full if weights == "float32" else {name: halve(data) for name, data in full.items()}
    policy = Policy(Bundle(manifest, files), provider="cpu")
    result = measure(Bundle(manifest, files), episodes, on_step)
    check_parity(agent, policy, result.inputs)

    large = sum(map(len, full.values())) > _LARGE_BYTES
    telling = result.successes >= _TELLING
    if weights == "int8" or (weights is None and large and telling):
        small = {name: quantise(network) for name, network in full.items()}
        rough = measure(Bundle(manifest, small), episodes, unshown)
        comparison = f"with int8, {rough}; with float16, {result}"
        if rough.score >= result.score - _INT8_LOSS * max(abs(result.score), 1):
            manifest = replace(manifest, weights="int8")
            files, result = small, rough
        elif weights:
            raise BundleError(f"{comparison}; nothing was written")
        _log.info("%s; the bundle is %s", comparison, manifest.weights)

    if isinstance(manifest, GameManifest):
        manifest = replace(manifest, mean_return=result.score)
    elif result.outcomes:
        manifest = replace(manifest, success=Success(result.score, episodes, config.views))
    if manifest.action_kind == "delta_position":
        chosen, count = Bundle(manifest, files), math.ceil(episodes / 4)
        blinded = [measure(chosen, count, unshown, how) for how in BLINDINGS]
        peaks = [peak for kind in blinded for peak in kind.surprises]
        manifest = replace(manifest, surprise_limit=surprise_limit(result.surprises, peaks))
    for index, video in enumerate(result.videos[:_REFERENCE_FRAMES]):
        files[f"reference_{index}.png"] = encode_png(np.hstack(video[0]))
    Bundle(manifest, files | {AGENT: start}).save(folder)
    return result


def _play(
    run: Run, bundle: Bundle, count: int, on_step: OnStep, blind: Blinding | None = None
) -> EpisodeStatistics:
    config = run.config
    spec = dataclasses.replace(
        EnvSpec.of(bundle),
        views=config.views,
        randomisation=run.record.randomisation,
        previous_action=config.env.previous_action,
        blind=blind,
        timeout=config.env.timeout,
    )
    return evaluate(bundle, spec, Split.VALIDATION, config.seed, count, on_step)


def _watch(
    run: Run, bundle: Bundle, count: int, on_step: OnStep, blind: Blinding | None = None
) -> EpisodeStatistics:
    """With no simulator there are only the stored demos, and none of them is blind."""
    result, policy = EpisodeStatistics(), Policy(bundle, provider="cpu")
    demos = demo_source(run.config).episodes(run, Split.DEMO, range(0 if blind else count), 0)
    for number, demo in chain.from_iterable(demos):
        result.watch(policy, number, demo)
        on_step([(number, demo)])
    return result


def _manifest(run: Run) -> AnyManifest:
    record, config = run.record, run.config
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
    if record.randomisation and record.randomisation.arm.mount != USUAL_MOUNT:
        shared["mount"] = record.randomisation.arm.mount
    return Manifest(
        **shared,
        field_of_view=FIELD_OF_VIEW,
        field_of_view_by_camera={"wrist": WRIST_FOV} if "wrist" in cameras else {},
        proprioception=config.env.proprioception,
        action_kind="key_pose" if config.learner == "bc" else "delta_position",
        **asdict(run.task_spec()),
        views=config.views,
        view_ranges=view_ranges(config.views, orbit_of(record.randomisation)),
    )
