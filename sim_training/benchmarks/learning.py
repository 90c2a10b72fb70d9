"""The updates, replay and export at small and paper size, and the machine's limit."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from mvmwm_core.bench import Figures, median_ms, timings
from mvmwm_core.benchmarks import step_ms
from mvmwm_core.learning.export import export_networks
from mvmwm_core.learning.learner import Learner, Precision
from mvmwm_core.learning.precision import has_bfloat16
from mvmwm_core.models.agent import Agent
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.policy import Policy
from mvmwm_core.settings import overlay
from sim_training.batches import Batches
from sim_training.config import TrainConfig
from sim_training.presets import preset_config
from sim_training.replay import Replay
from sim_training.run import Run

_EIGHTH = {"autoencoder": {"batch": 32}, "batch": {"sequences": 4, "expert_sequences": 2}}
_EIGHTH_GFLOP = 8300 / 8
"""What the authors' code computes for that batch, counting only matrix products."""
_MATRIX = 2048


def measure() -> Figures:
    """All on the CPU. The paper's networks get an eighth of the paper's batch."""
    array = np.random.default_rng(0).random((_MATRIX, _MATRIX), np.float32)
    tensor = torch.from_numpy(array)
    best = min(timings(lambda: array @ array, 1) + timings(lambda: tensor @ tensor, 1))
    yield "matmul_gflops", 2 * _MATRIX**3 / best / 1e9

    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "sim_training.train", "--preset", "debug", "--out", folder]
        began = time.perf_counter()
        subprocess.run([*command, "--device", "cpu"], check=True, capture_output=True)
        yield "debug_training_s", time.perf_counter() - began

        run, paper = Run.open(Path(folder)), overlay(preset_config("paper"), _EIGHTH, "bench")
        yield from _updates("small", run, preset_config("cpu"), "auto")
        figures = dict(_updates("paper", run, paper, "float32"))
        yield from figures.items()
        yield "paper_update_gflops", 1000 * _EIGHTH_GFLOP / figures["paper_update_ms"]
        if has_bfloat16(torch.device("cpu")):
            yield from _updates("paper_bfloat16", run, paper, "bfloat16")

        for name, config in (("small", preset_config("cpu")), ("paper", paper)):
            began = time.perf_counter()
            networks = export_networks(Agent(config, run.record.spaces))
            yield f"{name}_export_s", time.perf_counter() - began
        bundle = Bundle(Bundle.load(run.folder / "policy").manifest, networks)
        yield "paper_policy_ms", step_ms(Policy(bundle, provider="cpu"))


def _updates(name: str, run: Run, config: TrainConfig, precision: Precision) -> Figures:
    """Drawing sequences includes their frozen features: encoded afresh, or from the cache."""
    learner = Learner(Agent(config, run.record.spaces), 10**6, 10**6, precision)
    batches = Batches(config, Replay(run.subfolder("episodes")), learner, np.random.default_rng(0))
    clips, batch = batches.clips(), batches.sequences(pretraining=False)
    _, states = learner.update_dynamics(batch)
    parts = {
        "clips": median_ms(batches.clips),
        "autoencoder": median_ms(lambda: learner.update_representation(clips)),
        "sequences": median_ms(lambda: batches.sequences(pretraining=False)),
        "world_model": median_ms(lambda: learner.update_dynamics(batch)),
        "behaviour": median_ms(lambda: learner.update_behaviour(states, batch)),
    }
    for part, milliseconds in (parts | {"update": sum(parts.values())}).items():
        yield f"{name}_{part}_ms", milliseconds
