"""The two kinds of stochastic state. Their statistics are (..., variables, width).

Each can `draw` a flattened sample that passes gradients on, or else its mode. Its `kl` is
KL(q || p), summed over the variables, and `off_mode` is how far each variable is from its mode.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from mvmwm_core.config import WorldModelConfig
from mvmwm_core.models.distributions import OneHot, one_hot_mode, one_hot_sample

_MIN_STD = 0.1


class Categorical:
    """The variables are one-hot, and their statistics are logits."""

    def __init__(self, classes: int) -> None:
        self.width = classes

    def draw(self, statistics: Tensor, sample: bool) -> Tensor:
        return (one_hot_sample if sample else one_hot_mode)(statistics).flatten(-2)

    def kl(self, q: Tensor, p: Tensor) -> Tensor:
        log_q, log_p = q.log_softmax(-1), p.log_softmax(-1)
        return (log_q.exp() * (log_q - log_p)).sum((-2, -1))

    def off_mode(self, statistics: Tensor, stoch: Tensor) -> Tensor:
        return OneHot(statistics).off_mode(stoch.view_as(statistics))


class Gaussian:
    """The variables are normals. Their statistics are means, and deviations before a softplus."""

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


Latent = Categorical | Gaussian


def make_latent(config: WorldModelConfig) -> Latent:
    return Categorical(config.classes) if config.latent == "categorical" else Gaussian()


def balanced_kl(latent: Latent, posterior: Tensor, prior: Tensor, balance: float | None) -> Tensor:
    """`balance` of this KL's gradient goes to the prior, and the rest to the posterior."""
    if balance is None:
        return latent.kl(posterior, prior)
    to_prior = latent.kl(posterior.detach(), prior)
    to_posterior = latent.kl(posterior, prior.detach())
    return balance * to_prior + (1 - balance) * to_posterior


def _moments(statistics: Tensor) -> tuple[Tensor, Tensor]:
    mean, raw = statistics.unbind(-1)
    return mean, F.softplus(raw) + _MIN_STD
