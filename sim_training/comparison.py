"""Runs, grouped by what differs between them, and scored as in the paper."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from scipy.stats import bootstrap

from mvmwm_core.errors import RunError
from mvmwm_core.settings import Tree
from sim_training.rollout import Array
from sim_training.run import METRICS, Run, settings_of

LAST = 5
"""Evaluations that a run's score is the mean of."""
_HEADLINES = ("method", "learner", "sim", "preset", "setup", "cameras", "views")
_FOLLOW_THE_TASK = ("env.max_steps", "demos.max_steps")
_COLUMNS = 3


class _Row(msgspec.Struct):
    group: str
    step: int
    success_rate: float = 0.0


@dataclass(frozen=True, eq=False)
class Curve:
    """One run's evaluations."""

    task: str
    settings: Tree
    steps: Array
    success: Array

    @classmethod
    def read(cls, folder: Path) -> "Curve":
        record, path = Run.open(folder).record, folder / METRICS
        # What follows the last newline is being written.
        lines = path.read_bytes().rpartition(b"\n")[0] if path.exists() else b""
        try:
            rows = msgspec.json.Decoder(_Row).decode_lines(lines)
        except msgspec.DecodeError as error:
            raise RunError(f"{path} is damaged: {error}") from error
        points = [(row.step, row.success_rate) for row in rows if row.group == "evaluation"]
        if not points:
            raise RunError(f"the run {folder} has not been evaluated yet")
        steps, success = np.transpose(points)
        return cls(record.config.task, settings_of(record.config, record.world), steps, success)


def grouped(curves: Sequence[Curve]) -> dict[str, list[Curve]]:
    """Runs that differ only in seed and task belong together. A group's name has just enough
    settings to tell it from the others."""
    tasks = _by(curves, lambda curve: curve.task).values()
    ignored = {"task", "seed"} | {
        key for key in _FOLLOW_THE_TASK if all(len(_by_values(runs, [key])) == 1 for runs in tasks)
    }
    telling: list[str] = []
    for key in (*_HEADLINES, *sorted(curves[0].settings.keys() - ignored)):
        if len(_by_values(curves, [*telling, key])) > len(_by_values(curves, telling)):
            telling.append(key)
    return _by_values(curves, telling or ["method"])


def summary(curves: Sequence[Curve]) -> dict[str, Any]:
    """Every task counts alike. The 95% interval resamples each task's runs, so it needs two."""
    tasks = _by(curves, lambda curve: curve.task)
    scores = [np.array([run.success[-LAST:].mean() for run in runs]) for runs in tasks.values()]

    def mean(*strata: Array, axis: int = -1) -> Array:
        return np.asarray(np.mean([stratum.mean(axis) for stratum in strata], axis=0))

    interval = None
    if min(map(len, scores)) > 1:
        result = bootstrap(scores, mean, method="percentile", random_state=0)
        interval = [float(bound) for bound in result.confidence_interval]
    return {
        "success_rate": float(mean(*scores)),
        "interval": interval,
        "runs": len(curves),
        "tasks": list(tasks),
    }


def draw_curves(groups: dict[str, list[Curve]]) -> bytes:
    """A PNG with a panel for each task: each group's mean, and a band from its worst to its best
    run, as far as all of its runs have come."""
    tasks = sorted({curve.task for curves in groups.values() for curve in curves})
    rows, columns = -(-len(tasks) // _COLUMNS), min(len(tasks), _COLUMNS)
    figure = Figure(figsize=(3 + 4 * columns, 3 * rows + len(groups) / 4), layout="constrained")
    panels = {task: figure.add_subplot(rows, columns, n) for n, task in enumerate(tasks, 1)}
    for task, axes in panels.items():
        axes.set(xlabel="steps of the policy", ylabel="success (%)", ylim=(-2, 102))
        axes.set_title(task, parse_math=False)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    lines = {}
    for number, (name, curves) in enumerate(groups.items()):
        for task, runs in _by(curves, lambda curve: curve.task).items():
            steps, axes = min((run.steps for run in runs), key=max), panels[task]
            rates = 100 * np.array([np.interp(steps, run.steps, run.success) for run in runs])
            (lines[name],) = axes.plot(steps, rates.mean(0), f"C{number}.-")
            axes.fill_between(steps, rates.min(0), rates.max(0), color=f"C{number}", alpha=0.2)
    for text in figure.legend(lines.values(), lines, loc="outside lower center").get_texts():
        text.set_parse_math(False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _by_values(curves: Sequence[Curve], keys: Sequence[str]) -> dict[str, list[Curve]]:
    return _by(curves, lambda curve: ", ".join(f"{key}={curve.settings[key]}" for key in keys))


def _by(curves: Sequence[Curve], name: Callable[[Curve], str]) -> dict[str, list[Curve]]:
    groups = defaultdict(list)
    for curve in curves:
        groups[name(curve)].append(curve)
    return dict(groups)
