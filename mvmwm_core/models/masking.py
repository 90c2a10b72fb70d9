"""Which tokens of a clip the autoencoder may see, and which it decodes.

A clip's tokens are numbered by time, then view, then patch.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from mvmwm_core.config import AutoencoderConfig


class Gaps(NamedTuple):
    """These are the M mask tokens to decode. Each stands for G of the clip's tokens.

    With one learned vector for all views, the mask tokens of a time and patch are equal in every
    view and every layer. Decoding one, and counting it as often in attention, is the same thing.
    """

    tokens: Tensor
    """These are their numbers (B, M, G)."""
    weight: Tensor
    """This (B, M, G) is 0 for a kept token and 1 for a masked one, or more if some are left out."""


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
    """Draw the numbers (B, kept) of the tokens that the encoder sees.

    Each frame hides one view, each view as likely as any other; the kept tokens are drawn
    uniformly from the rest of the clip.
    """
    order = torch.rand(batch, config.clip_length, views, patches, device=device)
    if hides_a_view(config, views):
        hidden = torch.randint(views, (batch, config.clip_length, 1), device=device)
        order += 2 * (hidden == torch.arange(views, device=device))[..., None]
    return order.flatten(1).topk(kept_count(config, views, patches), largest=False).indices


def sample_gaps(config: AutoencoderConfig, kept: Tensor, views: int, patches: int) -> Gaps:
    """Choose all that `kept` leaves masked, or the random part that `config.decoded` asks for."""
    numbers = torch.arange(config.clip_length * views * patches, device=kept.device)
    masked = torch.ones(len(kept), len(numbers), device=kept.device).scatter_(1, kept, 0.0)
    alike = views if config.shared_views else 1
    groups = numbers.view(-1, alike, patches).transpose(1, 2).flatten(0, 1)
    weight = masked[:, groups]
    count = min(math.ceil(config.decoded * len(groups)), len(numbers) - kept.shape[1])
    order = torch.rand_like(weight[..., 0]) + (weight.sum(-1) == 0)
    chosen = order.topk(count, largest=False).indices
    weight = weight.take_along_dim(chosen[..., None], dim=1)
    scale = (len(numbers) - kept.shape[1]) / weight.sum((1, 2), keepdim=True)
    return Gaps(groups[chosen], weight * scale)


def random_part(part: float, shape: tuple[int, ...], device: torch.device) -> Tensor:
    """Draw the indices of that part of the last axis of `shape`, without replacement."""
    return torch.rand(shape, device=device).topk(math.ceil(part * shape[-1])).indices


def take(tokens: Tensor, numbers: Tensor) -> Tensor:
    """Pick from (B, N, D) the rows that `numbers` (B, ...) names, as (B, ..., D)."""
    first = torch.arange(len(tokens), device=tokens.device)[:, None] * tokens.shape[1]
    rows = tokens.flatten(0, 1).index_select(0, (first + numbers.flatten(1)).flatten())
    return rows.view(*numbers.shape, tokens.shape[-1])
