"""Each update and its batch, at small and paper size, and the machine's limit."""

from collections.abc import Callable
from functools import partial
from typing import get_args

import numpy as np
import torch

from mvmwm_core.bench import Figures, median_ms, timings
from mvmwm_core.config import EndToEnd, Precision
from mvmwm_core.learning.compiled import WARM_UP_CALLS
from mvmwm_core.learning.hardware import has_bfloat16, keep_freed_memory
from mvmwm_core.learning.learner import Learner
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.linear import linear
from mvmwm_core.settings import Tree, overlay
from sim_training.benchmarks.runs import EIGHTH, stored_batches
from sim_training.loop.team import choose_device
from sim_training.settings.config import Preset, TrainConfig
from sim_training.settings.presets import SAVINGS, preset_config
from sim_training.storage.run import spaces_of

_EIGHTH_GFLOP = 8300 / 8
"""What the authors' code computes for an eighth of the batch, counting only matrix products."""
_MATRIX = 2048
_GAME = "dmc/cartpole-balance"
_CPU = torch.device("cpu")


def measure() -> Figures:
    """On the CPU. The paper's networks get an eighth of the paper's batch."""
    keep_freed_memory()
    array = np.random.default_rng(0).random((_MATRIX, _MATRIX), np.float32)
    tensor = torch.from_numpy(array)
    products = (lambda: array @ array), (lambda: tensor @ tensor), (lambda: linear(tensor, tensor))
    best = min(seconds for product in products for seconds in timings(product, 1))
    yield "matmul_gflops", 2 * _MATRIX**3 / best / 1e9

    yield from _updates("small", _config("cpu"), "auto", _CPU)
    for name, milliseconds in _updates("paper", _config("paper", EIGHTH), "float32", _CPU):
        yield name, milliseconds
    yield "paper_update_gflops", 1000 * _EIGHTH_GFLOP / milliseconds
    yield from _updates("paper_savings", _config("paper", EIGHTH, SAVINGS), "float32", _CPU)
    if has_bfloat16(_CPU):
        yield from _updates("paper_bfloat16", _config("paper", EIGHTH), "bfloat16", _CPU)


def measure_gpu() -> Figures:
    """The paper's whole batch, by the compiled path."""
    yield from _updates("gpu_paper", _config("paper"), "auto", choose_device("cuda"))


def measure_games() -> Figures:
    """The four recipes for games, at the `cpu` preset's size."""
    keep_freed_memory()
    for method in get_args(EndToEnd):
        config = preset_config("cpu", "single_view", "dmc", _GAME, method)
        yield from _updates(method, config, "auto", _CPU)


def _config(preset: Preset, *changes: Tree) -> TrainConfig:
    config = preset_config(preset)
    for change in changes:
        config = overlay(config, change, "bench")
    return config


def _updates(name: str, config: TrainConfig, precision: Precision, device: torch.device) -> Figures:
    """The parts of an update, and last their sum. `sequences` includes their frozen features."""
    on_gpu, reuse = device.type == "cuda", config.batch.reuse
    agent = Agent(config, spaces_of(config)).to(device)
    learner = Learner(agent, 10**6, 10**6, precision, compiled=on_gpu)

    def finish(work: Callable[[], object]) -> None:
        work()
        if on_gpu:
            torch.cuda.synchronize()

    with stored_batches(config, learner) as batches:
        work: dict[str, Callable[[], object]] = {}
        if config.schedule.autoencoder_updates:
            update = partial(learner.update_representation, batches.clips())
            work = {"clips": batches.clips, "autoencoder": update}
        _, states = learner.update_dynamics(batch := batches.sequences(False))
        work |= {
            "sequences": lambda: [batches.sequences(False) for _ in range(reuse)],
            "world_model": lambda: learner.update_dynamics(batch),
            "behaviour": lambda: learner.update_behaviour(states, batch),
        }
        for call in list(work.values()) * (WARM_UP_CALLS * on_gpu):
            call()
        parts = {part: median_ms(partial(finish, call), 0.5) for part, call in work.items()}
    parts["sequences"] /= reuse
    for part, milliseconds in (parts | {"update": sum(parts.values())}).items():
        yield f"{name}_{part}_ms", milliseconds
