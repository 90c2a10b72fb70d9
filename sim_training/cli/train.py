"""`mvmwm train`."""

import argparse
import functools
import logging
import os
import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import tyro

from mvmwm_core.arguments import parse
from mvmwm_core.config import DeviceName, LearnerName, Method, Precision, Weight
from mvmwm_core.errors import ConfigError
from mvmwm_core.settings import as_tree, flatten, read_yaml
from sim_training.envs.setups import CameraName, Setup
from sim_training.loop.stopping import StopRequest
from sim_training.settings.config import Preset, Simulator, TrainConfig
from sim_training.settings.layers import layered
from sim_training.settings.relevance import check_relevance

if TYPE_CHECKING:
    import torch

_CHOICES = {
    "preset": Preset,
    "sim": Simulator,
    "setup": Setup,
    "method": Method,
    "learner": LearnerName,
}
_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Train(TrainConfig):
    """Train a policy in simulation and export it to OUT/policy. The same command again resumes."""

    out: Path
    """The run's folder."""
    config: Path | None = None
    """A YAML file of settings, laid over the preset."""
    device: DeviceName = "auto"
    """auto takes the GPU if there is one. May change on resuming, like the next three."""
    precision: Precision = "auto"
    """auto takes bfloat16 where the hardware has it."""
    compile: Literal["auto", "on", "off"] = "auto"
    """torch.compile, and on a GPU also CUDA graphs. auto is for a GPU only, and makes do with the
    graphs where torch.compile does not work."""
    checkpoint_seconds: Weight = 60.0

    def run_config(self) -> TrainConfig:
        return TrainConfig(
            **{field.name: getattr(self, field.name) for field in fields(TrainConfig)}
        )


def parse_train(arguments: Sequence[str]) -> Train:
    """A few flags decide the others' defaults, so they are read first."""
    first = argparse.ArgumentParser("mvmwm train", add_help=False, allow_abbrev=False)
    for name, kind in _CHOICES.items():
        first.add_argument(f"--{name}", choices=get_args(kind))
    first.add_argument("--cameras", nargs="*", choices=get_args(CameraName))
    first.add_argument("--demos", "--demos.folder")
    for name in ("config", "out"):
        first.add_argument(f"--{name}", type=Path)
    for name in ("task", "scene", "init-from"):
        first.add_argument(f"--{name}")
    flags = {k: v for k, v in vars(first.parse_known_args(arguments)[0]).items() if v is not None}
    file, out = flags.pop("config", None), flags.pop("out", None)
    changes = read_yaml(file) if file else {}
    config = layered(flags, changes, file, out)
    options = parse(Train, "train", arguments, Train(**vars(config), out=tyro.MISSING))
    before, after = (flatten(as_tree(c)) for c in (config, options.run_config()))
    flagged = {key for key in after if before[key] != after[key]}
    check_relevance(options, flagged | flags.keys() | flatten(changes).keys())
    return options


def main(arguments: Sequence[str]) -> int:
    options = parse_train(arguments)
    leads = os.environ.get("RANK", "0") == "0"
    logging.basicConfig(format="%(message)s")
    logging.getLogger("sim_training").setLevel(logging.INFO if leads else logging.ERROR)

    from sim_training.loop.preflight import preflight
    from sim_training.storage.run import Run, claim, is_run

    config, ranks = options.run_config(), int(os.environ.get("WORLD_SIZE", 1))
    if leads:
        preflight(config, options.out, ranks)
    if not is_run(options.out):  # A run would keep the command that was refused.
        _hardware(options)
    command = shlex.join(["mvmwm", "train", *arguments])
    with claim(options.out, config, command) if leads else nullcontext():
        # Last, so that a refusal doesn't wait for PyTorch to load.
        from sim_training.loop.team import join
        from sim_training.loop.trainer import Trainer

        device, compiled = _hardware(options)
        with join(device) as team, StopRequest() as stop:
            team.wait()  # For the first rank to make the run.
            run, seconds = Run.open(options.out), options.checkpoint_seconds
            Trainer(run, team, device, options.precision, compiled, seconds, stop).train()
    return 0


@functools.cache
def _hardware(options: Train) -> tuple["torch.device", bool]:
    """The device, and whether to take the compiled path on it."""
    from mvmwm_core.learning.compiled import why_not_compile
    from sim_training.loop.team import choose_device

    device = choose_device(options.device)
    compiled = device.type == "cuda" if options.compile == "auto" else options.compile == "on"
    if compiled and (reason := why_not_compile(device)):
        if options.compile == "on":
            raise ConfigError(f"--compile on: {reason}")
        _log.warning("%s. Training goes on without it, more slowly", reason)
    return device, compiled
