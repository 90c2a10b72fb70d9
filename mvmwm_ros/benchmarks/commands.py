"""Every command as a user runs it, from its start to its exit, on a small and a large input."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mvmwm_core.bench import Figures
from mvmwm_core.errors import MvmwmError
from mvmwm_ros.benchmarks.quiet import quiet
from mvmwm_ros.graph import SIM_NAMESPACE, Options, nodes
from mvmwm_ros.processes import running

_Time = Callable[..., tuple[str, float]]

_SIMULATED = {
    "help": "--help",
    "scene_plain": "scene plain",
    "scene_random": "scene random",
    "expert_1": "expert pick_cup --episodes 1",
    "expert_200": "expert pick_cup --episodes 200",
    "eval_1": "eval pick_cup --episodes 1",
    "eval_200": "eval pick_cup --episodes 200",
    "train_debug": "train --preset debug --out run",
    "train_finished": "train --preset debug --out run",
    "export_debug": "export run --out policy",
    "compare_1": "compare run",
    "reproduce_13": "reproduce cup --out study --dry-run",
    "reproduce_340": "reproduce vcd_atari --out study --dry-run",
    "demo_1": "demo --episodes 1",
    "demo_20": "demo --episodes 20",
    "replay_short": "replay",
}
_RUNS = 200
_STARTUP = 5.0


def measure() -> Figures:
    with tempfile.TemporaryDirectory() as name:
        os.environ["ROS_HOME"], folder = name, Path(name)
        timed = partial(_timed, folder)
        for figure, command in _SIMULATED.items():
            yield timed(figure, command)
        bulk = shutil.ignore_patterns("episodes", "checkpoints", "policy")
        runs = [shutil.copytree(folder / "run", folder / f"{n}", ignore=bulk) for n in range(_RUNS)]
        yield timed(f"compare_{_RUNS}", " ".join(["compare", *(run.name for run in runs)]))
        yield from _at_a_robot(timed)


def _at_a_robot(timed: _Time) -> Figures:
    """In a dry run, an episode lasts for all of its steps."""
    namespace = f"{SIM_NAMESPACE}_{os.getpid()}"
    specs = nodes(Options(namespace=namespace, episodes=0, dry_run=True))
    with running(quiet(specs, never_blind=True)):
        time.sleep(_STARTUP)
        for figure, command in {
            "doctor": "doctor",
            "align": "align --out sheet.png",
            "trial_60": "trial",
            "trial_100000": "trial --viewpoints 100 --positions 1000 --out large.json",
        }.items():
            yield timed(figure, f"{command} --namespace {namespace}")
        timed("", f"trial --namespace {namespace}", typed="\n\n\n\n")
    yield timed("replay_150_steps", "replay")


def _timed(folder: Path, figure: str, command: str, typed: str = "") -> tuple[str, float]:
    words = [str(Path(sys.executable).with_name("mvmwm")), *command.split()]
    began = time.perf_counter()
    result = subprocess.run(words, cwd=folder, input=typed, capture_output=True, text=True)
    if result.returncode:
        raise MvmwmError(f"`mvmwm {command}` failed:\n{(result.stdout + result.stderr)[-2000:]}")
    return f"{figure}_s", time.perf_counter() - began
