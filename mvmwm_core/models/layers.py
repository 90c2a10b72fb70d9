"""The transformer and the MLP that every model is made of, initialised as in the paper."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvmwm_core.config import MlpConfig
from mvmwm_core.models.linear import Linear


def learned(*shape: int) -> nn.Parameter:
    return nn.Parameter(0.02 * torch.randn(shape))


def glorot(convolution: nn.Conv2d | nn.ConvTranspose2d) -> nn.Module:
    nn.init.xavier_uniform_(convolution.weight)
    nn.init.zeros_(convolution.get_parameter("bias"))
    return convolution


def position_code(grid: int, width: int) -> Tensor:
    """Return sin and cos of each patch's column and then of its row, as (grid * grid, width)."""
    omega = 10000.0 ** -(torch.arange(width // 4) / (width // 4))
    index = torch.arange(grid * grid)
    column, row = (index % grid)[:, None] * omega, (index // grid)[:, None] * omega
    return torch.cat([column.sin(), column.cos(), row.sin(), row.cos()], dim=1)


class TokenCodes(nn.Module):
    """A fixed position code and a learned vector for each view tell the tokens apart."""

    position: Tensor

    def __init__(self, grid: int, width: int, views: int, shared: bool = False) -> None:
        super().__init__()
        self.views = views
        self.view = learned(1 if shared else views, 1, width)
        self.register_buffer("position", position_code(grid, width), persistent=False)

    def forward(self) -> Tensor:
        """Return the codes (V, P, D)."""
        return self.position + self.view.expand(self.views, -1, -1)


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """`bias` (B, 1, 1, N) is added to each key's scores."""
    bias = None if bias is None else bias.to(query.dtype)
    if query.device.type == "cpu" and query.dtype == torch.bfloat16:
        # Here PyTorch's fused kernel trains several times slower than the plain formula.
        scores = (query * query.shape[-1] ** -0.5) @ key.mT
        return (scores if bias is None else scores + bias).softmax(-1) @ value
    return F.scaled_dot_product_attention(query, key, value, bias)


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.LayerNorm(width, eps=1e-6)
        self.qkv = Linear(width, 3 * width)
        self.project = Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width, eps=1e-6),
            Linear(width, 4 * width),
            nn.GELU(),
            Linear(4 * width, width),
        )

    def forward(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1))
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()
        attended = attend(query, key, value, bias)
        x = x + self.project(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Transformer(nn.ModuleList):
    """Runs pre-norm blocks on (B, N, D), and then a LayerNorm."""

    def __init__(self, width: int, depth: int, heads: int) -> None:
        blocks = [Block(width, heads) for _ in range(depth)]
        super().__init__([*blocks, nn.LayerNorm(width, eps=1e-6)])

    def forward(
        self, x: Tensor, counts: Tensor | None = None, start: int = 0, stop: int | None = None
    ) -> Tensor:
        """Attention takes each token to be there `counts` (B, N) times.

        Only the blocks from `start` run, and with a `stop`, only those before it.
        """
        *blocks, norm = self
        bias = None if counts is None else counts.log()[:, None, None]
        for block in blocks[start:stop]:
            x = block(x, bias)
        return norm(x) if stop is None else x


def hidden_layers(inputs: int, config: MlpConfig) -> nn.Sequential:
    sizes = [inputs] + [config.width] * (config.depth - 1)
    return nn.Sequential(*(m for size in sizes for m in (Linear(size, config.width), nn.ELU())))


def mlp(inputs: int, outputs: int, config: MlpConfig) -> nn.Sequential:
    return hidden_layers(inputs, config).append(Linear(config.width, outputs, variance=0.1))


def prepend(token: Tensor, tokens: Tensor) -> Tensor:
    """Put `token`, (D,) or (B, 1, D), before each row of (B, N, D)."""
    return torch.cat([token.expand(tokens.shape[0], 1, -1), tokens], dim=1)
