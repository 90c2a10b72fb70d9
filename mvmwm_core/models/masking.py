"""Which tokens of a clip the autoencoder may see."""

import math

import torch
from torch import Tensor

from mvmwm_core.config import AutoencoderConfig


def hides_a_view(config: AutoencoderConfig, views: int) -> bool:
    return config.view_masking and views > 1


def kept_count(config: AutoencoderConfig, views: int, patches: int) -> int:
    """The mask ratio applies to the tokens of the views that are not hidden."""
    visible = config.clip_length * (views - hides_a_view(config, views)) * patches
    # Without the rounding, 0.1 of 140 would be 13.999... and floor to 13.
    return max(1, math.floor(round(visible * (1 - config.mask_ratio), 6)))


def sample_kept(
    config: AutoencoderConfig, batch: int, views: int, patches: int, device: torch.device
) -> Tensor:
    """(B, kept) indices into a clip's tokens, which are ordered by time, view and patch.

    Each frame hides one view, each view as likely as any other; the kept tokens are drawn
    uniformly from the rest of the clip.
    """
    order = torch.rand(batch, config.clip_length, views, patches, device=device)
    if hides_a_view(config, views):
        hidden = torch.randint(views, (batch, config.clip_length, 1), device=device)
        order += 2 * (hidden == torch.arange(views, device=device))[..., None]
    return order.flatten(1).topk(kept_count(config, views, patches), largest=False).indices
