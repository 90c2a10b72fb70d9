"""`mvmwm train`."""

import argparse
import logging
import os
import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, get_args

import tyro

from mvmwm_core.arguments import parse
from mvmwm_core.config import DeviceName, LearnerName, Method, Precision, Weight
from mvmwm_core.settings import as_tree, flatten, read_yaml
from sim_training.envs.setups import CameraName, Setup
from sim_training.loop.stopping import StopRequest
from sim_training.settings.config import Preset, Simulator, TrainConfig
from sim_training.settings.layers import layered
from sim_training.settings.relevance import check_relevance

_CHOICES = {
    "preset": Preset,
    "sim": Simulator,
    "setup": Setup,
    "method": Method,
    "learner": LearnerName,
}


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
    """torch.compile, and on a GPU also CUDA graphs. auto is on for a GPU only."""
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
    from sim_training.storage.run import Run, claim

    config, ranks = options.run_config(), int(os.environ.get("WORLD_SIZE", 1))
    if leads:
        preflight(config, options.out, ranks)
    command = shlex.join(["mvmwm", "train", *arguments])
    with claim(options.out, config, command) if leads else nullcontext():
        # Last, so that a refusal doesn't wait for PyTorch to load.
        from sim_training.loop.team import choose_device, join
        from sim_training.loop.trainer import Trainer

        device = choose_device(options.device)
        compiled = device.type == "cuda" if options.compile == "auto" else options.compile == "on"
        with join(device) as team, StopRequest() as stop:
            team.wait()  # For the first rank to make the run.
            run, seconds = Run.open(options.out), options.checkpoint_seconds
            Trainer(run, team, device, options.precision, compiled, seconds, stop).train()
    return 0
