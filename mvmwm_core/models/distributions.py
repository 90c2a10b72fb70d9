"""The probability that the method needs, in float32 whatever the networks compute in."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def symlog(x: Tensor) -> Tensor:
    return x.sign() * x.abs().log1p()


def symexp(x: Tensor) -> Tensor:
    return x.sign() * x.abs().expm1()


def one_hot_mode(logits: Tensor) -> Tensor:
    classes = torch.arange(logits.shape[-1], device=logits.device)
    return (logits.argmax(-1, keepdim=True) == classes).to(logits.dtype)


def one_hot_sample(logits: Tensor) -> Tensor:
    """Draw a sample whose gradient passes straight through, as that of the probabilities."""
    probs = logits.softmax(-1)
    with torch.no_grad():
        # Inverting the distribution function takes one random number a variable, not a class.
        above = probs.cumsum(-1) > torch.rand_like(probs[..., :1])
        index = (~above[..., :-1]).sum(-1, keepdim=True)
        sample = torch.zeros_like(probs).scatter_(-1, index, 1.0)
    return sample + (probs - probs.detach())


class TruncatedNormal:
    """The last axis has independent normals, each cut to [-1, 1], with `loc` in that range."""

    def __init__(self, loc: Tensor, std: Tensor) -> None:
        self.loc, self.std = loc, std

    def sample(self) -> Tensor:
        """Draw a reparameterised sample, by inverting the distribution function."""
        low, _, mass = self._standardised()
        quantile = torch.special.ndtr(low) + torch.rand_like(mass) * mass
        noise: Tensor = torch.special.ndtri(quantile.clamp(1e-6, 1 - 1e-6))
        return (self.loc + self.std * noise).clamp(-1, 1)

    def log_prob(self, value: Tensor) -> Tensor:
        """This is finite on the boundary, where the gripper's targets lie."""
        *_, mass = self._standardised()
        z = (value - self.loc) / self.std
        return (-0.5 * z.square() - _LOG_SQRT_2PI - (self.std * mass).log()).sum(-1)

    def entropy(self) -> Tensor:
        low, high, mass = self._standardised()
        edges = low * _density(low) - high * _density(high)
        return (0.5 + _LOG_SQRT_2PI + (self.std * mass).log() + edges / (2 * mass)).sum(-1)

    def _standardised(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the two bounds in standard deviations, and the normal's mass between them."""
        low, high = (-1 - self.loc) / self.std, (1 - self.loc) / self.std
        return low, high, torch.special.ndtr(high) - torch.special.ndtr(low)


def _density(z: Tensor) -> Tensor:
    return (-0.5 * z.square() - _LOG_SQRT_2PI).exp()


class TanhNormal(NamedTuple):
    """This is the tanh of independent normals on the last axis."""

    mean: Tensor
    std: Tensor

    @property
    def loc(self) -> Tensor:
        return self.mean.tanh()

    def sample(self) -> Tensor:
        return self._unsquashed().tanh()

    def entropy(self) -> Tensor:
        """Estimate it from one sample, as there is no closed form."""
        x = self._unsquashed()
        log_slope = 2 * (math.log(2) - x - F.softplus(-2 * x))
        return (0.5 + _LOG_SQRT_2PI + self.std.log() + log_slope).sum(-1)

    def _unsquashed(self) -> Tensor:
        return self.mean + self.std * torch.randn_like(self.std)


class OneHot(NamedTuple):
    """The last axis has the logits of a categorical."""

    logits: Tensor

    @property
    def loc(self) -> Tensor:
        return one_hot_mode(self.logits)

    def sample(self) -> Tensor:
        return one_hot_sample(self.logits)

    def off_mode(self, value: Tensor) -> Tensor:
        """Return how far the value's logit is below the mode's, which is 0 for either of a tie."""
        return self.logits.amax(-1) - (self.logits * value).sum(-1)

    def entropy(self) -> Tensor:
        return -(self.logits.softmax(-1) * self.logits.log_softmax(-1)).sum(-1)
