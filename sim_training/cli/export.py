"""`mvmwm export`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from mvmwm_core.arguments import parse
from mvmwm_core.policy.bundle import check_replaceable
from mvmwm_core.policy.manifest import Weights
from sim_training.progress import counting


@dataclass(frozen=True)
class Export:
    """Write a run's last checkpoint as a policy bundle, checked against PyTorch."""

    run: tyro.conf.Positional[Path]
    out: Path
    """The bundle goes into this folder, which is new, empty, or a bundle to replace."""
    weights: Weights | None = None
    """The default is float16, or int8 for networks over 8 MB if its episodes show no loss."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Export, "export", arguments)

    from sim_training.storage.run import Run

    run = Run.open(options.run)
    check_replaceable(options.out)
    run.require_same_task()

    from sim_training.exporting.bundling import export_run

    with counting("checking", run.config.evaluation.final_episodes) as count:
        statistics = export_run(run, options.out, count, options.weights)
    print(f"wrote {options.out}; {statistics}")
    return 0
