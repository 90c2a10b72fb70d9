"""The paper's vision transformer, whose tokens come from a convolutional stem."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mvmwm_core.config import VitConfig
from mvmwm_core.models.layers import TokenCodes, Transformer, glorot, learned, prepend
from mvmwm_core.models.linear import Linear
from mvmwm_core.models.masking import take

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""These are the mean and the deviation of each colour."""


class Pixels(nn.Module):
    """Converts between images in 0...255 and the standardised values that networks work on."""

    scale: Tensor
    shift: Tensor

    def __init__(self, size: int, means: Sequence[float], deviations: Sequence[float]) -> None:
        super().__init__()
        # There is one value for each number of an image's row, as broadcasting over 3 is slow.
        mean, std = torch.tensor(means).repeat(size, 1), torch.tensor(deviations).repeat(size, 1)
        self.register_buffer("scale", 1 / (255 * std), persistent=False)
        self.register_buffer("shift", -mean / std, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return torch.addcmul(self.shift, images.float(), self.scale)

    def restore(self, pixels: Tensor) -> Tensor:
        return ((pixels - self.shift) / self.scale).round().clamp(0, 255).to(torch.uint8)


class Vit(nn.Module):
    def __init__(
        self, config: VitConfig, size: int, views: int = 1, shared: bool = True, frames: int = 1
    ) -> None:
        """It takes clips of this many `frames` and `views`, which may have a `shared` code."""
        super().__init__()
        self.pixels = Pixels(size, *IMAGENET)
        self.stem = nn.Sequential()
        for inputs, outputs in itertools.pairwise((3, *config.convolutions)):
            conv = glorot(nn.Conv2d(inputs, outputs, kernel_size=4, stride=2, padding=1))
            self.stem.extend(nn.Sequential(conv, nn.ReLU(inplace=True)))
        self.project = Linear(config.stem[-1], config.width)
        self.codes = TokenCodes(size // config.patch, config.width, views, shared)
        self.time = learned(frames, 1, 1, config.width)
        self.class_token = learned(config.width)
        self.blocks = Transformer(config.width, config.depth, config.heads)

    def tokenise(self, pixels: Tensor) -> Tensor:
        """Cut the first V views (..., V, S, S, 3), standardised, into tokens (..., V, P, D)."""
        maps = self.stem(pixels.flatten(0, -4).permute(0, 3, 1, 2))
        tokens = self.project(maps.permute(0, 2, 3, 1).flatten(1, 2))
        return tokens.unflatten(0, pixels.shape[:-3]) + self.codes()[: pixels.shape[-4]]

    def encode_clip(self, tokens: Tensor, kept: Tensor) -> Tensor:
        """Encode the `kept` tokens of (B, T, V, P, D) together, as (B, 1 + kept, D)."""
        visible = take((tokens + self.time).flatten(1, 3), kept)
        return self.blocks(prepend(self.class_token, visible))

    def encode_frame(self, tokens: Tensor, stop: int | None = None) -> Tensor:
        """Encode all of (B, V, P, D) together, like a clip's first frame, as (B, 1 + V * P, D)."""
        tokens = prepend(self.class_token, (tokens + self.time[0]).flatten(1, 2))
        return self.blocks(tokens, stop=stop)

    def encode_each(self, tokens: Tensor) -> Tensor:
        """Encode each image's tokens (..., P, D) by themselves, as (..., 1 + P, D)."""
        return self.encode_frame(tokens.flatten(0, -3)[:, None]).unflatten(0, tokens.shape[:-2])
