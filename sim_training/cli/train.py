"""`mvmwm train`: settings are layered as the paper's numbers, preset, start, a file, then flags."""

import argparse
import logging
import os
import shlex
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal, get_args

import tyro

from mvmwm_core.arguments import parse
from mvmwm_core.config import Weight
from mvmwm_core.errors import ConfigError
from mvmwm_core.settings import Tree, overlay, read_yaml
from sim_training.config import Preset, TrainConfig
from sim_training.envs.worlds import load_world, usual_level
from sim_training.presets import preset_config
from sim_training.stopping import StopRequest


@dataclass(frozen=True, kw_only=True)
class Train(TrainConfig):
    """Train a policy in simulation and export it to OUT/policy. The same command again resumes."""

    out: Path
    """The run's folder."""
    config: Path | None = None
    """A YAML file of settings, laid over the preset."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """auto takes the GPU if there is one. May change on resuming, like the next three."""
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """auto takes bfloat16 where the hardware has it."""
    compile: Literal["auto", "on", "off"] = "auto"
    """torch.compile, and on a GPU also CUDA graphs. auto is on for a GPU only."""
    checkpoint_seconds: Weight = 60.0

    def run_config(self) -> TrainConfig:
        return TrainConfig(
            **{field.name: getattr(self, field.name) for field in fields(TrainConfig)}
        )


def parse_train(arguments: Sequence[str]) -> Train:
    """The preset, the start and the files decide the other flags' defaults, so they come first."""
    first = argparse.ArgumentParser("mvmwm train", add_help=False, allow_abbrev=False)
    first.add_argument("--preset", choices=get_args(Preset))
    first.add_argument("--config", type=Path)
    first.add_argument("--scene")
    first.add_argument("--init-from")
    first.add_argument("--out", type=Path)
    early, _ = first.parse_known_args(arguments)
    changes = read_yaml(early.config) if early.config else {}
    chosen: Tree = {key: changes[key] for key in ("preset", "init_from") if key in changes}
    named = overlay(TrainConfig(), chosen, early.config)
    start = early.init_from or named.init_from
    usual = named.preset if "preset" in chosen else "adapt" if start else "cpu"
    config = preset_config(early.preset or usual)
    if start := start or config.init_from:
        from sim_training.run import is_run
        from sim_training.starts import start_networks

        # A run that has begun needs its start no more.
        begun = early.out and is_run(early.out)
        config = overlay(
            config, start_networks(str(early.out.absolute()) if begun else start), start
        )
    config = overlay(config, changes, early.config)
    if "views" not in changes:
        world = load_world(early.scene or config.scene)
        config = replace(config, views=usual_level(world, config.views))
    return parse(Train, "train", arguments, Train(**vars(config), out=tyro.MISSING))


def main(arguments: Sequence[str]) -> int:
    options = parse_train(arguments)
    leads = os.environ.get("RANK", "0") == "0"
    logging.basicConfig(format="%(message)s")
    logging.getLogger("sim_training").setLevel(logging.INFO if leads else logging.ERROR)

    from sim_training.run import Run, claim, is_run
    from sim_training.starts import check_start

    config, ranks = options.run_config(), int(os.environ.get("WORLD_SIZE", 1))
    if (config.demos.episodes or config.schedule.random_episodes) < ranks:
        raise ConfigError(f"each of the {ranks} ranks needs a demo, or else a random episode")
    if config.init_from and not is_run(options.out):
        check_start(config)
    if 0 < config.demos.stills < ranks:
        raise ConfigError(f"each of the {ranks} ranks needs one of demos.stills")
    command = shlex.join(["mvmwm", "train", *arguments])
    with claim(options.out, config, command) if leads else nullcontext():
        # Last, so that a refusal doesn't wait for PyTorch to load.
        from sim_training.team import choose_device, join
        from sim_training.trainer import Trainer

        device = choose_device(options.device)
        compiled = device.type == "cuda" if options.compile == "auto" else options.compile == "on"
        with join(device) as team, StopRequest() as stop:
            team.wait()  # For the first rank to make the run.
            run, seconds = Run.open(options.out), options.checkpoint_seconds
            Trainer(run, team, device, options.precision, compiled, seconds, stop).train()
    return 0
