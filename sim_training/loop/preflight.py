"""What is checked before a run is recorded, as its config can't be corrected afterwards."""

import logging
from pathlib import Path

from mvmwm_core.errors import ConfigError, MvmwmError
from sim_training.envs.mujoco.tasks.fitness import require_able_expert, require_four_marks
from sim_training.envs.registry import TASKS, task_type
from sim_training.envs.rlbench.catalogue import ENTRIES, entry_of
from sim_training.envs.rlbench.install import require_rlbench
from sim_training.envs.rlbench.stored import find_episodes, read_demo
from sim_training.envs.worlds import load_world
from sim_training.settings.config import TrainConfig
from sim_training.settings.limits import check_batches, check_networks
from sim_training.settings.relevance import unused_sections
from sim_training.storage.run import is_run, spaces_of
from sim_training.storage.starts import check_start

_log = logging.getLogger(__name__)


def preflight(config: TrainConfig, out: Path, ranks: int) -> None:
    new, demos = not is_run(out), config.demos.episodes
    if new and config.demos.folder:
        entry = entry_of(config.task)
        episodes = find_episodes(config.demos.folder, entry)
        read_demo(episodes[0], entry, config.all_cameras, config.env.image_size)
        demos = min(demos, len(episodes))
    if config.sim == "rlbench" and not config.offline:
        _check_rlbench(config)
    if (demos or config.schedule.random_episodes) < ranks:
        raise ConfigError(f"each of the {ranks} ranks needs a demo, or else a random episode")
    if 0 < config.demos.stills < ranks:
        raise ConfigError(f"each of the {ranks} ranks needs one of demos.stills")
    if config.world_model.objective in ("infonce", "triplet") and config.batch.sequences <= ranks:
        raise ConfigError(
            "a contrastive loss takes its negatives from the other sequences of a rank's batch, so "
            f"batch.sequences must be more than {ranks}"
        )
    if new:
        check_batches(config, ranks)
        check_networks(config, spaces := spaces_of(config))
        if config.init_from:
            check_start(config, spaces)
        if config.sim == "mujoco" and config.task not in TASKS:
            _check_users_task(config)
    for remark in unused_sections(config, load_world(config.scene)):
        _log.warning(remark)


def _check_users_task(config: TrainConfig) -> None:
    kind, demos = task_type(config.task), config.demos
    if demos.episodes or demos.relabel:
        require_able_expert(config.task, kind)
    if config.autoencoder.summary:
        require_four_marks(config.task, kind)


def _check_rlbench(config: TrainConfig) -> None:
    alone = ". With --schedule.steps 0, a run learns from the stored demos alone"
    try:
        if config.task not in ENTRIES:
            raise ConfigError(f"RLBench runs {', '.join(ENTRIES)} here, not {config.task}")
        require_rlbench()
    except MvmwmError as error:
        raise ConfigError(f"{error}{alone if config.demos.folder else ''}") from error
