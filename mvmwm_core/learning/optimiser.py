"""Adam as the paper runs it, refusing any update that is not finite."""

import torch
from torch import Tensor, nn

from mvmwm_core.config import OptimiserConfig
from mvmwm_core.learning.precision import has_bfloat16

_MUON_MOMENTUM = 0.95
_MUON_MIN_SIDE = 16


def orthogonalise(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(
            x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445
        )
    return x


class Optimiser:
    def __init__(
        self, module: nn.Module, config: OptimiserConfig, total: int, decay_all: bool = False
    ) -> None:
        """`total` is the number of updates to come. Only weight matrices decay, or all if told."""
        self._config, self._total = config, total
        self._named = dict(module.named_parameters())
        self._parameters = list(self._named.values())
        matrices = {n: p for n, p in self._named.items() if n.endswith("weight") and p.ndim > 1}
        self._decayed = self._parameters if decay_all else list(matrices.values())
        self._momenta = {
            name: torch.zeros_like(matrix)
            for name, matrix in matrices.items()
            if config.muon and len(matrix) >= _MUON_MIN_SIDE
        }
        rest = [parameter for name, parameter in self._named.items() if name not in self._momenta]
        self._adam = torch.optim.Adam(rest, eps=config.eps, fused=True)
        self.updates = 0
        """Updates applied; skipped ones don't count."""

    @property
    def lr(self) -> float:
        """Of the next update."""
        config = self._config
        rising = (self.updates + 1) / max(config.warmup, 1)
        left = max(self._total - self.updates, 1)
        falling = left / (config.anneal * self._total) if config.anneal * self._total else 1.0
        return config.lr * min(rising, falling, 1.0)

    def step(self, loss: Tensor) -> bool:
        """Descend `loss` in this module's parameters only. False, with nothing changed, if the
        loss or its gradient is not finite."""
        for parameter in self._parameters:
            parameter.grad = None
        torch.autograd.backward(loss, inputs=self._parameters)
        norm = nn.utils.clip_grad_norm_(self._parameters, self._config.clip, foreach=True)
        if not torch.isfinite(norm + loss):
            return False
        with torch.no_grad():
            torch._foreach_mul_(list(self._decayed), 1 - self._config.decay)
            self._adam.param_groups[0]["lr"] = self.lr
            self._adam.step()
            self._muon_step(torch.bfloat16 if has_bfloat16(loss.device) else torch.float32)
        self.updates += 1
        return True

    def state_dict(self) -> dict[str, Tensor]:
        moments = {
            f"{name}/{key}": value
            for name, parameter in self._named.items()
            for key, value in self._adam.state.get(parameter, {}).items()
        }
        momenta = {f"{name}/momentum": value for name, value in self._momenta.items()}
        return {"updates": torch.tensor(self.updates), **moments, **momenta}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        self.updates = int(tensors["updates"])
        for path, value in tensors.items():
            name, _, key = path.partition("/")
            if key == "momentum":
                self._momenta[name].copy_(value)
            elif key:
                parameter = self._named[name]
                self._adam.state[parameter][key] = value.to(parameter.device, copy=True)

    def _muon_step(self, dtype: torch.dtype) -> None:
        """Nesterov momentum, orthogonalised, and scaled to the size of an Adam step.

        PyTorch's own Muon takes no convolutions, and always computes in bfloat16, which most
        processors only emulate.
        """
        for name, momentum in self._momenta.items():
            matrix = self._named[name]
            if matrix.grad is not None:
                momentum.lerp_(matrix.grad, 1 - _MUON_MOMENTUM)
                ahead = matrix.grad.lerp(momentum, _MUON_MOMENTUM).flatten(1)
                size = 0.2 * max(ahead.shape) ** 0.5
                matrix.add_(orthogonalise(ahead.to(dtype)).view_as(matrix), alpha=-self.lr * size)
