"""What is checked before any work, as a run's settings can't be corrected once it is recorded."""

import logging
from collections.abc import Iterator

import torch

from mvmwm_core.errors import ConfigError
from mvmwm_core.models.agent import Agent
from mvmwm_core.policy.keypoints import ROBOT
from sim_training.demos import demo_source
from sim_training.envs.mujoco.task import MARKS
from sim_training.envs.randomisation import Randomisation
from sim_training.settings.config import TrainConfig
from sim_training.storage.record import Record
from sim_training.storage.warm_start import WarmStart

MAX_BATCH_BYTES = 2**31
"""This limits one rank's images in one batch. The paper's largest batch has 127 MiB."""
MAX_WEIGHTS = 2 * 10**9
"""The paper's agent has 35 million."""
_log = logging.getLogger(__name__)


def preflight(record: Record, start: WarmStart, ranks: int, is_new: bool) -> None:
    config = record.config
    _check_ranks(config, ranks, demo_source(config).check(is_new))
    if is_new:
        _check_batches(config, ranks)
        _check_keypoints(record)
        _check_networks(record, start)
    for remark in unused_sections(config, record.randomisation):
        _log.warning(remark)


def unused_sections(config: TrainConfig, scene: Randomisation | None) -> Iterator[str]:
    """Tell of a scene file's idle sections. They are allowed, as one file serves a whole lab."""
    usual = Randomisation()
    if scene and scene.camera != usual.camera and config.views not in ("wide", "mixed"):
        yield f"{config.scene}: camera has no effect with --views {config.views}, only with wide"
    if scene and scene.cups != usual.cups and config.task != "pick_cup":
        yield f"{config.scene}: cups has no effect on the objects of {config.task}"


def _check_ranks(config: TrainConfig, ranks: int, demos: int) -> None:
    if (demos or config.schedule.random_episodes) < ranks:
        raise ConfigError(f"each of the {ranks} ranks needs a demo, or else a random episode")
    if 0 < config.demos.stills < ranks:
        raise ConfigError(f"each of the {ranks} ranks needs one of demos.stills")
    if config.world_model.objective in ("infonce", "triplet") and config.batch.sequences <= ranks:
        raise ConfigError(
            "a contrastive loss takes its negatives from the other sequences of a rank's batch, so "
            f"batch.sequences must be more than {ranks}"
        )


def _check_batches(config: TrainConfig, ranks: int) -> None:
    clips = config.encoder.batch * config.clip.length if config.encoder_learns else 0
    rows = (config.batch.sequences + config.batch.expert_sequences) * config.batch.length
    for keys, images in {
        "autoencoder.batch or autoencoder.clip_length": clips * len(config.all_cameras),
        "batch.sequences or batch.length": rows * len(config.control_cameras),
    }.items():
        if (size := images * 3 * config.env.image_size**2 / ranks) > MAX_BATCH_BYTES:
            raise ConfigError(
                f"a batch would hold {size / 2**30:.1f} GiB of pictures, and the limit is "
                f"{MAX_BATCH_BYTES >> 30}; lower env.image_size, {keys}"
            )


def _check_keypoints(record: Record) -> None:
    encoder, count = record.config.encoder, record.spaces.keypoints
    if encoder.keypoint_weight and encoder.keypoints > count:
        raise ConfigError(f"autoencoder.keypoints can be at most the task's {count}")
    # A bundle's keypoints are named by their places in a row: two, the marks, and the robot's.
    if encoder.summary and (marks := count - 2 - len(ROBOT)) != MARKS:
        task = record.config.task
        raise ConfigError(f"the task {task} gives {marks} points as `marks`, not {MARKS}")


def _check_networks(record: Record, start: WarmStart) -> None:
    # Nothing is allocated on the meta device, but a pretrained backbone loads real weights.
    with torch.device("cpu" if "frozen" in record.config.traits.split() else "meta"):
        agent = Agent(record.config, record.spaces)
    if (weights := sum(parameter.numel() for parameter in agent.parameters())) > MAX_WEIGHTS:
        raise ConfigError(
            f"the networks would have {weights / 1e9:.1f} billion weights, and the limit is "
            f"{MAX_WEIGHTS / 1e9:.0f}; lower their widths or depths"
        )
    if start.name:
        agent.require_fitting(start.weights, start.name)
