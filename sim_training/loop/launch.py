"""Puts a run on this machine: chooses its hardware, joins its ranks, and builds its trainer."""

import logging
from pathlib import Path
from typing import NamedTuple

import torch

from mvmwm_core.config import Compile, DeviceName, Precision
from mvmwm_core.errors import ConfigError
from mvmwm_core.learning.compiled import why_not_compile
from mvmwm_core.learning.hardware import keep_freed_memory
from mvmwm_core.learning.learner import Learner
from mvmwm_core.models.agent import Agent
from sim_training.distributed import choose_device, join_ranks
from sim_training.loop.checkpointing import CheckpointManager
from sim_training.loop.stopping import StopRequest
from sim_training.loop.trainer import Trainer
from sim_training.storage.run import Run
from sim_training.storage.warm_start import WarmStart

_log = logging.getLogger(__name__)


class Hardware(NamedTuple):
    device: torch.device
    precision: Precision
    fast: bool
    """The updates are compiled where that works, and on a GPU they are CUDA graphs."""


def choose_hardware(name: DeviceName, precision: Precision, compile_: Compile) -> Hardware:
    device = choose_device(name)
    fast = device.type == "cuda" if compile_ == "auto" else compile_ == "on"
    if fast and (reason := why_not_compile(device)):
        if compile_ == "on":
            raise ConfigError(f"--compile on: {reason}")
        _log.warning("%s. Training goes on without it, more slowly", reason)
    return Hardware(device, precision, fast)


def launch(folder: Path, start: WarmStart, hardware: Hardware, checkpoint_seconds: float) -> None:
    keep_freed_memory()
    with join_ranks(hardware.device) as ranks, StopRequest() as stop:
        ranks.barrier()  # The main rank has now made the run.
        run = Run.open(folder)
        # Nothing here may keep the learner, whose CUDA graphs must go before the ranks part.
        _train(run, start, hardware, CheckpointManager(run, ranks, checkpoint_seconds, stop))


def _train(run: Run, start: WarmStart, hardware: Hardware, checkpoints: CheckpointManager) -> None:
    if checkpoints.is_finished:
        _log.info("this run is finished; its policy is %s", run.policy)
        return
    config, steps, ranks = run.config, run.config.schedule.steps, checkpoints.ranks.world_size
    torch.manual_seed(config.seed)
    agent = Agent(config, run.record.spaces).to(hardware.device)
    updates = config.encoder_updates(steps), config.control_updates(steps)
    learner = Learner(agent, *updates, hardware.precision, hardware.fast)
    checkpoints.restore(learner, start)
    trainer = Trainer(run, learner, checkpoints)
    _log.info(
        "%s %s on %s in %s%s",
        "resuming" if trainer.replay.found else "starting",
        run.folder,
        hardware.device,
        "bfloat16" if learner.bfloat16 else "float32",
        f", with {ranks} ranks" if ranks > 1 else "",
    )
    trainer.train()
