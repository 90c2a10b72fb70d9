"""Heads on the model state."""

from torch import Tensor, nn
from torch.nn import functional as F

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
        return self._distribution(features)[0]

    def cloning_loss(self, features: Tensor, expert: Tensor, logit_weight: float) -> Tensor:
        """-log p(expert), for each row, and a cross-entropy on the location before its tanh.

        The first alone drives the tanh of a command that rarely changes, such as the gripper's,
        so far out that the rare change has no gradient. That of the second is tanh - expert.
        """
        policy, raw = self._distribution(features)
        loss = -policy.log_prob(expert)
        if logit_weight:
            cross = F.binary_cross_entropy_with_logits(2 * raw, (expert + 1) / 2, reduction="none")
            loss = loss + logit_weight * cross.sum(-1)
        return loss

    def _distribution(self, features: Tensor) -> tuple[TruncatedNormal, Tensor]:
        x = self.layers(features)
        raw, std = self.loc(x).float(), MIN_STD + (1 - MIN_STD) * self.std(x).float().sigmoid()
        return TruncatedNormal(raw.tanh(), std), raw
