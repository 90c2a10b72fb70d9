"""The world model: it reads and predicts the autoencoder's features, never pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvmwm_core.config import Spaces, WorldModelConfig
from mvmwm_core.models.heads import Actor, ScalarHead
from mvmwm_core.models.layers import TokenCodes, Transformer, learned, mlp, prepend
from mvmwm_core.models.linear import Linear
from mvmwm_core.models.rssm import Rssm


class _FeatureCodes(nn.Module):
    """A code for each of the autoencoder's output tokens, the class token first.

    Without a `grid`, there is only a summary of each view.
    """

    def __init__(self, grid: int | None, width: int, views: int) -> None:
        super().__init__()
        self.patches = TokenCodes(grid or 1, width, views)
        self.class_code = learned(1 if grid else 0, width)

    def forward(self) -> Tensor:
        return torch.cat([self.class_code, self.patches().flatten(0, 1)])


class TokenEncoder(nn.Module):
    def __init__(
        self, config: WorldModelConfig, channels: int, grid: int | None, views: int
    ) -> None:
        super().__init__()
        self.project = Linear(channels, config.width)
        self.codes = _FeatureCodes(grid, config.width, views)
        self.blocks = Transformer(config.width, config.depth, config.heads)

    def forward(self, tokens: Tensor) -> Tensor:
        """(B, N, D) to one embedding (B, width)."""
        return self.blocks(self.project(tokens) + self.codes()).mean(dim=1)


class TokenDecoder(nn.Module):
    def __init__(
        self, config: WorldModelConfig, channels: int, grid: int | None, views: int
    ) -> None:
        super().__init__()
        self.project = Linear(config.feature_size, config.width)
        self.state_code = learned(config.width)
        self.mask_token = learned(config.width)
        self.codes = _FeatureCodes(grid, config.width, views)
        self.blocks = Transformer(config.width, config.depth, config.heads)
        self.head = Linear(config.width, channels)

    def forward(self, features: Tensor, numbers: Tensor) -> Tensor:
        """Model states (B, feature_size) to the tokens with these `numbers` (B, M): (B, M, D)."""
        masks = F.embedding(numbers, self.mask_token + self.codes())
        leading = self.project(features)[:, None] + self.state_code
        return self.head(self.blocks(prepend(leading, masks))[:, 1:])


class WorldModel(nn.Module):
    def __init__(
        self, config: WorldModelConfig, spaces: Spaces, channels: int, grid: int | None
    ) -> None:
        super().__init__()
        size = config.feature_size
        self.encoder = TokenEncoder(config, channels, grid, spaces.control_views)
        self.rssm = Rssm(config, spaces.action_size)
        self.decoder = TokenDecoder(config, channels, grid, spaces.control_views)
        self.reward_head = ScalarHead(size, config.mlp)
        self.discount_head = ScalarHead(size, config.mlp)
        if config.bc_weight:
            self.bc_head = Actor(size, spaces.action_size, config.mlp)
        if config.state_weight:
            self.state_head = mlp(size, spaces.state_size, config.mlp)

    def surprise(self, features: Tensor, tokens: Tensor) -> Tensor:
        """The part of the observed `tokens` (B, N, D) that model states fail to explain, (B,)."""
        numbers = torch.arange(tokens.shape[1], device=tokens.device).expand(len(tokens), -1)
        error = self.decoder(features, numbers) - tokens
        return error.square().sum((1, 2)) / tokens.square().sum((1, 2))
