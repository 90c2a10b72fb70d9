"""`mvmwm compare`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro
from msgspec import Meta

from mvmwm_core.arguments import parse
from mvmwm_core.errors import ConfigError
from mvmwm_core.files import check_output
from sim_training.envs.views import ViewLevel

_INTERVAL = "95% interval"
_COLUMNS = {"success_rate": ("Success", "{:.1%}"), "mean_return": ("Return", "{:.1f}")}


@dataclass(frozen=True)
class Compare:
    """Draw runs' learning curves, and tabulate their scores over the last five evaluations."""

    runs: tyro.conf.Positional[tuple[Path, ...]]
    out: Path = Path("compare.png")
    """The curves go into this .png, .jpg, .pdf or .svg file."""
    views: tuple[ViewLevel, ...] = ()
    """Also test each run's exported policy from these. A run keeps its results."""
    episodes: Annotated[int, Meta(ge=1, le=10**6)] = 100
    """Each such test has this many episodes."""
    json: bool = False
    """Print one JSON object, with an entry for each group, and nothing else."""


def main(arguments: Sequence[str]) -> int:
    options = parse(Compare, "compare", arguments)
    if not options.runs:
        raise ConfigError("name at least one run")

    from sim_training.reports.charts import CHART_ENDINGS, save_chart
    from sim_training.reports.comparison import Curve, comparable, draw_curves, grouped, summary
    from sim_training.reports.tested import tested_success

    check_output(options.out, *CHART_ENDINGS)
    folders = {folder.resolve(): folder for folder in options.runs}  # No run counts twice.
    curves = [Curve.read(folder) for folder in folders.values()]
    groups = grouped(curves)
    save_chart(options.out, draw_curves(groups))

    def tested(runs: list[Curve], views: ViewLevel) -> dict[str, Any]:
        return summary(runs, lambda curve: tested_success(curve.run, views, options.episodes))

    results = {
        name: summary(runs) | {views: tested(runs, views) for views in options.views}
        for name, runs in comparable(groups).items()
    }
    if options.json:
        print(json.dumps(results))
    else:
        print(*_table(results, curves[0].metric, options.views), sep="\n")
        print(f"\ncurves: {options.out}")
    return 0


def _table(results: dict[str, Any], metric: str, tests: Sequence[str]) -> list[str]:
    """Write the table in Markdown. Of the groups with the same tasks, the best comes first."""
    title, style = _COLUMNS[metric]
    head = ["Group", title, _INTERVAL]
    head += [cell for views in tests for cell in (f"From {views}", _INTERVAL)] + ["Runs", "Tasks"]
    rows = [head, ["---"] * len(head)]
    ranked = sorted(results.items(), key=lambda item: (sorted(item[1]["tasks"]), -item[1][metric]))
    for name, result in ranked:
        rows.append(row := [name])
        for part in (result, *(result[views] for views in tests)):
            interval = " to ".join(map(style.format, part["interval"] or ()))
            row += [style.format(part[metric]), interval or "none"]
        row += [str(result["runs"]), ", ".join(result["tasks"])]
    return [f"| {' | '.join(row)} |" for row in rows]
