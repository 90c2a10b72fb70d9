"""The world model's encoder and decoder of frozen features."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvmwm_core.config import TokenModelConfig
from mvmwm_core.models.backbone import Layout
from mvmwm_core.models.layers import TokenCodes, Transformer, learned, prepend
from mvmwm_core.models.linear import Linear


class _FeatureCodes(nn.Module):
    """Each token of a `Layout` has its own code."""

    def __init__(self, layout: Layout, width: int, views: int) -> None:
        super().__init__()
        self.patches = TokenCodes(layout.grid, width, views)
        self.class_code = learned(layout.class_tokens, width)

    def forward(self) -> Tensor:
        return torch.cat([self.class_code, self.patches().flatten(0, 1)])


class TokenEncoder(nn.Module):
    def __init__(self, config: TokenModelConfig, layout: Layout, views: int) -> None:
        super().__init__()
        self.size = config.width
        self.project = Linear(layout.channels, config.width)
        self.codes = _FeatureCodes(layout, config.width, views)
        self.blocks = Transformer(config.width, config.depth, config.heads)

    def forward(self, tokens: Tensor) -> Tensor:
        """Encode tokens (B, N, D) as one embedding (B, size)."""
        return self.blocks(self.project(tokens) + self.codes()).mean(dim=1)


class TokenDecoder(nn.Module):
    def __init__(self, config: TokenModelConfig, layout: Layout, views: int) -> None:
        super().__init__()
        self.project = Linear(config.feature_size, config.width)
        self.state_code = learned(config.width)
        self.mask_token = learned(config.width)
        self.codes = _FeatureCodes(layout, config.width, views)
        self.blocks = Transformer(config.width, config.depth, config.heads)
        self.head = Linear(config.width, layout.channels)

    def forward(self, features: Tensor, numbers: Tensor) -> Tensor:
        """Decode states (B, feature_size) into the tokens (B, M, D) with these `numbers` (B, M)."""
        masks = F.embedding(numbers, self.mask_token + self.codes())
        leading = self.project(features)[:, None] + self.state_code
        return self.head(self.blocks(prepend(leading, masks))[:, 1:])
