"""The multi-view masked autoencoder (MV-MAE)."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvmwm_core.config import AutoencoderConfig, MlpConfig, Spaces
from mvmwm_core.models.features import Features, Layout
from mvmwm_core.models.keypoints import Summary
from mvmwm_core.models.layers import TokenCodes, Transformer, glorot, learned, mlp, prepend
from mvmwm_core.models.linear import Linear
from mvmwm_core.models.masking import Gaps, take

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""Each colour's mean and deviation."""


class Pixels(nn.Module):
    """Between pictures in 0...255 and the standardised values that the networks work on."""

    scale: Tensor
    shift: Tensor

    def __init__(self, size: int, means: Sequence[float], deviations: Sequence[float]) -> None:
        super().__init__()
        # One value for each number of a picture's row: broadcasting over only 3 is slow.
        mean, std = torch.tensor(means).repeat(size, 1), torch.tensor(deviations).repeat(size, 1)
        self.register_buffer("scale", 1 / (255 * std), persistent=False)
        self.register_buffer("shift", -mean / std, persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        return torch.addcmul(self.shift, pictures.float(), self.scale)

    def restore(self, pixels: Tensor) -> Tensor:
        return ((pixels - self.shift) / self.scale).round().clamp(0, 255).to(torch.uint8)


def patchify(pictures: Tensor, patch: int) -> Tensor:
    """(..., S, S, 3) to (..., P, patch * patch * 3)."""
    grid = pictures.shape[-2] // patch
    cut = pictures.reshape(*pictures.shape[:-3], grid, patch, grid, patch * 3)
    return cut.transpose(-3, -2).flatten(-2).flatten(-3, -2)


def unpatchify(patches: Tensor, patch: int) -> Tensor:
    grid = round(patches.shape[-2] ** 0.5)
    cut = patches.reshape(*patches.shape[:-2], grid, grid, patch, patch * 3)
    return cut.transpose(-3, -2).reshape(*patches.shape[:-2], grid * patch, grid * patch, 3)


class Encoder(nn.Module):
    def __init__(self, config: AutoencoderConfig, spaces: Spaces) -> None:
        super().__init__()
        self.pixels = Pixels(spaces.image_size, *IMAGENET)
        self.stem = nn.Sequential()
        for inputs, outputs in itertools.pairwise((3, *config.convolutions)):
            conv = glorot(nn.Conv2d(inputs, outputs, kernel_size=4, stride=2, padding=1))
            self.stem.extend(nn.Sequential(conv, nn.ReLU(inplace=True)))
        self.project = Linear(config.stem[-1], config.width)
        grid = spaces.image_size // config.patch
        self.codes = TokenCodes(grid, config.width, spaces.views, config.shared_views)
        self.time = learned(config.clip_length, 1, 1, config.width)
        self.class_token = learned(config.width)
        self.blocks = Transformer(config.width, config.depth, config.heads)

    def tokenise(self, pixels: Tensor) -> Tensor:
        """Standardised (..., V, S, S, 3) of the first V views, to (..., V, P, D)."""
        maps = self.stem(pixels.flatten(0, -4).permute(0, 3, 1, 2))
        tokens = self.project(maps.permute(0, 2, 3, 1).flatten(1, 2))
        return tokens.unflatten(0, pixels.shape[:-3]) + self.codes()[: pixels.shape[-4]]

    def encode_clip(self, tokens: Tensor, kept: Tensor) -> Tensor:
        """The `kept` tokens of (B, T, V, P, D), to (B, 1 + kept, D)."""
        visible = take((tokens + self.time).flatten(1, 3), kept)
        return self.blocks(prepend(self.class_token, visible))

    def encode_frame(self, tokens: Tensor, stop: int | None = None) -> Tensor:
        """All tokens of (B, V, P, D), as a clip's first frame, to (B, 1 + V * P, D)."""
        tokens = prepend(self.class_token, (tokens + self.time[0]).flatten(1, 2))
        return self.blocks(tokens, stop=stop)

    def encode_alone(self, tokens: Tensor) -> Tensor:
        """Each picture of (..., P, D) by itself, to (..., 1 + P, D)."""
        return self.encode_frame(tokens.flatten(0, -3)[:, None]).unflatten(0, tokens.shape[:-2])

    def each_alone(self, pictures: Tensor) -> Tensor:
        """(..., V, S, S, 3) in 0...255, to (..., V, 1 + P, D)."""
        return self.encode_alone(self.tokenise(self.pixels(pictures)))

    def forward(self, pictures: Tensor, stop: int | None = None) -> Tensor:
        """The tokens of (B, V, S, S, 3) in 0...255; the class token is first."""
        return self.encode_frame(self.tokenise(self.pixels(pictures)), stop)


class Decoder(nn.Module):
    def __init__(self, config: AutoencoderConfig, spaces: Spaces) -> None:
        super().__init__()
        width, grid = config.decoder_width, spaces.image_size // config.patch
        self.project = Linear(config.width, width)
        self.codes = TokenCodes(grid, width, spaces.views, config.shared_views)
        self.time = learned(config.clip_length, width)
        self.mask_token = learned(width)
        self.class_code = learned(width)
        self.reward_code = learned(width)
        self.blocks = Transformer(width, config.decoder_depth, config.heads)
        self.pixel_head = Linear(width, 3 * config.patch**2)
        self.reward_head = Linear(width, 1)

    def forward(self, encoded: Tensor, kept: Tensor, gaps: Gaps) -> tuple[Tensor, Tensor, Tensor]:
        """The pixels of the kept tokens and of the gaps, and each frame's symlog reward (B, T)."""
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


class Autoencoder(Features):
    def __init__(self, config: AutoencoderConfig, spaces: Spaces) -> None:
        super().__init__()
        self._separate = config.separate_views
        self._first_tuned = config.depth - config.fine_tune if config.fine_tune else None
        class_tokens = spaces.control_views if self._separate else 1
        self.layout = Layout(config.width, spaces.image_size // config.patch, class_tokens)
        spaces = replace(spaces, views=1) if self._separate else spaces
        self.encoder = Encoder(config, spaces)
        self.decoder = Decoder(config, spaces)
        self.summary = Summary(config.width, config.keypoints) if config.summary else None
        if self.summary:
            self.layout = Layout(self.summary.size)
            # Linear, so that the world model finds the state in the summary without effort.
            self.state_head: nn.Module = Linear(self.summary.size, spaces.state_size, variance=0.1)
        elif config.state_weight:
            self.state_head = mlp(config.width, spaces.state_size, MlpConfig(2 * config.width, 1))
        if config.keypoint_weight:
            self.keypoint_head = Linear(config.width, 3 * config.keypoints, variance=0.1)

    def votes(self, encoded: Tensor) -> Tensor:
        """A picture's tokens (..., 1 + P, D) to (..., P, K, 3)."""
        return self.keypoint_head(encoded[..., 1:, :]).float().unflatten(-1, (-1, 3))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.tuned_part(self.frozen_part(pictures))

    def frozen_part(self, pictures: Tensor) -> Tensor:
        if not (self.summary or self._separate):
            return self.encoder(pictures, self._first_tuned)
        alone = self.encoder.each_alone(pictures)
        if self.summary:
            return self.summary(alone[..., 0, :], self.votes(alone))
        return torch.cat([alone[:, :, 0], alone[:, :, 1:].flatten(1, 2)], dim=1)

    def tuned_part(self, tokens: Tensor) -> Tensor:
        first = self._first_tuned
        return tokens if first is None else self.encoder.blocks(tokens, start=first)

    def tuned_parameters(self) -> dict[str, nn.Parameter]:
        last = [] if self._first_tuned is None else list(self.encoder.blocks)[self._first_tuned :]
        return dict(nn.ModuleList(last).named_parameters("tuned"))
