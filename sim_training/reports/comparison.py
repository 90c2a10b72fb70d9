"""Runs, grouped by what differs between them, and scored as in the paper."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from scipy.stats import bootstrap, t

from mvmwm_core.episodes import Array
from mvmwm_core.errors import RunError
from mvmwm_core.settings import Tree
from sim_training.envs.spec import Metric
from sim_training.storage.run import METRICS, Run

LAST = 5
"""A run's score is the mean of this many evaluations."""
_HEADLINES = ("method", "learner", "sim", "preset", "setup", "cameras", "views")
_FOLLOW_THE_TASK = ("env.max_steps", "demos.max_steps", "schedule.random_episodes")
_COLUMNS = 3
_AXES: dict[Metric, dict[str, Any]] = {
    "success_rate": {"ylabel": "success", "ylim": (-0.02, 1.02)},
    "mean_return": {"ylabel": "return"},
}


class _Row(msgspec.Struct):
    group: str
    step: int
    success_rate: float = 0.0
    mean_return: float = 0.0


@dataclass(frozen=True, eq=False)
class Curve:
    """A curve has one run's evaluations."""

    run: Run
    task: str
    settings: Tree
    steps: Array
    scores: Array
    metric: Metric

    @classmethod
    def read(cls, folder: Path) -> "Curve":
        run = Run.open(folder)
        try:
            rows = msgspec.json.Decoder(_Row).decode_lines(run.metrics())
        except msgspec.DecodeError as error:
            raise RunError(f"{folder / METRICS} is damaged: {error}") from error
        config = run.config
        # A run that never acts while it learns, as an imitator's, is evaluated only at its export.
        group = "evaluation" if config.schedule.steps else "export"
        metric = config.env_spec().metric
        points = [(row.step, getattr(row, metric)) for row in rows if row.group == group]
        if not points:
            raise RunError(f"the run {folder} has not been evaluated yet")
        steps, scores = np.transpose(points)
        return cls(run, config.task, run.record.settings, steps, scores, metric)


def grouped(curves: Sequence[Curve]) -> dict[str, list[Curve]]:
    """Runs that differ only in seed and task belong together. A group's name has just enough
    settings to tell it from the others."""
    if len(_by(curves, lambda curve: curve.metric)) > 1:
        raise RunError("games have returns and the arm's tasks success rates; compare them apart")
    curves = _with_versions(curves)
    tasks = _by(curves, lambda curve: curve.task).values()
    ignored = {"task", "seed"} | {
        key for key in _FOLLOW_THE_TASK if all(len(_by_values(runs, [key])) == 1 for runs in tasks)
    }
    telling: list[str] = []
    for key in (*_HEADLINES, *sorted({key for c in curves for key in c.settings} - ignored)):
        if len(_by_values(curves, [*telling, key])) > len(_by_values(curves, telling)):
            telling.append(key)
    return _by_values(curves, telling or ["method"])


def comparable(groups: dict[str, list[Curve]]) -> dict[str, list[Curve]]:
    """Keep the groups if all ran on the same tasks. Otherwise their means would say more of tasks
    than of the groups, so each is split by task."""
    if len({frozenset(curve.task for curve in curves) for curves in groups.values()}) == 1:
        return groups
    return {
        f"{name}, task={task}": runs
        for name, curves in groups.items()
        for task, runs in _by(curves, lambda curve: curve.task).items()
    }


def final_score(curve: Curve) -> float:
    return float(curve.scores[-LAST:].mean())


def summary(
    curves: Sequence[Curve], score: Callable[[Curve], float] = final_score
) -> dict[str, Any]:
    """Every task counts alike. The 95% intervals need two runs of each."""
    tasks = _by(curves, lambda curve: curve.task)
    scores = [np.array(list(map(score, runs))) for runs in tasks.values()]

    def mean(*strata: Array, axis: int = -1) -> Array:
        return np.asarray(np.mean([stratum.mean(axis) for stratum in strata], axis=0))

    metric, interval, resampled = curves[0].metric, None, None
    if min(map(len, scores)) > 1:
        result = bootstrap(scores, mean, method="percentile", random_state=0)
        resampled = [float(bound) for bound in result.confidence_interval]
        interval = float(mean(*scores)) + _margin(scores) * np.array([-1, 1])
        interval = (interval.clip(0, 1) if metric == "success_rate" else interval).tolist()
    return {
        metric: float(mean(*scores)),
        "interval": interval,
        "bootstrap_interval": resampled,
        "runs": len(curves),
        "tasks": list(tasks),
    }


def _margin(scores: Sequence[Array]) -> float:
    """Use Student's t with Welch's degrees of freedom. The paper's bootstrap never goes beyond the
    runs that it has, so with a few of them it misses the true mean far more often than 5%."""
    counts = np.array([len(runs) for runs in scores])
    variances = np.array([runs.var(ddof=1) for runs in scores]) / counts
    if not variances.any():
        return 0.0
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    return float(t.ppf(0.975, freedom) * np.sqrt(variances.sum()) / len(scores))


def draw_curves(groups: dict[str, list[Curve]]) -> Figure:
    """Draw a panel for each task: each group's mean, and a band from its worst to its best run,
    as far as all of its runs have come."""
    tasks = sorted({curve.task for curves in groups.values() for curve in curves})
    metric = next(iter(groups.values()))[0].metric
    rows, columns = -(-len(tasks) // _COLUMNS), min(len(tasks), _COLUMNS)
    figure = Figure(figsize=(3 + 4 * columns, 3 * rows + len(groups) / 4), layout="constrained")
    panels = {task: figure.add_subplot(rows, columns, n) for n, task in enumerate(tasks, 1)}
    for task, axes in panels.items():
        axes.set(xlabel="steps of the policy", **_AXES[metric])
        axes.set_title(task, parse_math=False)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        if metric == "success_rate":
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    lines = {}
    for number, (name, curves) in enumerate(groups.items()):
        for task, runs in _by(curves, lambda curve: curve.task).items():
            steps, axes = min((run.steps for run in runs), key=max), panels[task]
            rates = np.array([np.interp(steps, run.steps, run.scores) for run in runs])
            (lines[name],) = axes.plot(steps, rates.mean(0), f"C{number}.-")
            axes.fill_between(steps, rates.min(0), rates.max(0), color=f"C{number}", alpha=0.2)
    for text in figure.legend(lines.values(), lines, loc="outside lower center").get_texts():
        text.set_parse_math(False)
    return figure


def _with_versions(curves: Sequence[Curve]) -> list[Curve]:
    """A user's task that was edited between two runs counts as two tasks."""

    def version(curve: Curve) -> str:
        files = curve.run.record.task_files
        return hashlib.sha256(msgspec.json.encode(files)).hexdigest()[:6] if files else ""

    tasks = _by(curves, lambda curve: curve.task)
    edited = {task for task, runs in tasks.items() if len(_by(runs, version).keys() - {""}) > 1}
    return [
        replace(curve, task=f"{curve.task}@{version(curve)}") if curve.task in edited else curve
        for curve in curves
    ]


def _by_values(curves: Sequence[Curve], keys: Sequence[str]) -> dict[str, list[Curve]]:
    def name(curve: Curve) -> str:
        return ", ".join(f"{k}={v}" for k in keys if (v := curve.settings.get(k)) is not None)

    return _by(curves, lambda curve: name(curve) or "the others")


def _by(curves: Sequence[Curve], name: Callable[[Curve], str]) -> dict[str, list[Curve]]:
    groups = defaultdict(list)
    for curve in curves:
        groups[name(curve)].append(curve)
    return dict(groups)
