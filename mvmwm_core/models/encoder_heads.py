"""Heads on any backbone's tokens: keypoints, the simulator's state, and one summary token.

None of them is in the paper. Each patch token votes on each keypoint, with a logit for how near it
is, and with its offset from the patch's centre, in patches.
"""

import torch
from torch import Tensor, nn

from mvmwm_core.config import EncoderConfig, MlpConfig
from mvmwm_core.models.layers import hidden_layers, mlp
from mvmwm_core.models.linear import Linear

_SHARPNESS = 3.0
"""Without it, the faint votes of far patches would pull a keypoint aside."""
_CLOSE_UP = 4.0


def patch_centres(votes: Tensor) -> tuple[Tensor, int]:
    """Return the centres (P, 1, 2) in patches, and the grid's side, for votes (..., P, K, 3)."""
    grid = round(votes.shape[-3] ** 0.5)
    index = torch.arange(grid * grid, device=votes.device)
    return torch.stack([index % grid, index // grid], dim=-1)[:, None] + 0.5, grid


def locate(votes: Tensor) -> tuple[Tensor, Tensor]:
    """Return image positions (..., K, 2) from -1 to 1, and logits (..., K) of being in view."""
    centres, grid = patch_centres(votes)
    weights = (_SHARPNESS * votes[..., :1]).softmax(dim=-3)
    points = (weights * (centres + votes[..., 1:])).sum(dim=-3) * (2 / grid) - 1
    return points, votes[..., 0].logsumexp(dim=-2)


class Summary(nn.Module):
    """One token has the keypoints in view, and what an MLP makes of them and the class token.

    From coordinates, the geometry of an unknown camera is far quicker to learn than from patches,
    and says little of how the room looks.
    """

    def __init__(self, width: int, keypoints: int) -> None:
        super().__init__()
        measured = 5 * keypoints
        self.size = measured + width
        self.layers = hidden_layers(self.size, MlpConfig(2 * width, 3))
        self.layers.extend(nn.Sequential(Linear(2 * width, width), nn.LayerNorm(width)))

    def forward(self, class_token: Tensor, votes: Tensor) -> Tensor:
        points, logits = locate(votes.detach())
        seen = logits.sigmoid()[..., None]
        from_tool = (_CLOSE_UP * (points - points[..., :1, :])).tanh() * seen[..., :1, :]
        measured = 2 * (seen * torch.cat([2 * points, from_tool, seen], dim=-1)).flatten(-2)
        learned = self.layers(torch.cat([measured, 0.3 * class_token.float()], dim=-1))
        return torch.cat([measured, learned.float()], dim=-1)


class EncoderHeads(nn.Module):
    def __init__(self, config: EncoderConfig, width: int, state_size: int) -> None:
        super().__init__()
        self.summary = Summary(width, config.keypoints) if config.summary else None
        if self.summary:
            # It is linear, so that the world model finds the state in the summary without effort.
            self.state_head: nn.Module = Linear(self.summary.size, state_size, variance=0.1)
        elif config.state_weight:
            self.state_head = mlp(width, state_size, MlpConfig(2 * width, 1))
        if config.keypoint_weight:
            self.keypoint_head = Linear(width, 3 * config.keypoints, variance=0.1)

    def votes(self, tokens: Tensor) -> Tensor:
        """Turn an image's tokens (..., 1 + P, D) into votes (..., P, K, 3)."""
        return self.keypoint_head(tokens[..., 1:, :]).float().unflatten(-1, (-1, 3))
