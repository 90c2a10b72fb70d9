"""What the world model sees of pictures. Each method has its own kind of `Features`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Layout(NamedTuple):
    """Of a step's tokens: first the class tokens, then a square grid for each control view."""

    channels: int
    grid: int = 1
    class_tokens: int = 0


class Features(nn.Module):
    """`forward` takes (B, V, S, S, 3) in 0...255 to tokens (B, N, channels)."""

    layout: Layout

    def frozen_part(self, pictures: Tensor) -> Tensor:
        """What the world model's loss does not train, and so may be cached."""
        return self(pictures)

    def tuned_part(self, tokens: Tensor) -> Tensor:
        """The rest of `forward`."""
        return tokens

    def narrow_constants(self, dtype: torch.dtype) -> None:
        """Hold weights that never learn in the `dtype` that training computes in."""

    def tuned_parameters(self) -> dict[str, nn.Parameter]:
        return {}


class RawPixels(Features):
    """For a world model that learns end to end: each view's token is its picture."""

    def __init__(self, image_size: int) -> None:
        super().__init__()
        self.layout = Layout(3 * image_size**2)

    def forward(self, pictures: Tensor) -> Tensor:
        return (pictures.flatten(2).float() / 255).sub_(0.5)
