"""The linear layer, with two ways of computing the same result faster on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LARGE = 256
"""From this many rows, inputs and outputs, oneDNN repays the copies into and out of its format."""


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, variance: float = 1.0) -> None:
        """Glorot-uniform weights, with their variance scaled, and zero biases."""
        super().__init__(inputs, outputs)
        nn.init.xavier_uniform_(self.weight, gain=variance**0.5)
        nn.init.zeros_(self.bias)
        self.loop: _Loop | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.loop is not None:
            return self.loop(x)
        if _suits_onednn(x, self.weight):
            # PyTorch's default for float32 is MKL, which leaves much of an AMD processor unused.
            y = F.linear(x.flatten(0, -2).to_mkldnn(), self.weight, self.bias).to_dense()
            return y.unflatten(0, x.shape[:-1])
        return F.linear(x, self.weight, self.bias)


def _suits_onednn(x: Tensor, weight: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and x.is_cpu
        and x.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and torch.backends.mkl.is_available()
        and torch.backends.mkldnn.is_available()
        and min(x.shape[:-1].numel(), *weight.shape) >= _LARGE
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
        self._transposed = weight.detach().T
        self._inputs: list[Tensor] = []
        biases = _Biases.apply(weight, bias, self._inputs, steps, rows)  # type: ignore[no-untyped-call]
        self._biases = biases.unbind()

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self._transposed.dtype)
        self._inputs.append(x.detach())
        return torch.addmm(self._biases[len(self._inputs) - 1], x, self._transposed)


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
        return flat.T @ torch.cat(ctx.inputs), flat.sum(0), None, None, None
