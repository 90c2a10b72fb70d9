"""All networks of a method, and the path from images to an action."""

import copy
import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from mvmwm_core.config import AgentConfig, Spaces
from mvmwm_core.errors import RunError
from mvmwm_core.models.encoder import Encoder
from mvmwm_core.models.heads import ScalarHead, make_actor
from mvmwm_core.models.rssm import State
from mvmwm_core.models.world_model import WorldModel


def stored_name(name: str) -> str:
    """Checkpoints and bundles keep all of the encoder's weights under `autoencoder`."""
    return re.sub(r"^encoder\.(backbone|heads)\.", "autoencoder.", name)


class Agent(nn.Module):
    reward_scale: Tensor
    """This is the running mean size of imagined rewards."""

    def __init__(self, config: AgentConfig, spaces: Spaces) -> None:
        super().__init__()
        self.config, self.spaces = config, spaces
        size = config.world_model.feature_size
        self.encoder = Encoder(config, spaces)
        self.world_model = WorldModel(config.world_model, spaces, self.encoder.layout)
        self.actor = make_actor(size, spaces, config.behaviour)
        self.critic = ScalarHead(size, config.behaviour.mlp)
        self.target_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.register_buffer("reward_scale", torch.ones(()))

    def encode(self, images: Tensor, proprioception: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Turn control views (B, V, S, S, 3) into the RSSM's input, and the surprise's."""
        tokens = self.encoder(images)
        embedding = self.world_model.embed(tokens, proprioception)
        return embedding, tokens if self.world_model.reconstructs else embedding.clone()

    def step(
        self, state: State, action: Tensor, embedding: Tensor, is_first: Tensor, sample: bool
    ) -> tuple[State, Tensor]:
        """Call `Rssm.step`. An imitator has no memory: to it, every frame is a first."""
        forget = is_first | (self.config.learner == "bc")
        return self.world_model.rssm.step(state, action, embedding, forget, sample)

    @torch.no_grad()
    def act(
        self,
        state: State,
        action: Tensor,
        images: Tensor,
        is_first: Tensor,
        explore: bool,
        proprioception: Tensor | None = None,
    ) -> tuple[State, Tensor]:
        """Exploring samples the latent and the action; otherwise both are their modes."""
        embedding, _ = self.encode(images, proprioception)
        state, _ = self.step(state, action, embedding, is_first, explore)
        policy, noise = self.actor(state.features), self.config.behaviour.action_noise
        if not explore:
            return state, policy.loc
        return state, self.actor.perturb(policy.sample(), noise) if noise else policy.sample()

    def update_target_critic(self, is_due: Tensor) -> None:
        """Copy the critic into its target if that `is_due`, without waiting for the device."""
        for old, new in zip(self.target_critic.parameters(), self.critic.parameters(), strict=True):
            old.copy_(new.detach().where(is_due, old))

    def weights(self) -> dict[str, Tensor]:
        """Return the `state_dict`, under the names that checkpoints and bundles use."""
        return {stored_name(name): value for name, value in self.state_dict().items()}

    def require_fitting(self, weights: Mapping[str, Any], source: object) -> None:
        theirs, ours = (
            {k: tuple(v.shape) for k, v in w.items()} for w in (weights, self.weights())
        )
        if unlike := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
            raise RunError(
                f"the networks of {source} have other sizes: {unlike[0]} is "
                f"{theirs.get(unlike[0])} there and {ours.get(unlike[0])} here"
            )

    def load_weights(self, weights: Mapping[str, Any], source: object) -> None:
        """Take what `weights` gave, as tensors or arrays. An error names their `source`."""
        self.require_fitting(weights, source)
        for name, value in self.weights().items():
            value.copy_(torch.as_tensor(weights[name]))
