"""Whole training and export, through the command itself, and the paper-size policy that results."""

import tempfile
from pathlib import Path

from mvmwm_core.bench import Figures
from mvmwm_core.benchmarks import step_ms
from mvmwm_core.policy.policy import Policy
from mvmwm_core.settings import Tree
from sim_training.benchmarks.runs import EIGHTH, train
from sim_training.exporting.bundling import export_run
from sim_training.storage.run import Run

PAPER: Tree = {"preset": "paper", "sim": "mujoco"}
_BRIEF: Tree = {"demos": {"episodes": 8}, "evaluation": {"episodes": 1, "final_episodes": 1}}


def measure() -> Figures:
    """Time whole runs on the CPU, in its default precision."""
    with tempfile.TemporaryDirectory() as folder:
        small, paper = Path(folder, "small"), Path(folder, "paper")
        yield from _run("small", small, 1, 640, {"preset": "cpu", "device": "cpu"})
        yield from _run("paper", paper, 1, 48, PAPER | {"device": "cpu"} | EIGHTH)
        export_run(Run.open(paper), paper / "policy", lambda _: None, "int8")
        yield "paper_policy_ms", step_ms(Policy.load(paper / "policy", provider="cpu"))


def measure_gpu() -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        yield from _run("gpu_paper", Path(folder), 8, 4800, PAPER | {"device": "cuda"})


def _run(name: str, folder: Path, warm_up: int, steps: int, changes: Tree) -> Figures:
    """The rate is that of the policy's steps, with all the updates that fall due. The start
    is all before them: the simulators, a few demos, the first updates and any compiling."""
    schedule = {"autoencoder_updates": warm_up, "control_updates": warm_up, "steps": steps}
    run = train(folder, _BRIEF, changes, {"schedule": schedule})
    began, learned = run.when("evaluation")[0], run.when("world_model")[-1]
    yield f"{name}_start_s", began
    yield f"{name}_training_steps_per_s", steps / (learned - began)
    yield f"{name}_export_s", run.when("export")[0] - learned
