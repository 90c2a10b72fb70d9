"""Changes to training pictures, each constant over a sequence."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from mvmwm_core.config import AugmentConfig
from mvmwm_core.learning.batch import Batch

_TURN, _SHIFT = math.radians(10), 0.2
"""The most for a copy; a picture runs from -1 to 1."""


def augment(pictures: Tensor, config: AugmentConfig) -> Tensor:
    """uint8 (B, T, V, S, S, 3) to floats in 0...255, with one draw for each sequence and view."""
    batch, _, views = pictures.shape[:3]
    contrast, brightness = torch.rand(2, batch, 1, views, 1, 1, 1, device=pictures.device)
    gain, offset = 1 + config.contrast * contrast, 255 * config.brightness * (2 * brightness - 1)
    return pictures.to(torch.float32, copy=True).mul_(gain).add_(offset).clamp_(0, 255)


def copies_of_first_view(clips: Batch) -> Batch:
    """Every other view becomes the first, turned and shifted at random, keypoints and all."""
    pictures, keypoints = clips["pictures"].float(), clips["keypoints"]
    batch, time, views, size = pictures.shape[:4]
    draws = 2 * torch.rand(batch, 1, views - 1, 3, device=pictures.device) - 1
    cos, sin, shift = (_TURN * draws[..., 0]).cos(), (_TURN * draws[..., 0]).sin(), draws[..., 1:]
    turn = torch.stack([cos, -sin, sin, cos], dim=-1).unflatten(-1, (2, 2))
    # From a place in the copy to the place in the original that it shows.
    source = torch.cat([turn, _SHIFT * shift[..., None]], dim=-1).expand(-1, time, -1, -1, -1)
    first = pictures[:, :, :1].expand(-1, -1, views - 1, -1, -1, -1).flatten(0, 2)
    grid = F.affine_grid(source.flatten(0, 2), [len(first), 3, size, size], align_corners=False)
    copies = F.grid_sample(first.permute(0, 3, 1, 2), grid, "bilinear", "border", False)
    copies = copies.permute(0, 2, 3, 1).unflatten(0, (batch, time, views - 1))
    moved = (keypoints[:, :, :1] - _SHIFT * shift[..., None, :]) @ turn
    return clips | {
        "pictures": torch.cat([pictures[:, :, :1], copies], dim=2),
        "keypoints": torch.cat([keypoints[:, :, :1], moved], dim=2),
    }
