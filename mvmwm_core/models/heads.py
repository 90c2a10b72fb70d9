"""Heads on the model state."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvmwm_core.config import BehaviourConfig, MlpConfig, Spaces
from mvmwm_core.models.distributions import OneHot, TanhNormal, TruncatedNormal
from mvmwm_core.models.layers import hidden_layers, mlp
from mvmwm_core.models.linear import Linear

MIN_STD = 0.1
_TANH_MEAN_BOUND, _TANH_FIRST_STD, _TANH_MIN_STD = 5.0, 5.0, 1e-4

Distribution = TruncatedNormal | TanhNormal | OneHot


class ScalarHead(nn.Module):
    def __init__(self, inputs: int, config: MlpConfig) -> None:
        super().__init__()
        self.layers = mlp(inputs, 1, config)

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features).squeeze(-1).float()


class Actor(nn.Module, ABC):
    @abstractmethod
    def outputs(self, features: Tensor) -> Tensor:
        """Return the network's outputs, before they are read as a distribution."""

    @abstractmethod
    def distribution(self, outputs: Tensor) -> Distribution: ...

    @abstractmethod
    def perturb(self, action: Tensor, noise: float) -> Tensor:
        """Add noise to an action, for exploring."""

    def forward(self, features: Tensor) -> Distribution:
        return self.distribution(self.outputs(features))

    def off_mode(self, features: Tensor, action: Tensor) -> Tensor:
        """Return how far `action` is from being the mode."""
        return (self(features).loc - action).abs()

    def cloning_loss(self, features: Tensor, expert: Tensor, logit_weight: float) -> Tensor:
        raise NotImplementedError(f"a {type(self).__name__} clones no expert")


class _ContinuousActor(Actor):
    def __init__(self, inputs: int, action_size: int, config: MlpConfig) -> None:
        super().__init__()
        self.layers = hidden_layers(inputs, config)
        self.loc = Linear(config.width, action_size, variance=0.1)
        self.std = Linear(config.width, action_size)

    def outputs(self, features: Tensor) -> Tensor:
        x = self.layers(features)
        return torch.cat([self.loc(x), self.std(x)], dim=-1).float()

    def perturb(self, action: Tensor, noise: float) -> Tensor:
        return (action + noise * torch.randn_like(action)).clamp(-1, 1)


class TruncatedActor(_ContinuousActor):
    def distribution(self, outputs: Tensor) -> TruncatedNormal:
        loc, std = outputs.chunk(2, dim=-1)
        return TruncatedNormal(loc.tanh(), MIN_STD + (1 - MIN_STD) * std.sigmoid())

    def cloning_loss(self, features: Tensor, expert: Tensor, logit_weight: float) -> Tensor:
        """L = -log p(expert) for each row, plus a cross-entropy on the location before its tanh.

        The first alone drives the tanh of a command that rarely changes, such as the gripper's,
        so far out that the rare change has no gradient. That of the second is tanh - expert.
        """
        outputs = self.outputs(features)
        loss = -self.distribution(outputs).log_prob(expert)
        if logit_weight:
            raw = outputs[..., : expert.shape[-1]]
            cross = F.binary_cross_entropy_with_logits(2 * raw, (expert + 1) / 2, reduction="none")
            loss = loss + logit_weight * cross.sum(-1)
        return loss


class TanhActor(_ContinuousActor):
    """This is Dreamer's actor. It starts so wide that most actions are near -1 or 1."""

    def distribution(self, outputs: Tensor) -> TanhNormal:
        mean, std = outputs.chunk(2, dim=-1)
        return TanhNormal(
            _TANH_MEAN_BOUND * (mean / _TANH_MEAN_BOUND).tanh(),
            F.softplus(std + math.log(math.expm1(_TANH_FIRST_STD))) + _TANH_MIN_STD,
        )


class CategoricalActor(Actor):
    def __init__(self, inputs: int, action_size: int, config: MlpConfig) -> None:
        super().__init__()
        self.layers = mlp(inputs, action_size, config)

    def outputs(self, features: Tensor) -> Tensor:
        return self.layers(features).float()

    def distribution(self, outputs: Tensor) -> OneHot:
        return OneHot(outputs)

    def off_mode(self, features: Tensor, action: Tensor) -> Tensor:
        return OneHot(self.outputs(features)).off_mode(action)

    def perturb(self, action: Tensor, noise: float) -> Tensor:
        at_random = OneHot(torch.zeros_like(action)).sample()
        return at_random.where(torch.rand_like(action[..., :1]) < noise, action)


def make_actor(inputs: int, spaces: Spaces, config: BehaviourConfig) -> Actor:
    continuous = TanhActor if config.distribution == "tanh_normal" else TruncatedActor
    kind = CategoricalActor if spaces.discrete else continuous
    return kind(inputs, spaces.action_size, config.mlp)
