"""All networks of MV-MWM, and the path from pictures to an action."""

import copy

import torch
from torch import Tensor, nn

from mvmwm_core.config import AgentConfig, Spaces
from mvmwm_core.models.autoencoder import Autoencoder
from mvmwm_core.models.heads import Actor, ScalarHead
from mvmwm_core.models.rssm import State
from mvmwm_core.models.world_model import WorldModel


class Agent(nn.Module):
    reward_scale: Tensor
    """The running mean size of imagined rewards."""

    def __init__(self, config: AgentConfig, spaces: Spaces) -> None:
        super().__init__()
        self.config, self.spaces = config, spaces
        patch = config.autoencoder.patch_size
        grid = None if config.autoencoder.summary else spaces.image_size // patch
        size = config.world_model.feature_size
        self.autoencoder = Autoencoder(config.autoencoder, spaces)
        self.world_model = WorldModel(config.world_model, spaces, self.autoencoder.channels, grid)
        self.actor = Actor(size, spaces.action_size, config.behaviour.mlp)
        self.critic = ScalarHead(size, config.behaviour.mlp)
        self.target_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.register_buffer("reward_scale", torch.ones(()))

    def encode(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The control views (B, V, S, S, 3), uint8, to the RSSM's input and its tokens."""
        tokens = self.autoencoder(pictures)
        return self.world_model.encoder(tokens), tokens

    @torch.no_grad()
    def act(
        self, state: State, action: Tensor, pictures: Tensor, is_first: Tensor, explore: bool
    ) -> tuple[State, Tensor]:
        """Exploring samples the latent and the action; otherwise both are their modes."""
        embedding, _ = self.encode(pictures)
        state, _ = self.world_model.rssm.step(state, action, embedding, is_first, explore)
        policy = self.actor(state.features)
        return state, policy.sample() if explore else policy.loc
