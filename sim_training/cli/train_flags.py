"""From the command line of `mvmwm train` to a run's checked settings."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass, fields, make_dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_args

from mvmwm_core.arguments import flag_keys, parse
from mvmwm_core.config import Compile, DeviceName, LearnerName, Precision, Weight
from mvmwm_core.methods import METHODS
from mvmwm_core.settings import Tree, flatten, overlay, read_yaml
from sim_training.envs.setups import CameraName, Setup
from sim_training.settings.checks import require_consistent, require_effect, require_methods_own
from sim_training.settings.config import Preset, Simulator, TrainConfig
from sim_training.settings.resolve import default_config
from sim_training.storage.record import is_run
from sim_training.storage.warm_start import WarmStart

_HELP = """Train a policy and export it to OUT/policy. The same command again resumes.

The methods are {}. Below are the chosen method's settings, with the chosen preset's values."""


@dataclass(frozen=True)
class Options:
    """These flags are no settings of the run, so they may change when it resumes."""

    out: Path | None = None
    """This is the run's folder. It is required, unless the settings are only printed."""
    config: Path | None = None
    """This YAML file of settings is laid over the preset."""
    print_config: bool = False
    """Print the settings that the run would use, as a file for --config, and do nothing else."""
    device: DeviceName = "auto"
    """auto takes the GPU if there is one. It may change on resuming, like the next three."""
    precision: Precision = "auto"
    """auto takes bfloat16 where the hardware has it."""
    compile: Compile = "auto"
    """Use torch.compile, and on a GPU also CUDA graphs. auto does so only on a GPU, and makes do
    with the graphs where torch.compile does not work."""
    checkpoint_seconds: Weight = 60.0
    """A checkpoint is saved this often."""


class Request(NamedTuple):
    options: Options
    config: TrainConfig
    typed: set[str]
    """The flags and the file gave these settings, by their dotted keys."""
    start: WarmStart


def parse_train(arguments: Sequence[str]) -> Request:
    choices = _read_choices(arguments)
    file, out = choices.pop("config", None), choices.pop("out", None)
    changes, start_of = read_yaml(file) if file else {}, cache(WarmStart)
    resumes = out and is_run(out)

    def inherit(start: str) -> Tree:
        """A run that has begun needs its start no more."""
        return start_of(str(out.absolute()) if resumes else start).settings

    defaults = default_config(changes | choices, file, inherit)
    typed = flag_keys(arguments) | flatten(changes).keys()
    require_methods_own(defaults, typed)
    kind, flags = type(defaults), _with_options(type(defaults))
    before_flags = overlay(defaults, changes, file)
    options = parse(flags, "train", arguments, flags(**vars(before_flags)))
    config = kind(**{field.name: getattr(options, field.name) for field in fields(kind)})
    if not resumes:  # What an earlier release accepted must still resume.
        require_effect(config, defaults)
        require_consistent(config, file)
    return Request(options, config, typed, start_of(config.init_from))


def _read_choices(arguments: Sequence[str]) -> Tree:
    """A few flags decide the others' defaults, so they are read first."""
    parser = argparse.ArgumentParser("mvmwm train", add_help=False, allow_abbrev=False)
    kinds = {"preset": Preset, "sim": Simulator, "setup": Setup, "learner": LearnerName}
    for name, kind in kinds.items():
        parser.add_argument(f"--{name}", choices=get_args(kind))
    parser.add_argument("--cameras", nargs="*", choices=get_args(CameraName))
    parser.add_argument("--demos", "--demos.folder", type=lambda folder: {"folder": folder})
    for name in ("config", "out"):
        parser.add_argument(f"--{name}", type=Path)
    for name in ("method", "task", "scene"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--init-from", "--init_from")
    found = vars(parser.parse_known_args(arguments)[0])
    return {name: value for name, value in found.items() if value is not None}


def _with_options(kind: type[TrainConfig]) -> Any:
    description = {"__doc__": _HELP.format(", ".join(METHODS))}
    return make_dataclass("Train", [], bases=(kind, Options), namespace=description, frozen=True)
