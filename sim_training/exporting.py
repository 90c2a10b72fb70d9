"""From a run's last checkpoint to a policy bundle that has been checked and measured."""

import logging
import math
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
from msgspec.structs import asdict, replace

from mvmwm_core.errors import BundleError
from mvmwm_core.learning.export import check_parity, export_networks
from mvmwm_core.learning.quantise import halve, quantise
from mvmwm_core.models.agent import Agent
from mvmwm_core.policy.bundle import (
    AGENT,
    Bundle,
    Manifest,
    Success,
    Weights,
    check_replaceable,
)
from mvmwm_core.policy.policy import Policy
from mvmwm_core.video import encode_png
from sim_training.calibration import surprise_limit
from sim_training.checkpoints import give_weights, last_weights
from sim_training.envs.cameras import BLINDINGS, Blinding
from sim_training.envs.seeds import Split
from sim_training.envs.setups import bundle_names
from sim_training.envs.views import FIELD_OF_VIEW, WRIST_FOV, Orbit, view_ranges
from sim_training.evaluation import Tally, policy_episodes
from sim_training.rlbench_demos import stored_demos
from sim_training.run import Run
from sim_training.starts import pack

_REFERENCE_FRAMES = 4
_LARGE_BYTES = 8_000_000
_INT8_LOSS = 0.02
"""The part of the episodes that int8 may lose, net, against float16."""
_log = logging.getLogger(__name__)


def export_run(
    run: Run, folder: Path, on_step: Callable[[int], object], weights: Weights | None = None
) -> Tally:
    """The policy plays its evaluation episodes; PyTorch must agree with it over the first few.

    Unless `weights` says which, they are rounded to float16, and large networks become int8 if
    they play those episodes as well.
    """
    check_replaceable(folder)
    config, episodes = run.record.config, run.record.config.evaluation.final_episodes
    if config.offline and weights == "int8":
        raise BundleError("int8 is checked by playing episodes, and this run has no simulator")
    agent = Agent(config, run.record.spaces)
    give_weights(agent, last_weights(run.folder), run.folder)
    start = pack(config, {name: value.numpy() for name, value in agent.state_dict().items()})
    manifest = replace(_manifest(run), weights="float32" if weights == "float32" else "float16")

    def measure(
        files: dict[str, bytes], count: int, blind: Blinding | None = None, shown: bool = False
    ) -> Tally:
        tally, policy = Tally(bool(blind)), Policy(Bundle(manifest, files), provider="cpu")
        if config.offline:
            for number, demo in enumerate(() if blind else stored_demos(run, count)):
                tally.watch(policy, number, demo)
                on_step(shown)
            return tally
        steps = policy_episodes(
            policy, config.views, run.record.world, Split.VALIDATION, config.seed, count, blind
        )
        with closing(steps):
            for finished in steps:
                tally.add(finished)
                on_step(len(finished) if shown else 0)
        return tally

    if manifest.weights == "float16":
        for parameter in agent.parameters():
            parameter.data = parameter.data.half().float()
    full = export_networks(agent)
    files = full if weights == "float32" else {name: halve(data) for name, data in full.items()}
    tally = measure(files, episodes, shown=True)
    check_parity(agent, Policy(Bundle(manifest, files), provider="cpu"), tally.films)

    large = sum(map(len, full.values())) > _LARGE_BYTES
    if weights == "int8" or (weights is None and large and not config.offline):
        small = {name: quantise(network) for name, network in full.items()}
        rough = measure(small, episodes)
        result = f"int8 succeeded {rough.successes} times, and float16 {tally.successes}"
        if rough.successes >= tally.successes - _INT8_LOSS * episodes:
            manifest, files, tally = replace(manifest, weights="int8"), small, rough
        elif weights:
            raise BundleError(f"of {episodes} episodes, {result}; nothing was written")
        _log.info("%s; the bundle is %s", result, manifest.weights)

    blinded = [measure(files, math.ceil(episodes / 4), how).surprises for how in BLINDINGS]
    limit = surprise_limit(tally.surprises, [peak for peaks in blinded for peak in peaks])
    for index, film in enumerate(tally.films[:_REFERENCE_FRAMES]):
        files[f"reference_{index}.png"] = encode_png(np.hstack(film[0]))
    success = (
        None if config.offline else Success(tally.successes / episodes, episodes, config.views)
    )
    manifest = replace(manifest, success=success, surprise_limit=limit)
    Bundle(manifest, files | {AGENT: start}).save(folder)
    return tally


def _manifest(run: Run) -> Manifest:
    record, config = run.record, run.record.config
    cameras = bundle_names(config.control_cameras)
    return Manifest(
        task=config.task,
        simulator=config.sim,
        cameras=cameras,
        image_size=config.env.image_size,
        field_of_view=FIELD_OF_VIEW,
        field_of_view_by_camera={"wrist": WRIST_FOV} if "wrist" in cameras else {},
        **asdict(run.brief()),
        views=config.views,
        view_ranges=view_ranges(config.views, record.world.camera if record.world else Orbit()),
        command=record.command,
        commit=record.commit,
    )
