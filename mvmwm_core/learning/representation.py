"""The autoencoder's loss."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from mvmwm_core.config import AutoencoderConfig
from mvmwm_core.learning.batch import Batch, Metrics
from mvmwm_core.models.autoencoder import Autoencoder, patchify, unpatchify
from mvmwm_core.models.distributions import symlog
from mvmwm_core.models.masking import Gaps, sample_gaps, sample_kept, take


def representation_loss(
    model: Autoencoder, config: AutoencoderConfig, clips: Batch
) -> tuple[Tensor, Metrics]:
    """Reconstruct every patch of every view, and the rewards, from a few tokens of a clip."""
    pixels = model.encoder.pixels(clips["pictures"])
    tokens = model.encoder.tokenise(pixels)
    kept, gaps = _sample_masks(config, tokens)
    seen, masked, reward = model.decoder(model.encoder.encode_clip(tokens, kept), kept, gaps)
    patches = patchify(pixels, config.patch_size).flatten(1, 3)
    seen_error = (seen.float() - take(patches, kept)).square().sum()
    gap_errors = (masked.float()[:, :, None] - take(patches, gaps.tokens)).square().sum(-1)
    metrics = {
        "pixel": (seen_error + (gaps.weight * gap_errors).sum()) / patches.numel(),
        "reward": F.mse_loss(reward.float(), symlog(clips["reward"])),
    }
    loss = metrics["pixel"] + metrics["reward"]
    if config.state_weight or config.keypoint_weight:
        # Each picture alone and unmasked, as the policy will see it: (B, T, V, 1 + P, D).
        alone = model.encoder.encode_frame(tokens.flatten(0, 2)[:, None])
        alone = alone.unflatten(0, tokens.shape[:3])
    if config.state_weight:
        state = model.state_head(alone[..., 0, :]).float()
        metrics["state"] = (state - clips["state"][:, :, None]).abs().mean()
        loss = loss + config.state_weight * metrics["state"]
    if config.keypoint_weight:
        votes = model.keypoint_head(alone[..., 1:, :]).float()
        metrics["keypoint"] = keypoint_loss(votes, clips["keypoints"])
        loss = loss + config.keypoint_weight * metrics["keypoint"]
    return loss, metrics


def keypoint_loss(votes: Tensor, keypoints: Tensor) -> Tensor:
    """Each token says how near each keypoint is, and the near ones say where exactly.

    `votes` (..., P, K * 3) holds a logit and an offset in patches; `keypoints` (..., K, 2) are
    image positions from -1 to 1. Points out of view don't count.
    """
    grid = round(votes.shape[-2] ** 0.5)
    index = torch.arange(grid * grid, device=votes.device)
    centres = torch.stack([index % grid, index // grid], dim=-1) + 0.5
    offsets = (keypoints[..., None, :, :] + 1) * grid / 2 - centres[:, None]
    nearness = (-2 * offsets.square().sum(-1)).log_softmax(dim=-2)
    votes = votes.unflatten(-1, (-1, 3))
    surprise = nearness - votes[..., 0].log_softmax(dim=-2)
    error = (votes[..., 1:] - offsets).abs().sum(-1)
    in_view = keypoints.abs().amax(-1) < 1
    return ((nearness.exp() * (surprise + error)).sum(-2) * in_view).mean()


@torch.no_grad()
def reconstruct(model: Autoencoder, config: AutoencoderConfig, pictures: Tensor) -> Tensor:
    """Clips (B, T, V, S, S, 3), what the encoder is shown of them, and what the decoder makes
    of that, stacked on a new first axis."""
    tokens = model.encoder.tokenise(model.encoder.pixels(pictures))
    kept, gaps = _sample_masks(replace(config, decoded=1.0), tokens)
    seen, masked, _ = model.decoder(model.encoder.encode_clip(tokens, kept), kept, gaps)
    patches = patchify(pictures, config.patch_size)
    clip = torch.arange(len(kept), device=kept.device)[:, None]
    shown = torch.full_like(patches, 110).flatten(1, 3)
    shown[clip, kept] = take(patches.flatten(1, 3), kept)
    predicted = torch.zeros_like(shown, dtype=seen.dtype)
    predicted[clip[..., None], gaps.tokens] = masked[:, :, None]
    predicted[clip, kept] = seen
    shown = unpatchify(shown.view_as(patches), config.patch_size)
    predicted = unpatchify(predicted.view_as(patches), config.patch_size)
    return torch.stack([pictures, shown, model.encoder.pixels.restore(predicted)])


def _sample_masks(config: AutoencoderConfig, tokens: Tensor) -> tuple[Tensor, Gaps]:
    batch, _, views, patches, _ = tokens.shape
    kept = sample_kept(config, batch, views, patches, tokens.device)
    return kept, sample_gaps(config, kept, views, patches)
