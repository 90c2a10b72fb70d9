"""The multi-view masked autoencoder (MV-MAE), and its loss."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvmwm_core.config import AutoencoderConfig, Spaces
from mvmwm_core.methods import Mvmwm
from mvmwm_core.models.backbone import Backbone, Layout
from mvmwm_core.models.batch import Batch, Metrics, masked_mean
from mvmwm_core.models.distributions import symlog
from mvmwm_core.models.layers import TokenCodes, Transformer, learned
from mvmwm_core.models.linear import Linear
from mvmwm_core.models.masking import Gaps, sample_gaps, sample_kept, take
from mvmwm_core.models.vit import Vit

_HIDDEN_GREY = 110


def patchify(images: Tensor, patch: int) -> Tensor:
    """Cut images (..., S, S, 3) into patches (..., P, patch * patch * 3)."""
    grid = images.shape[-2] // patch
    cut = images.reshape(*images.shape[:-3], grid, patch, grid, patch * 3)
    return cut.transpose(-3, -2).flatten(-2).flatten(-3, -2)


def unpatchify(patches: Tensor, patch: int) -> Tensor:
    grid = round(patches.shape[-2] ** 0.5)
    cut = patches.reshape(*patches.shape[:-2], grid, grid, patch, patch * 3)
    return cut.transpose(-3, -2).reshape(*patches.shape[:-2], grid * patch, grid * patch, 3)


class Decoder(nn.Module):
    def __init__(self, config: AutoencoderConfig, grid: int, views: int) -> None:
        super().__init__()
        width = config.decoder_width
        self.project = Linear(config.width, width)
        self.codes = TokenCodes(grid, width, views, config.shared_views)
        self.time = learned(config.clip_length, width)
        self.mask_token = learned(width)
        self.class_code = learned(width)
        self.reward_code = learned(width)
        self.blocks = Transformer(width, config.decoder_depth, config.heads)
        self.pixel_head = Linear(width, 3 * config.patch**2)
        self.reward_head = Linear(width, 1)

    def forward(self, encoded: Tensor, kept: Tensor, gaps: Gaps) -> tuple[Tensor, Tensor, Tensor]:
        """Predict the pixels of the kept tokens and of the gaps, and symlog rewards (B, T)."""
        codes = (self.codes() + self.time[:, None, None]).flatten(0, 2)
        projected = self.project(encoded).float()
        tokens = [
            self.mask_token + F.embedding(gaps.tokens[..., 0], codes),
            projected[:, 1:] + F.embedding(kept, codes),
            (self.mask_token + self.reward_code + self.time).expand(len(encoded), -1, -1),
            projected[:, :1] + self.class_code,
        ]
        sizes = [part.shape[1] for part in tokens]
        counts = F.pad(gaps.weight.sum(-1), (0, sum(sizes[1:])), value=1.0)
        masked, seen, rewards, _ = self.blocks(torch.cat(tokens, dim=1), counts).split(sizes, 1)
        return self.pixel_head(seen), self.pixel_head(masked), self.reward_head(rewards)[..., 0]


class MaskedAutoencoder(Backbone):
    def __init__(self, method: Mvmwm, spaces: Spaces) -> None:
        super().__init__()
        self._config = config = method.autoencoder
        separate = config.separate_views
        self._first_tuned = config.depth - config.fine_tune if config.fine_tune else None
        size, views = spaces.image_size, 1 if separate else spaces.views
        class_tokens = spaces.control_views if separate else 1
        self.layout = Layout(config.width, size // config.patch, class_tokens)
        self.encoder = Vit(config, size, views, config.shared_views, config.clip_length)
        self.decoder = Decoder(config, self.layout.grid, views)

    def losses(self, clips: Batch) -> Metrics:
        return self._reconstruction_losses(clips)[0]

    def losses_and_tokens(self, clips: Batch) -> tuple[Metrics, Tensor]:
        losses, tokens = self._reconstruction_losses(clips)
        return losses, self.encoder.encode_each(tokens)

    def encode_each(self, images: Tensor) -> Tensor:
        return self.encoder.encode_each(self.encoder.tokenise(self.encoder.pixels(images)))

    def forward(self, images: Tensor) -> Tensor:
        return self.tuned_part(self.frozen_part(images))

    def frozen_part(self, images: Tensor) -> Tensor:
        if not self._config.separate_views:
            tokens = self.encoder.tokenise(self.encoder.pixels(images))
            return self.encoder.encode_frame(tokens, stop=self._first_tuned)
        each = self.encode_each(images)
        return torch.cat([each[:, :, 0], each[:, :, 1:].flatten(1, 2)], dim=1)

    def tuned_part(self, tokens: Tensor) -> Tensor:
        first = self._first_tuned
        return tokens if first is None else self.encoder.blocks(tokens, start=first)

    def tuned_parameters(self) -> dict[str, nn.Parameter]:
        last = [] if self._first_tuned is None else list(self.encoder.blocks)[self._first_tuned :]
        return dict(nn.ModuleList(last).named_parameters("tuned"))

    @torch.no_grad()
    def illustrate(self, images: Tensor) -> Tensor:
        """Show the frames, what the encoder is shown of them, and their reconstruction."""
        images, patch = self._as_samples(images), self._config.patch
        tokens = self.encoder.tokenise(self.encoder.pixels(images))
        kept, gaps = _sample_masks(replace(self._config, decoded=1.0), tokens)
        seen, masked, _ = self.decoder(self.encoder.encode_clip(tokens, kept), kept, gaps)
        patches = patchify(images, patch)
        clip = torch.arange(len(kept), device=kept.device)[:, None]
        shown = torch.full_like(patches, _HIDDEN_GREY).flatten(1, 3)
        shown[clip, kept] = take(patches.flatten(1, 3), kept)
        predicted = torch.zeros_like(shown, dtype=seen.dtype)
        predicted[clip[..., None], gaps.tokens] = masked[:, :, None]
        predicted[clip, kept] = seen
        shown, predicted = (unpatchify(x.view_as(patches), patch) for x in (shown, predicted))
        return torch.stack([images, shown, self.encoder.pixels.restore(predicted)]).flatten(1, 3)

    def _reconstruction_losses(self, clips: Batch) -> tuple[Metrics, Tensor]:
        """L = mean (pixels' - pixels)^2 + mean (r' - symlog r)^2.

        Every patch of every view, and the rewards, are reconstructed from a few tokens of a clip.
        The stem's tokens (B, T, V, P, D) are returned too.
        """
        pixels = self.encoder.pixels(self._as_samples(clips["pictures"]))
        tokens = self.encoder.tokenise(pixels)
        kept, gaps = _sample_masks(self._config, tokens)
        seen, masked, reward = self.decoder(self.encoder.encode_clip(tokens, kept), kept, gaps)

        patches = patchify(pixels, self._config.patch).flatten(1, 3)
        seen_error = (seen.float() - take(patches, kept)).square().sum()
        gap_errors = (masked.float()[:, :, None] - take(patches, gaps.tokens)).square().sum(-1)
        # With separate views, each clip has become several samples: (B, T, samples).
        rewards = reward.float().unflatten(0, (len(clips["reward"]), -1)).mT
        reward_errors = (rewards - symlog(clips["reward"])[..., None]).square()
        losses = {
            "pixel": (seen_error + (gaps.weight * gap_errors).sum()) / patches.numel(),
            "reward": masked_mean(reward_errors, clips["has_reward"]),
        }
        if self._config.separate_views:
            tokens = tokens[:, :, 0].unflatten(0, (len(rewards), -1)).transpose(1, 2)
        return losses, tokens

    def _as_samples(self, images: Tensor) -> Tensor:
        """With `separate_views`, B clips of V views become B * V clips of one."""
        if not self._config.separate_views:
            return images
        return images.transpose(1, 2).flatten(0, 1)[:, :, None]


def _sample_masks(config: AutoencoderConfig, tokens: Tensor) -> tuple[Tensor, Gaps]:
    batch, _, views, patches, _ = tokens.shape
    kept = sample_kept(config, batch, views, patches, tokens.device)
    return kept, sample_gaps(config, kept, views, patches)
