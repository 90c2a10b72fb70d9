"""`mvmwm compare`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import tyro

from mvmwm_core.arguments import parse
from mvmwm_core.errors import ConfigError
from mvmwm_core.files import write_whole


@dataclass(frozen=True)
class Compare:
    """Draw runs' learning curves, and tabulate their success over the last five evaluations."""

    runs: tyro.conf.Positional[tuple[Path, ...]]
    out: Path = Path("compare.png")
    json: bool = False
    """Print one JSON object, with an entry for each group, and nothing else."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Compare, "compare", arguments)
    if not options.runs:
        raise ConfigError("name at least one run")

    from sim_training.comparison import Curve, draw_curves, grouped, summary

    folders = {folder.resolve(): folder for folder in options.runs}  # No run counts twice.
    groups = grouped([Curve.read(folder) for folder in folders.values()])
    write_whole(options.out, draw_curves(groups))
    results = {name: summary(curves) for name, curves in groups.items()}
    if options.json:
        print(json.dumps(results))
        return 0
    print("| Group | Success | 95% interval | Runs | Tasks |\n|---|---|---|---|---|")
    for name, result in sorted(results.items(), key=lambda item: -item[1]["success_rate"]):
        interval = "{:.1%} to {:.1%}".format(*result["interval"]) if result["interval"] else "none"
        cells = name, f"{result['success_rate']:.1%}", interval, result["runs"]
        print("|", *(f"{cell} |" for cell in (*cells, ", ".join(result["tasks"]))))
    print(f"\ncurves: {options.out}")
    return 0
