"""The world model: an encoder of each step's tokens, the RSSM, and what its state predicts."""

from typing import Any

import torch
from torch import Tensor, nn

from mvmwm_core.config import (
    MlpConfig,
    PixelModelConfig,
    Spaces,
    WorldModelConfig,
)
from mvmwm_core.models.backbone import Layout
from mvmwm_core.models.convolutional import ConvDecoder, ConvEncoder
from mvmwm_core.models.heads import ScalarHead, TruncatedActor
from mvmwm_core.models.layers import mlp
from mvmwm_core.models.rssm import Rssm, State
from mvmwm_core.models.tokens import TokenDecoder, TokenEncoder


class WorldModel(nn.Module):
    def __init__(self, config: WorldModelConfig, spaces: Spaces, layout: Layout) -> None:
        super().__init__()
        size, on_pixels = config.feature_size, isinstance(config, PixelModelConfig)
        sizes: Any = (config, spaces) if on_pixels else (config, layout, spaces.control_views)
        self.encoder = (ConvEncoder if on_pixels else TokenEncoder)(*sizes)
        self.rssm = Rssm(config, spaces.action_size, self.encoder.size)
        self.reconstructs = config.objective == "reconstruction"
        if self.reconstructs:
            self.decoder = (ConvDecoder if on_pixels else TokenDecoder)(*sizes)
        elif config.objective != "none":
            self.contrast_head = mlp(size, self.encoder.size, config.mlp)
        self.reward_head = ScalarHead(size, config.mlp)
        self.discount_head = ScalarHead(size, config.mlp)
        if config.bc_weight:
            self.bc_head = TruncatedActor(size, spaces.action_size, config.mlp)
        if config.state_weight:
            self.state_head = mlp(size, spaces.state_size, config.mlp)
        if inputs := spaces.proprioception_size:
            self.proprioception = mlp(inputs, self.encoder.size, MlpConfig(config.mlp.width, 1))

    def embed(self, tokens: Tensor, proprioception: Tensor | None = None) -> Tensor:
        """Turn tokens (B, N, D), and any proprioception, into the RSSM's input."""
        embedding = self.encoder(tokens.float())
        if proprioception is None:
            return embedding
        return embedding + self.proprioception(proprioception)

    def surprise(self, state: State, seen: Tensor) -> Tensor:
        """Return the fraction (B,) of the tokens `seen` (B, N, D) that posteriors don't explain.

        With no decoder, `seen` is their embedding, and this is the KL from the prior.
        """
        if not self.reconstructs:
            rssm = self.rssm
            return rssm.latent.kl(rssm.posterior(state.deter, seen), rssm.prior(state.deter))
        numbers = torch.arange(seen.shape[1], device=seen.device).expand(len(seen), -1)
        error = self.decoder(state.features, numbers) - seen
        return error.square().sum((1, 2)) / seen.square().sum((1, 2))
