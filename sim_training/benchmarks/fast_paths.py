"""Each fast path against the plain one, from the same weights, batches and random numbers."""

import copy
import gc
import time
from typing import NamedTuple

import torch
from torch import Tensor

from mvmwm_core.bench import Figures, median_ms
from mvmwm_core.config import Precision
from mvmwm_core.errors import RunError
from mvmwm_core.learning.compiled import WARM_UP_CALLS
from mvmwm_core.learning.learner import Learner
from mvmwm_core.learning.optimiser import Optimiser
from mvmwm_core.models.agent import Agent
from sim_training.benchmarks.runs import stored_batches
from sim_training.envs.parallel import spaces_of
from sim_training.settings.config import TrainConfig

_UPDATES = WARM_UP_CALLS + 2
"""The last is a graph's second replay."""
_MAX_ERROR = {"features": 0.05, "loss": 0.1, "encoder_gradient": 0.15, "control_gradient": 0.5}
"""Rounding changes some of the latents that control samples, so its gradients differ the most: in
bfloat16 on a CPU, with an eighth of the paper's batch, by 0.29."""


class _Path(NamedTuple):
    precision: Precision
    graphs: bool = False
    compiled: bool = False


_PATHS = {
    "plain": _Path("float32"),
    "bfloat16": _Path("auto"),
    "graphs": _Path("auto", graphs=True),
    "compiled": _Path("auto", graphs=True, compiled=True),
}
"""Each adds to the one before."""

_Results = dict[str, list[Tensor]]


def compare(config: TrainConfig, device: torch.device) -> Figures:
    """An update's time includes drawing its batches. Errors are relative to the plain path's."""
    torch.manual_seed(0)
    agent = Agent(config, spaces_of(config.env_spec()))
    on_cpu, on_device = (_features(config, agent, where) for where in (torch.device("cpu"), device))
    yield from _errors("device", on_device, on_cpu)
    plain: _Results = {}
    for name, path in _PATHS.items():
        free_memory()
        results, figures = _train(config, copy.deepcopy(agent).to(device), path)
        yield from ((f"{name}_{key}", value) for key, value in figures.items())
        if plain:
            yield from _errors(name, results, plain)
        plain = plain or results


def free_memory() -> None:
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


@torch.no_grad()
def _features(config: TrainConfig, agent: Agent, device: torch.device) -> _Results:
    """Encode images as they reach the device, which on a GPU is through pinned memory."""
    agent = copy.deepcopy(agent).to(device)
    with stored_batches(config, Learner(agent, 1, 1, "float32")) as batches:
        images = batches.clips()["pictures"][-8:, -1, : agent.spaces.control_views]
    return {"features": [part.cpu() for part in agent.encode(images)]}


def _train(config: TrainConfig, agent: Agent, path: _Path) -> tuple[_Results, dict[str, float]]:
    learner = Learner(agent, 10**6, 10**6, path.precision, fast=path.graphs)
    stance = torch.compiler.set_stance("default" if path.compiled else "force_eager")
    with stored_batches(config, learner) as batches, stance:

        def update() -> list[Tensor]:
            representation = learner.update_encoder(batches.clips())
            control = learner.update_control(batches.sequences(False))
            return [representation["pixel"], control["feature"], control["actor_bc"]]

        torch.manual_seed(0)
        began = time.perf_counter()
        losses = [loss.cpu() for _ in range(_UPDATES) for loss in update()]
        figures = {"first_updates_s": time.perf_counter() - began}
        encoder, *control = map(_mean_gradient, learner.optimisers.values())
        figures["update_ms"] = median_ms(update)
    if learner.device.type == "cuda":
        figures["memory_gb"] = torch.cuda.max_memory_reserved() / 1e9
    return {"loss": losses, "encoder_gradient": [encoder], "control_gradient": control}, figures


def _mean_gradient(optimiser: Optimiser) -> Tensor:
    """Return Adam's running mean, of all parameters."""
    state = optimiser.state_dict()
    return torch.cat([state[key].flatten() for key in state if key.endswith("/exp_avg")]).cpu()


def _errors(name: str, ours: _Results, plain: _Results) -> Figures:
    for kind in plain:
        pairs = zip(ours[kind], plain[kind], strict=True)
        error = torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).max().item()
        yield f"{name}_{kind}_error", error
        if not error <= _MAX_ERROR[kind]:
            raise RunError(
                f"the {name} path differs from the plain one by {error:.2g} in its {kind}, more "
                f"than {_MAX_ERROR[kind]}; train with --compile off --precision float32"
            )
