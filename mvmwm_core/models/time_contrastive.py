"""The time-contrastive network (TCN): the autoencoder's encoder, on one picture at a time."""

from dataclasses import replace

from torch import Tensor

from mvmwm_core.config import AutoencoderConfig, Spaces
from mvmwm_core.models.autoencoder import Encoder
from mvmwm_core.models.features import Features, Layout


class TimeContrastive(Features):
    def __init__(self, config: AutoencoderConfig, spaces: Spaces) -> None:
        super().__init__()
        self.encoder = Encoder(config, replace(spaces, views=1))
        self.layout = Layout(config.width)

    def class_embeddings(self, pictures: Tensor) -> Tensor:
        """(..., V, S, S, 3) to (..., V, D)."""
        return self.encoder.each_alone(pictures)[..., 0, :]

    def forward(self, pictures: Tensor) -> Tensor:
        """Control sees the mean of each view's patch tokens."""
        return self.encoder.each_alone(pictures)[..., 1:, :].mean(-2)
