"""The two kinds of stochastic state. Their statistics are (..., variables, width)."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional as F

from mvmwm_core.config import WorldModelConfig
from mvmwm_core.models.distributions import OneHot, one_hot_mode, one_hot_sample

_MIN_STD = 0.1


class Latent(ABC):
    width: int
    """Statistics of each variable."""

    @abstractmethod
    def draw(self, statistics: Tensor, sample: bool) -> Tensor:
        """A sample that passes gradients on, or else the mode; flattened."""

    @abstractmethod
    def kl(self, q: Tensor, p: Tensor) -> Tensor:
        """KL(q || p), summed over the variables."""

    @abstractmethod
    def off_mode(self, statistics: Tensor, stoch: Tensor) -> Tensor:
        """How far each variable of `stoch` is from being the mode."""

    def balanced_kl(self, posterior: Tensor, prior: Tensor, balance: float | None) -> Tensor:
        """With `balance` of its gradient going to the prior and the rest to the posterior."""
        if balance is None:
            return self.kl(posterior, prior)
        to_prior = self.kl(posterior.detach(), prior)
        to_posterior = self.kl(posterior, prior.detach())
        return balance * to_prior + (1 - balance) * to_posterior


class Categorical(Latent):
    """One-hot variables, from their logits."""

    def __init__(self, classes: int) -> None:
        self.width = classes

    def draw(self, statistics: Tensor, sample: bool) -> Tensor:
        return (one_hot_sample if sample else one_hot_mode)(statistics).flatten(-2)

    def kl(self, q: Tensor, p: Tensor) -> Tensor:
        log_q, log_p = q.log_softmax(-1), p.log_softmax(-1)
        return (log_q.exp() * (log_q - log_p)).sum((-2, -1))

    def off_mode(self, statistics: Tensor, stoch: Tensor) -> Tensor:
        return OneHot(statistics).off_mode(stoch.view_as(statistics))


class Gaussian(Latent):
    """Independent normals, from their means and their deviations before a softplus."""

    width = 2

    def draw(self, statistics: Tensor, sample: bool) -> Tensor:
        mean, std = _moments(statistics)
        return mean + std * torch.randn_like(std) if sample else mean

    def kl(self, q: Tensor, p: Tensor) -> Tensor:
        (q_mean, q_std), (p_mean, p_std) = _moments(q), _moments(p)
        spread = (q_std.square() + (q_mean - p_mean).square()) / (2 * p_std.square())
        return ((p_std / q_std).log() + spread - 0.5).sum(-1)

    def off_mode(self, statistics: Tensor, stoch: Tensor) -> Tensor:
        return (statistics[..., 0] - stoch).abs()


def make_latent(config: WorldModelConfig) -> Latent:
    return Categorical(config.classes) if config.latent == "categorical" else Gaussian()


def _moments(statistics: Tensor) -> tuple[Tensor, Tensor]:
    mean, raw = statistics.unbind(-1)
    return mean, F.softplus(raw) + _MIN_STD
