"""A backbone turns images into tokens. Each method has its own, and any of them can have heads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mvmwm_core.config import AgentConfig, Spaces
from mvmwm_core.models.batch import Batch, Metrics


class Layout(NamedTuple):
    """A step's tokens are first the class tokens, and then a square grid for each control view."""

    channels: int
    grid: int = 1
    class_tokens: int = 0


class Backbone(nn.Module):
    """A subclass is built from its method's config and the `Spaces`. It sets `layout`, and has
    `encode_each`, and `losses` if it learns by itself."""

    layout: Layout
    """This describes the tokens that `forward` gives."""

    def encode_each(self, images: Tensor) -> Tensor:
        """Encode each of the images (..., V, S, S, 3), in 0...255, by itself.

        The result is (..., V, 1 + P, D): a class token, and a square grid of patches, row by row.
        """
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        """Encode the control views (B, V, S, S, 3) as the world model's tokens (B, N, D)."""
        return self.encode_each(images)[:, :, 1:].flatten(1, 2)

    def losses(self, clips: Batch) -> Metrics:
        """Return the terms of the backbone's own loss, which are added up."""
        return {}

    def losses_and_tokens(self, clips: Batch) -> tuple[Metrics, Tensor]:
        """Return `losses` and `encode_each` of the same clips, which may share some work."""
        return self.losses(clips), self.encode_each(clips["pictures"])

    def illustrate(self, images: Tensor) -> Tensor | None:
        """Show what the backbone makes of a few clips, as a grid (rows, columns, S, S, 3)."""
        return None

    def frozen_part(self, images: Tensor) -> Tensor:
        """Run as much of `forward` as the world model's loss does not train. It may be cached."""
        return self(images)

    def tuned_part(self, tokens: Tensor) -> Tensor:
        """Run the rest of `forward`."""
        return tokens

    def tuned_parameters(self) -> dict[str, nn.Parameter]:
        return {}

    def cast_frozen_weights(self, dtype: torch.dtype) -> None:
        """Hold the weights that never learn in the `dtype` that training computes in."""


class RawPixels(Backbone):
    """For a world model that learns end to end, each view's one token is its whole image."""

    def __init__(self, method: AgentConfig, spaces: Spaces) -> None:
        super().__init__()
        self.layout = Layout(3 * spaces.image_size**2)

    def forward(self, images: Tensor) -> Tensor:
        return (images.flatten(2).float() / 255).sub_(0.5)
