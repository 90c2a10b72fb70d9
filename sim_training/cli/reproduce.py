"""`mvmwm reproduce`."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro
from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.errors import ConfigError
from sim_training import commands
from sim_training.cli.train_flags import parse_train
from sim_training.reports.studies import STUDIES
from sim_training.settings.config import Preset


@dataclass(frozen=True)
class Reproduce:
    """Train every run of one of the papers' experiments, one at a time, and then compare them.
    The same command again resumes."""

    study: tyro.conf.Positional[Annotated[str, tyro.conf.arg(help=", ".join(STUDIES))]]
    out: Path
    """The runs and their curves go into this folder."""
    preset: Preset = "paper"
    sim: Literal["mujoco", "rlbench"] | None = None
    """The arm's tasks run in RLBench with the paper preset, and otherwise in MuJoCo."""
    tasks: tuple[str, ...] = ()
    """These replace the study's own tasks, as the next two replace its arms and seeds."""
    arms: tuple[str, ...] = ()
    seeds: Annotated[int, Meta(ge=1, le=100)] | None = None
    dry_run: bool = False
    """Only print the commands, a line each, as for a cluster's job array."""


def planned(options: Reproduce) -> Iterator[list[str]]:
    """Yield the arguments of `mvmwm train` for each run. The last is its folder."""
    if not (study := STUDIES.get(options.study)):
        raise ConfigError(f"there is no study {options.study!r}; choose from {', '.join(STUDIES)}")
    if unknown := set(options.arms) - study.arms.keys():
        raise ConfigError(f"there is no arm {min(unknown)!r}; choose from {', '.join(study.arms)}")
    shared = ["--preset", options.preset, *(("--sim", options.sim) if options.sim else ())]
    for task in options.tasks or study.tasks:
        for arm in options.arms or study.arms:
            flags = ["--task", task, *shared, *study.flags.split(), *study.arms[arm].split()]
            for seed in range(options.seeds or dict(study.fewer_seeds).get(arm, study.seeds)):
                folder = options.out / f"{task.replace('/', '-')}-{arm}-{seed}"
                yield [*flags, "--seed", str(seed), "--out", str(folder)]


def main(arguments: Sequence[str]) -> int:
    options = parse(Reproduce, "reproduce", arguments)
    runs, tests = list(planned(options)), STUDIES[options.study].tests
    comparison = [*(run[-1] for run in runs), "--out", str(options.out / "curves.png")]
    comparison += ["--views", *tests] if tests else []
    if options.dry_run:
        for line in (*(["train", *run] for run in runs), ["compare", *comparison]):
            print(shlex.join(["mvmwm", *line]))
        return 0
    for run in runs:  # So that the last run's mistake is not told after days.
        parse_train(run)
    for number, run in enumerate(runs, 1):
        print(f"run {number} of {len(runs)}", file=sys.stderr)
        commands.train(run)
    return commands.compare(comparison)
