"""Brightness and contrast, constant over a sequence."""

import torch
from torch import Tensor

from mvmwm_core.config import AugmentConfig


def augment(pictures: Tensor, config: AugmentConfig) -> Tensor:
    """uint8 (B, T, V, S, S, 3) to floats in 0...255, with one draw for each sequence and view."""
    batch, _, views = pictures.shape[:3]
    contrast, brightness = torch.rand(2, batch, 1, views, 1, 1, 1, device=pictures.device)
    gain, offset = 1 + config.contrast * contrast, 255 * config.brightness * (2 * brightness - 1)
    return pictures.to(torch.float32, copy=True).mul_(gain).add_(offset).clamp_(0, 255)
