"""Changes to training images, each constant over a sequence."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from mvmwm_core.config import AugmentConfig
from mvmwm_core.models.batch import Batch

_ROTATION, _SHIFT = math.radians(10), 0.2
"""A copy is moved by at most these. An image runs from -1 to 1."""


def augment(images: Tensor, config: AugmentConfig) -> Tensor:
    """Vary the contrast and brightness of each sequence and view of (B, T, V, S, S, 3)."""
    batch, _, views = images.shape[:3]
    contrast, brightness = torch.rand(2, batch, 1, views, 1, 1, 1, device=images.device)
    gain, offset = 1 + config.contrast * contrast, 255 * config.brightness * (2 * brightness - 1)
    return images.to(torch.float32, copy=True).mul_(gain).add_(offset).clamp_(0, 255)


def copies_of_first_view(clips: Batch) -> Batch:
    """Every other view becomes the first, rotated and shifted at random, with any keypoints."""
    images = clips["pictures"].float()
    batch, time, views, size = images.shape[:4]
    draws = 2 * torch.rand(batch, 1, views - 1, 3, device=images.device) - 1
    angle, shift = _ROTATION * draws[..., 0], _SHIFT * draws[..., 1:]
    cos, sin = angle.cos(), angle.sin()
    rotation = torch.stack([cos, -sin, sin, cos], dim=-1).unflatten(-1, (2, 2))
    # This maps a place in the copy to the place in the original that it shows.
    source = torch.cat([rotation, shift[..., None]], dim=-1).expand(-1, time, -1, -1, -1)
    first = images[:, :, :1].expand(-1, -1, views - 1, -1, -1, -1).flatten(0, 2)
    grid = F.affine_grid(source.flatten(0, 2), [len(first), 3, size, size], align_corners=False)
    copies = F.grid_sample(first.permute(0, 3, 1, 2), grid, "bilinear", "border", False)
    copies = copies.permute(0, 2, 3, 1).unflatten(0, (batch, time, views - 1))
    clips = clips | {"pictures": torch.cat([images[:, :, :1], copies], dim=2)}
    if "keypoints" in clips:
        points = clips["keypoints"][:, :, :1]
        clips["keypoints"] = torch.cat([points, (points - shift[..., None, :]) @ rotation], dim=2)
    return clips
