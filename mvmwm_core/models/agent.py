"""All networks of a method, and the path from pictures to an action."""

import copy
from typing import assert_never

import torch
from torch import Tensor, nn

from mvmwm_core.config import AgentConfig, Spaces
from mvmwm_core.models.autoencoder import Autoencoder
from mvmwm_core.models.features import Features, RawPixels
from mvmwm_core.models.heads import ScalarHead, make_actor
from mvmwm_core.models.rssm import State
from mvmwm_core.models.time_contrastive import TimeContrastive
from mvmwm_core.models.world_model import WorldModel


def make_features(config: AgentConfig, spaces: Spaces) -> Features:
    match config.method:
        case "mvmwm" | "mwm":
            return Autoencoder(config.autoencoder, spaces)
        case "tcn":
            return TimeContrastive(config.autoencoder, spaces)
        case "mae" | "clip":
            from mvmwm_core.models.pretrained import Pretrained  # transformers is an extra.

            return Pretrained(config.method, config.frozen, spaces)
        case "dreamer" | "vcd" | "vcd_triplet" | "reward_only":
            return RawPixels(spaces.image_size)
    assert_never(config.method)


class Agent(nn.Module):
    reward_scale: Tensor
    """The running mean size of imagined rewards."""

    def __init__(self, config: AgentConfig, spaces: Spaces) -> None:
        super().__init__()
        self.config, self.spaces = config, spaces
        size = config.world_model.feature_size
        self.autoencoder = make_features(config, spaces)
        """Or what the method has in its place."""
        self.world_model = WorldModel(config.world_model, spaces, self.autoencoder)
        self.actor = make_actor(size, spaces, config.behaviour)
        self.critic = ScalarHead(size, config.behaviour.mlp)
        self.target_critic = copy.deepcopy(self.critic).requires_grad_(False)
        self.register_buffer("reward_scale", torch.ones(()))

    def encode(
        self, pictures: Tensor, proprioception: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The control views (B, V, S, S, 3), uint8, to the RSSM's input, and to what
        `WorldModel.surprise` takes."""
        tokens = self.autoencoder(pictures)
        embedding = self.world_model.embed(tokens, proprioception)
        return embedding, tokens if self.world_model.reconstructs else embedding.clone()

    def step(
        self, state: State, action: Tensor, embedding: Tensor, is_first: Tensor, sample: bool
    ) -> tuple[State, Tensor]:
        """`Rssm.step`. An imitator has no memory: to it, every frame is a first."""
        forget = is_first | (self.config.learner == "bc")
        return self.world_model.rssm.step(state, action, embedding, forget, sample)

    @torch.no_grad()
    def act(
        self,
        state: State,
        action: Tensor,
        pictures: Tensor,
        is_first: Tensor,
        explore: bool,
        proprioception: Tensor | None = None,
    ) -> tuple[State, Tensor]:
        """Exploring samples the latent and the action; otherwise both are their modes."""
        embedding, _ = self.encode(pictures, proprioception)
        state, _ = self.step(state, action, embedding, is_first, explore)
        policy, noise = self.actor(state.features), self.config.behaviour.action_noise
        if not explore:
            return state, policy.loc
        return state, self.actor.perturb(policy.sample(), noise) if noise else policy.sample()
