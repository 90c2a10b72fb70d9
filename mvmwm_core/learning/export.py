"""The encoder, RSSM, actor and surprise as ONNX, and the check that they do what PyTorch does."""

import logging
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from mvmwm_core.errors import BundleError
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.rssm import State
from mvmwm_core.policy.bundle import NETWORKS
from mvmwm_core.policy.frames import Frame
from mvmwm_core.policy.policy import Policy

TOLERANCE = 1e-3
_OPSET = 20


class _Graph(nn.Module):
    """A function of the agent, as the module that the exporter wants."""

    def __init__(self, agent: Agent, function: Callable[..., Any]) -> None:
        super().__init__()
        self.agent, self.function = agent, function

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(self.agent, *inputs)


def _surprise(agent: Agent, stoch: Tensor, deter: Tensor, tokens: Tensor) -> Tensor:
    return agent.world_model.surprise(State(stoch, deter).features, tokens)


def _step(agent: Agent, stoch: Tensor, deter: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
    action, embedding, is_first = inputs
    state, _ = agent.world_model.rssm.step(State(stoch, deter), action, embedding, is_first, False)
    return tuple(state)


def _act(agent: Agent, stoch: Tensor, deter: Tensor) -> Tensor:
    return agent.actor(State(stoch, deter).features).loc


def export_networks(agent: Agent) -> dict[str, bytes]:
    """ONNX files by name, for one robot at a time; the recurrent state goes in and comes out."""
    spaces, size = agent.spaces, agent.spaces.image_size
    pictures = torch.zeros(1, spaces.control_views, size, size, 3, dtype=torch.uint8)
    state = agent.world_model.rssm.initial(1)._asdict()
    observed = {
        "action": torch.zeros(1, spaces.action_size),
        "embedding": torch.zeros(1, agent.config.world_model.width),
        "is_first": torch.ones(1, dtype=torch.bool),
    }
    tokens = {"tokens": agent.autoencoder(pictures).detach()}
    files = (
        _to_onnx(_Graph(agent, Agent.encode), {"pictures": pictures}, ["embedding", "tokens"]),
        _to_onnx(_Graph(agent, _step), state | observed, ["next_stoch", "next_deter"]),
        _to_onnx(_Graph(agent, _act), state, ["action"]),
        _to_onnx(_Graph(agent, _surprise), state | tokens, ["unexplained"]),
    )
    return dict(zip(NETWORKS, files, strict=True))


@torch.no_grad()
def check_parity(agent: Agent, policy: Policy, episodes: Iterable[Frame]) -> float:
    """The largest difference between `policy` and `agent` over episodes (T, V, S, S, 3).

    The policy carries its own state, and PyTorch makes each step from that: in a lost episode the
    recurrence can be chaotic, and two copies then part on rounding alone. The latent's classes are
    scored by how far their logits fall short of PyTorch's best, as either of a tie is right.
    """
    rssm, spec = agent.world_model.rssm, policy.manifest.action
    errors = []
    for episode in episodes:
        policy.reset()
        state, action = rssm.initial(1), torch.zeros(1, spec.size)
        for index, pictures in enumerate(episode):
            policy.step(dict(zip(policy.manifest.cameras, pictures, strict=True)))
            assert policy.state is not None
            stoch, deter, sent = (torch.from_numpy(part) for part in policy.state)
            embedding, tokens = agent.encode(torch.from_numpy(pictures[None]))
            state, logits = rssm.step(state, action, embedding, torch.tensor([index == 0]), False)
            state = state._replace(stoch=stoch)
            action = _act(agent, *state)
            unexplained = policy.surprise() * policy.manifest.surprise_limit
            errors += [
                (logits.amax(-1) - (logits * stoch.view_as(logits)).sum(-1)).max(),
                (state.deter - deter).abs().max(),
                (action - sent).abs().max(),
                (_surprise(agent, *state, tokens)[0] / unexplained - 1).abs(),
            ]
            state, action = State(stoch, deter), sent
    policy.reset()
    worst = float(np.max(errors))
    if not worst <= TOLERANCE:
        raise BundleError(f"ONNX differs from PyTorch by {worst:.2g}, more than {TOLERANCE}")
    return worst


def _to_onnx(graph: _Graph, inputs: dict[str, Tensor], outputs: list[str]) -> bytes:
    # The exporter warns about its own internals, and about packages that we don't use.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes its stack traces, with the paths of the exporting machine.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        del part.metadata_props[:]
    return bytes(model.SerializeToString())
