"""A linear layer on oneDNN. This is our one use of an operator that is private to PyTorch.

PyTorch's default for float32 is MKL, which leaves half of an AMD processor unused. The operator is
tried once, and is used only if it is there and right, so a newer PyTorch can only cost speed.
"""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_MANY_PRODUCTS, _MANY_WEIGHTS = 2**24, 2**19
"""From either of these sizes on, oneDNN repays what a call of it costs."""


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Compute `F.linear`, on oneDNN where that is faster."""
    if not _suits_onednn(x, weight):
        return F.linear(x, weight, bias)
    rows = x.reshape(-1, x.shape[-1]).contiguous()
    y: Tensor = _OneDnn.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    return y.view(*x.shape[:-1], len(weight))


def weight_gradient(gradient: Tensor, x: Tensor) -> Tensor:
    """Compute gradient^T x. The first factor is copied, so the narrower one goes first."""
    if gradient.shape[1] <= x.shape[1]:
        return linear(gradient.T, x.T)
    return linear(x.T, gradient.T).T


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and x.is_cpu
        and x.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and (x.numel() * len(weight) >= _MANY_PRODUCTS or weight.numel() >= _MANY_WEIGHTS)
        and works()
    )


@functools.cache
def works() -> bool:
    x, weight = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(3, 4).T
    try:
        is_right = _kernel(x, weight, weight[:, 0].clone()).equal(F.linear(x, weight, weight[:, 0]))
    except (AttributeError, RuntimeError, TypeError):
        return False
    return is_right and torch.backends.mkl.is_available()


def _kernel(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnn(torch.autograd.Function):
    """The kernel takes ordinary tensors, but has no gradient of its own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if weight.requires_grad else None, weight)
        return _kernel(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        gradient = gradient.contiguous()  # With gaps in a factor, oneDNN is 200 times slower.
        return (
            linear(gradient, weight.T) if wanted[0] else None,
            weight_gradient(gradient, x) if wanted[1] else None,
            gradient.sum(0) if wanted[2] else None,
        )
