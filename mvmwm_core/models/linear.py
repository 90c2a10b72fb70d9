"""The linear layer, and a quicker way to its gradient within a recurrent loop on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mvmwm_core.models.onednn import linear, weight_gradient


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int, variance: float = 1.0) -> None:
        """The weights start Glorot-uniform, with their variance scaled, and the biases at zero."""
        super().__init__(inputs, outputs)
        nn.init.xavier_uniform_(self.weight, gain=variance**0.5)
        nn.init.zeros_(self.bias)
        self.loop: _Loop | None = None

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias) if self.loop is None else self.loop(x)


@contextmanager
def looped(modules: list[nn.Module], steps: int, rows: int) -> Iterator[None]:
    """Wrap a loop that calls each linear layer of `modules` once a step, on (rows, inputs).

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
    """This repeats the bias for each step and row. Its gradient is that of the layer's outputs,
    which with the inputs gives the weight's."""

    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, bias: Tensor, inputs: list[Tensor], steps: int, rows: int
    ) -> Tensor:
        ctx.inputs = inputs
        return bias.repeat(steps, rows, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        flat = gradient.flatten(0, 1)
        return weight_gradient(flat, torch.cat(ctx.inputs)), flat.sum(0), None, None, None
