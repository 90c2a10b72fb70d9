"""The linear layer, with two ways of computing the same result faster on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_MANY_PRODUCTS, _MANY_WEIGHTS = 2**24, 2**19
"""From either, oneDNN repays what a call of it costs."""


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, variance: float = 1.0) -> None:
        """Glorot-uniform weights, with their variance scaled, and zero biases."""
        super().__init__(inputs, outputs)
        nn.init.xavier_uniform_(self.weight, gain=variance**0.5)
        nn.init.zeros_(self.bias)
        self.loop: _Loop | None = None

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias) if self.loop is None else self.loop(x)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """PyTorch's default for float32 is MKL, which leaves half of an AMD processor unused."""
    if not _suits_onednn(x, weight):
        return F.linear(x, weight, bias)
    rows = x.reshape(-1, x.shape[-1]).contiguous()
    y: Tensor = _OneDnn.apply(rows, weight, bias)  # type: ignore[no-untyped-call]
    return y.view(*x.shape[:-1], len(weight))


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and x.is_cpu
        and x.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and torch.backends.mkl.is_available()
        and torch.backends.mkldnn.is_available()
        and (x.numel() * len(weight) >= _MANY_PRODUCTS or weight.numel() >= _MANY_WEIGHTS)
    )


def _weight_gradient(gradient: Tensor, x: Tensor) -> Tensor:
    """The first factor is copied, so that is the narrower one."""
    if gradient.shape[1] <= x.shape[1]:
        return linear(gradient.T, x.T)
    return linear(x.T, gradient.T).T


class _OneDnn(torch.autograd.Function):
    """The kernel that `torch.compile` calls. It takes ordinary tensors, but has no gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if weight.requires_grad else None, weight)
        y: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
        return y

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        gradient = gradient.contiguous()  # With gaps in a factor, oneDNN is 200 times slower.
        return (
            linear(gradient, weight.T) if wanted[0] else None,
            _weight_gradient(gradient, x) if wanted[1] else None,
            gradient.sum(0) if wanted[2] else None,
        )


@contextmanager
def looped(modules: list[nn.Module], steps: int, rows: int) -> Iterator[None]:
    """For a loop that calls each linear layer of `modules` once a step, on (rows, inputs).

    Autograd would make a whole weight gradient at every step, and add them up. With few rows that
    is mostly memory traffic; in here each layer makes one, from all steps together.
    """
    layers = [layer for module in modules for layer in module.modules()]
    linears = [layer for layer in layers if isinstance(layer, Linear) and layer.weight.is_cpu]
    try:
        for layer in linears:
            layer.loop = _Loop(layer, steps, rows)
        yield
    finally:
        for layer in linears:
            layer.loop = None


class _Loop:
    def __init__(self, layer: Linear, steps: int, rows: int) -> None:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None
        weight, bias = layer.weight.to(dtype), layer.bias.to(dtype)
        self._weight = weight.detach()
        self._inputs: list[Tensor] = []
        biases = _Biases.apply(weight, bias, self._inputs, steps, rows)  # type: ignore[no-untyped-call]
        self._biases = biases.unbind()

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self._weight.dtype)
        self._inputs.append(x.detach())
        return linear(x, self._weight) + self._biases[len(self._inputs) - 1]


class _Biases(torch.autograd.Function):
    """The bias for each step and row. Its gradient is that of the layer's outputs, which with the
    inputs gives the weight's."""

    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, bias: Tensor, inputs: list[Tensor], steps: int, rows: int
    ) -> Tensor:
        ctx.inputs = inputs
        return bias.repeat(steps, rows, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        flat = gradient.flatten(0, 1)
        return _weight_gradient(flat, torch.cat(ctx.inputs)), flat.sum(0), None, None, None
