"""Each update and its batch, at small and paper size, and the machine's limit."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from mvmwm_core.bench import Figures, median_ms, timings
from mvmwm_core.config import Precision
from mvmwm_core.learning.compiled import WARM_UP_CALLS
from mvmwm_core.learning.hardware import has_bfloat16, keep_freed_memory
from mvmwm_core.learning.learner import FOR_ACTOR_CRITIC, Learner
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.onednn import linear
from mvmwm_core.settings import Tree, overlay
from sim_training.benchmarks.runs import EIGHTH, stored_batches
from sim_training.distributed import choose_device
from sim_training.envs.parallel import spaces_of
from sim_training.settings.config import Preset, TrainConfig
from sim_training.settings.resolve import preset_config

_EIGHTH_GFLOP = 8300 / 8
"""The authors' code computes this much for an eighth of the batch, in matrix products alone."""
_SAVINGS: Tree = {
    "autoencoder": {"decoded": 0.25},
    "world_model": {"decoded": 0.25},
    "behaviour": {"starts": 0.25},
    "batch": {"reuse": 4, "cached": 32},
}
"""These make an update cheaper, and change only its variance or how fresh its features are."""
_MATRIX = 2048
_GAME = "dmc/cartpole-balance"
_CPU = torch.device("cpu")


def measure() -> Figures:
    """Time the updates on the CPU. The paper's networks get an eighth of the paper's batch."""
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
    yield from _updates("paper_savings", _config("paper", EIGHTH, _SAVINGS), "float32", _CPU)
    if has_bfloat16(_CPU):
        yield from _updates("paper_bfloat16", _config("paper", EIGHTH), "bfloat16", _CPU)


def measure_gpu() -> Figures:
    """Time the paper's whole batch, by the compiled path."""
    yield from _updates("gpu_paper", _config("paper"), "auto", choose_device("cuda"))


def measure_games() -> Figures:
    """Time the four methods for games, at the `cpu` preset's size."""
    keep_freed_memory()
    for method in ("dreamer", "vcd", "vcd_triplet", "reward_only"):
        config = preset_config("cpu", "single_view", "dmc", _GAME, method)
        yield from _updates(method, config, "auto", _CPU)


def _config(preset: Preset, *changes: Tree) -> TrainConfig:
    config = preset_config(preset)
    for change in changes:
        config = overlay(config, change, "bench")
    return config


def _updates(name: str, config: TrainConfig, precision: Precision, device: torch.device) -> Figures:
    """Time the parts of an update, and then their sum. `sequences` includes encoding them."""
    on_gpu, reuse = device.type == "cuda", config.batch.reuse
    agent = Agent(config, spaces_of(config.env_spec())).to(device)
    learner = Learner(agent, 10**6, 10**6, precision, fast=on_gpu)

    def finish(work: Callable[[], object]) -> None:
        work()
        if on_gpu:
            torch.cuda.synchronize()

    with stored_batches(config, learner) as batches:
        work: dict[str, Callable[[], object]] = {}
        if config.encoder_learns:
            update = partial(learner.update_encoder, batches.clips())
            work = {"clips": batches.clips, "autoencoder": update}
        _, states = learner.update_world_model(batch := batches.sequences(False))
        columns = {name: batch[name] for name in FOR_ACTOR_CRITIC}
        work |= {
            "sequences": lambda: [batches.sequences(False) for _ in range(reuse)],
            "world_model": lambda: learner.update_world_model(batch),
            "behaviour": lambda: learner.update_actor_critic(states, columns),
        }
        for call in list(work.values()) * (WARM_UP_CALLS * on_gpu):
            call()
        parts = {part: median_ms(partial(finish, call), 0.5) for part, call in work.items()}
    parts["sequences"] /= reuse
    for part, milliseconds in (parts | {"update": sum(parts.values())}).items():
        yield f"{name}_{part}_ms", milliseconds
