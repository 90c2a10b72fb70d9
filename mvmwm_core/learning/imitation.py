"""Cloning alone, from single frames: no reward, no dynamics and no imagination."""

import torch
from torch import Tensor, nn

from mvmwm_core.models.agent import Agent
from mvmwm_core.models.batch import Batch, masked_mean

_TRAINED = (
    "world_model.encoder.",
    "world_model.proprioception.",
    "world_model.rssm.posterior_head.",
    "actor.",
)


def imitation_parameters(agent: Agent) -> dict[str, nn.Parameter]:
    return {name: p for name, p in agent.named_parameters() if name.startswith(_TRAINED)}


def imitation_loss(agent: Agent, batch: Batch) -> Tensor:
    """L = -log p(expert), at the mode of each frame's posterior, from the zero state."""
    rows = {key: value.flatten(0, 1) for key, value in batch.items()}
    embedding = agent.world_model.embed(rows["tokens"], rows.get("proprioception"))
    start = agent.world_model.rssm.initial(len(embedding))
    state, _ = agent.step(
        start, torch.zeros_like(rows["action"]), embedding, rows["is_first"], False
    )
    logit_weight = agent.config.behaviour.bc_logit_weight
    losses = agent.actor.cloning_loss(state.features, rows["expert"], logit_weight)
    return masked_mean(losses, rows["has_expert"])
