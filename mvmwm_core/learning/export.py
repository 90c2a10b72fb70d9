"""The encoder, RSSM, actor and surprise as ONNX, and the check that they do what PyTorch does."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx_ir
import torch
from numpy.typing import NDArray
from onnx import ModelProto
from onnx.utils import Extractor
from onnx_ir.passes.common import NameFixPass
from torch import Tensor, nn

from mvmwm_core.errors import BundleError
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.rssm import State
from mvmwm_core.policy.manifest import NETWORKS, Manifest, networks_of
from mvmwm_core.policy.policy import Policy

TOLERANCE = 1e-3
_OPSET = 20
_IN, _OUT = "in.", "out."
"""These go before the names in the whole, as one network's output is another's input."""


class _Network(NamedTuple):
    function: Callable[..., Any]
    """It takes the agent and the inputs."""
    inputs: list[str]
    outputs: list[str]


class _SideBySide(nn.Module):
    """The networks become one module, as the exporter spends seconds on each that it is given."""

    def __init__(self, agent: Agent, networks: list[_Network], inputs: list[str]) -> None:
        super().__init__()
        self.agent, self._networks, self._inputs = agent, networks, inputs

    def forward(self, *values: Tensor) -> list[Any]:
        given = dict(zip(self._inputs, values, strict=True))
        return [n.function(self.agent, *(given[name] for name in n.inputs)) for n in self._networks]


def _surprise(agent: Agent, stoch: Tensor, deter: Tensor, tokens: Tensor) -> Tensor:
    return agent.world_model.surprise(State(stoch, deter), tokens)


def _step(agent: Agent, stoch: Tensor, deter: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    action, embedding, is_first = inputs
    state, _ = agent.step(State(stoch, deter), action, embedding, is_first, False)
    return tuple(state)


def _act(agent: Agent, stoch: Tensor, deter: Tensor) -> Tensor:
    return agent.actor(State(stoch, deter).features).loc


def export_networks(agent: Agent, names: Sequence[str] = NETWORKS) -> dict[str, bytes]:
    """Return ONNX files by name, for one robot. The recurrent state goes in and comes out."""
    spaces, size = agent.spaces, agent.spaces.image_size
    observed = {"pictures": torch.zeros(1, spaces.control_views, size, size, 3, dtype=torch.uint8)}
    if spaces.proprioception_size:
        observed["proprioception"] = torch.zeros(1, spaces.proprioception_size)
    embedding, tokens = (part.detach() for part in agent.encode(*observed.values()))
    examples = observed | agent.world_model.rssm.initial(1)._asdict()
    examples |= {"action": torch.zeros(1, spaces.action_size), "embedding": embedding}
    examples |= {"is_first": torch.ones(1, dtype=torch.bool), "tokens": tokens}
    state = list(State._fields)
    every = (
        _Network(Agent.encode, list(observed), ["embedding", "tokens"]),
        _Network(_step, [*state, "action", "embedding", "is_first"], ["next_stoch", "next_deter"]),
        _Network(_act, state, ["action"]),
        _Network(_surprise, [*state, "tokens"], ["unexplained"]),
    )
    networks = [every[NETWORKS.index(name)] for name in names]
    whole = Extractor(_to_onnx(agent, networks, examples))
    return {name: _cut_out(whole, network) for name, network in zip(names, networks, strict=True)}


@torch.no_grad()
def check_parity(
    agent: Agent, policy: Policy, episodes: Iterable[Mapping[str, NDArray[Any]]]
) -> float:
    """Return the largest difference between `policy` and `agent`, over episodes that have
    `pictures` and any `proprioception`.

    The policy carries its own state, and PyTorch makes each step from that: in a lost episode the
    recurrence can be chaotic, and two copies then part on rounding alone.
    """
    rssm, manifest, errors = agent.world_model.rssm, policy.manifest, []
    for episode in episodes:
        policy.reset()
        state, action = rssm.initial(1), torch.zeros(1, agent.spaces.action_size)
        for index in range(len(episode["pictures"])):
            observed = {key: column[index] for key, column in episode.items()}
            policy.act(**observed)
            assert policy.state is not None
            stoch, deter, sent = (torch.from_numpy(part) for part in policy.state)
            inputs = (observed[key] for key in ("pictures", "proprioception") if key in observed)
            embedding, tokens = agent.encode(*(torch.tensor(value[None]) for value in inputs))
            first = torch.tensor([index == 0])
            state, statistics = agent.step(state, action, embedding, first, False)
            state = state._replace(stoch=stoch)
            errors += [
                rssm.latent.off_mode(statistics, stoch).max(),
                (state.deter - deter).abs().max(),
                agent.actor.off_mode(state.features, sent).max(),
            ]
            if isinstance(manifest, Manifest) and networks_of(manifest) == NETWORKS:
                unexplained = policy.surprise() * manifest.surprise_limit
                errors.append((_surprise(agent, *state, tokens)[0] / unexplained - 1).abs())
            state, action = State(stoch, deter), sent
    policy.reset()
    worst = float(np.max(errors))
    if not worst <= TOLERANCE:
        raise BundleError(f"ONNX differs from PyTorch by {worst:.2g}, more than {TOLERANCE}")
    return worst


def _to_onnx(agent: Agent, networks: list[_Network], examples: dict[str, Tensor]) -> ModelProto:
    # The exporter warns about its own internals, and about packages that we don't use.
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _SideBySide(agent, networks, list(examples)).eval(),
            tuple(examples.values()),
            input_names=[_IN + name for name in examples],
            output_names=[_OUT + name for network in networks for name in network.outputs],
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes its stack traces, with the paths of the exporting machine.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]
    return model


def _cut_out(whole: Extractor, network: _Network) -> bytes:
    inputs, outputs = [_IN + n for n in network.inputs], [_OUT + n for n in network.outputs]
    model = onnx_ir.from_proto(whole.extract_model(inputs, outputs))
    ends = *model.graph.inputs, *model.graph.outputs
    for value, name in zip(ends, network.inputs + network.outputs, strict=True):
        value.name = name
    # Other values are named after their operations, and CLIP has one called `embedding` too.
    NameFixPass()(model)
    return bytes(onnx_ir.to_proto(model).SerializeToString())
