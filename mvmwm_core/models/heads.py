"""Heads on the model state."""

from torch import Tensor, nn

from mvmwm_core.config import MlpConfig
from mvmwm_core.models.distributions import TruncatedNormal
from mvmwm_core.models.layers import hidden_layers, mlp
from mvmwm_core.models.linear import Linear

MIN_STD = 0.1


class ScalarHead(nn.Module):
    def __init__(self, inputs: int, config: MlpConfig) -> None:
        super().__init__()
        self.layers = mlp(inputs, 1, config)

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features).squeeze(-1).float()


class Actor(nn.Module):
    def __init__(self, inputs: int, action_size: int, config: MlpConfig) -> None:
        super().__init__()
        self.layers = hidden_layers(inputs, config)
        self.loc = Linear(config.width, action_size, variance=0.1)
        self.std = Linear(config.width, action_size)

    def forward(self, features: Tensor) -> TruncatedNormal:
        x = self.layers(features)
        std = MIN_STD + (1 - MIN_STD) * self.std(x).float().sigmoid()
        return TruncatedNormal(self.loc(x).float().tanh(), std)
