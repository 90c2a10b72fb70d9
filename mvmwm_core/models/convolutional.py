"""Dreamer's encoder and decoder of pixels, which come as one flat token for each view."""

import itertools

from torch import Tensor, nn

from mvmwm_core.config import PixelModelConfig, Spaces
from mvmwm_core.models.layers import glorot
from mvmwm_core.models.linear import Linear
from mvmwm_core.models.masking import take


class ConvEncoder(nn.Module):
    def __init__(self, config: PixelModelConfig, spaces: Spaces) -> None:
        super().__init__()
        self._image = spaces.image_size, spaces.image_size, 3
        self.layers, side = nn.Sequential(), spaces.image_size
        for inputs, outputs in itertools.pairwise([3, *(config.channels << n for n in range(4))]):
            self.layers.extend(nn.Sequential(glorot(nn.Conv2d(inputs, outputs, 4, 2)), nn.ELU()))
            side = side // 2 - 1
        self.size = spaces.control_views * outputs * side**2

    def forward(self, tokens: Tensor) -> Tensor:
        """Encode images (B, V, S * S * 3) as one embedding (B, size)."""
        maps = self.layers(tokens.reshape(-1, *self._image).permute(0, 3, 1, 2))
        return maps.permute(0, 2, 3, 1).reshape(len(tokens), self.size).float()


class ConvDecoder(nn.Module):
    def __init__(self, config: PixelModelConfig, spaces: Spaces) -> None:
        super().__init__()
        channels, self._views = config.channels, spaces.control_views
        side = (spaces.image_size - 24) // 8  # The three convolutions grow this to an image.
        self._map = side, side, 4 * channels
        self.project = nn.Sequential(
            Linear(config.feature_size, 32 * channels),
            Linear(32 * channels, self._views * side**2 * 4 * channels),
        )
        self.layers = nn.Sequential()
        for inputs, outputs, kernel in (
            (4 * channels, 2 * channels, 5),
            (2 * channels, channels, 6),
            (channels, 3, 6),
        ):
            convolution = glorot(nn.ConvTranspose2d(inputs, outputs, kernel, 2))
            self.layers.extend(nn.Sequential(nn.ELU(), convolution))

    def forward(self, features: Tensor, numbers: Tensor) -> Tensor:
        """Decode states (B, feature_size) into the views with these `numbers` (B, M)."""
        images = self.layers(self.project(features).reshape(-1, *self._map).permute(0, 3, 1, 2))
        return take(images.permute(0, 2, 3, 1).reshape(len(features), self._views, -1), numbers)
