"""The loss of the autoencoder, or of what a method has in its place."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from mvmwm_core.config import AgentConfig, AutoencoderConfig
from mvmwm_core.learning.batch import Batch, Metrics
from mvmwm_core.learning.contrastive import time_contrastive
from mvmwm_core.models.autoencoder import Autoencoder, patchify, unpatchify
from mvmwm_core.models.distributions import symlog
from mvmwm_core.models.features import Features
from mvmwm_core.models.keypoints import locate, patch_centres
from mvmwm_core.models.masking import Gaps, sample_gaps, sample_kept, take
from mvmwm_core.models.time_contrastive import TimeContrastive


def encoder_loss(model: Features, config: AgentConfig, clips: Batch) -> tuple[Tensor, Metrics]:
    match model:
        case Autoencoder():
            return representation_loss(model, config.autoencoder, clips)
        case TimeContrastive():
            loss = time_contrastive(model.class_embeddings(clips["pictures"]), config.tcn.margin)
            return loss, {"triplet": loss}
    raise NotImplementedError(f"{type(model).__name__} has parameters, but no case in encoder_loss")


def representation_loss(
    model: Autoencoder, config: AutoencoderConfig, clips: Batch
) -> tuple[Tensor, Metrics]:
    """L = mean (pixels' - pixels)^2 + mean (r' - symlog r)^2.

    Every patch of every view, and the rewards, are reconstructed from a few tokens of a clip. The
    other terms are ours.
    """
    clips = _as_samples(config, clips)
    pixels = model.encoder.pixels(clips["pictures"])
    tokens = model.encoder.tokenise(pixels)
    kept, gaps = _sample_masks(config, tokens)
    seen, masked, reward = model.decoder(model.encoder.encode_clip(tokens, kept), kept, gaps)
    patches = patchify(pixels, config.patch).flatten(1, 3)
    seen_error = (seen.float() - take(patches, kept)).square().sum()
    gap_errors = (masked.float()[:, :, None] - take(patches, gaps.tokens)).square().sum(-1)
    metrics = {
        "pixel": (seen_error + (gaps.weight * gap_errors).sum()) / patches.numel(),
        "reward": F.mse_loss(reward.float(), symlog(clips["reward"])),
    }
    loss = metrics["pixel"] + metrics["reward"]
    if config.state_weight or config.keypoint_weight:
        # Unmasked, as the policy will see each picture: (B, T, V, 1 + P, D).
        alone = model.encoder.encode_alone(tokens)
        whole, keypoints = alone[..., 0, :], clips["keypoints"][..., : config.keypoints, :]
    if config.keypoint_weight:
        votes = model.votes(alone)
        metrics["keypoint"] = keypoint_loss(votes, keypoints)
        loss = loss + config.keypoint_weight * metrics["keypoint"]
    if model.summary:
        whole = model.summary(whole, votes)
        metrics["location"], metrics["in_view"] = location_losses(votes, keypoints)
        loss = loss + config.keypoint_weight * (metrics["location"] + metrics["in_view"])
    if config.state_weight:
        metrics["state"] = (model.state_head(whole) - clips["state"][:, :, None]).abs().mean()
        loss = loss + config.state_weight * metrics["state"]
    return loss, metrics


def keypoint_loss(votes: Tensor, keypoints: Tensor) -> Tensor:
    """Each token says how near each keypoint is, and the near ones say where exactly.

    `keypoints` (..., K, 2) are image positions from -1 to 1. Points out of view don't count.
    """
    centres, grid = patch_centres(votes)
    offsets = (keypoints[..., None, :, :] + 1) * grid / 2 - centres
    nearness = (-2 * offsets.square().sum(-1)).log_softmax(dim=-2)
    surprise = nearness - votes[..., 0].log_softmax(dim=-2)
    error = (votes[..., 1:] - offsets).abs().sum(-1)
    return ((nearness.exp() * (surprise + error)).sum(-2) * _in_view(keypoints)).mean()


def location_losses(votes: Tensor, keypoints: Tensor) -> tuple[Tensor, Tensor]:
    """Of all votes together: their error in patches, and whether they know what is in view."""
    (points, logits), in_view = locate(votes), _in_view(keypoints)
    error = (points - keypoints).abs().sum(-1) * patch_centres(votes)[1] / 2
    return (error * in_view).mean(), F.binary_cross_entropy_with_logits(logits, in_view.float())


def _in_view(keypoints: Tensor) -> Tensor:
    return keypoints.abs().amax(-1) < 1


@torch.no_grad()
def reconstruct(model: Autoencoder, config: AutoencoderConfig, pictures: Tensor) -> Tensor:
    """Clips (B, T, V, S, S, 3), what the encoder is shown of them, and what the decoder makes
    of that, stacked on a new first axis."""
    pictures = _as_samples(config, {"pictures": pictures})["pictures"]
    tokens = model.encoder.tokenise(model.encoder.pixels(pictures))
    kept, gaps = _sample_masks(replace(config, decoded=1.0), tokens)
    seen, masked, _ = model.decoder(model.encoder.encode_clip(tokens, kept), kept, gaps)
    patches = patchify(pictures, config.patch)
    clip = torch.arange(len(kept), device=kept.device)[:, None]
    shown = torch.full_like(patches, 110).flatten(1, 3)
    shown[clip, kept] = take(patches.flatten(1, 3), kept)
    predicted = torch.zeros_like(shown, dtype=seen.dtype)
    predicted[clip[..., None], gaps.tokens] = masked[:, :, None]
    predicted[clip, kept] = seen
    shown = unpatchify(shown.view_as(patches), config.patch)
    predicted = unpatchify(predicted.view_as(patches), config.patch)
    return torch.stack([pictures, shown, model.encoder.pixels.restore(predicted)])


def _as_samples(config: AutoencoderConfig, clips: Batch) -> Batch:
    """With `separate_views`, B clips of V views become B * V clips of one."""
    if not config.separate_views:
        return clips
    views = clips["pictures"].shape[2]
    return {
        key: value.transpose(1, 2).flatten(0, 1)[:, :, None]
        if key in ("pictures", "keypoints")
        else value.repeat_interleave(views, dim=0)
        for key, value in clips.items()
    }


def _sample_masks(config: AutoencoderConfig, tokens: Tensor) -> tuple[Tensor, Gaps]:
    batch, _, views, patches, _ = tokens.shape
    kept = sample_kept(config, batch, views, patches, tokens.device)
    return kept, sample_gaps(config, kept, views, patches)
