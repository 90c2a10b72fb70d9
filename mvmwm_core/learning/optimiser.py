"""Adam as the paper runs it, refusing any update that is not finite."""

import torch
from torch import Tensor, nn

from mvmwm_core.config import OptimiserConfig


class Optimiser:
    def __init__(
        self, module: nn.Module, config: OptimiserConfig, total: int, decay_all: bool = False
    ) -> None:
        """`total` is the number of updates to come. Only weight matrices decay, or all if told."""
        self._config, self._total = config, total
        self._named = dict(module.named_parameters())
        self._parameters = list(self._named.values())
        decays = [
            decay_all or (name.endswith("weight") and p.ndim > 1) for name, p in self._named.items()
        ]
        groups = [
            {"params": [p for p, d in zip(self._parameters, decays, strict=True) if d == decayed]}
            for decayed in (True, False)
        ]
        self._adam = torch.optim.AdamW(groups, eps=config.eps, weight_decay=0.0, fused=True)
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
        self._adam.zero_grad()
        torch.autograd.backward(loss, inputs=self._parameters)
        norm = nn.utils.clip_grad_norm_(self._parameters, self._config.clip, foreach=True)
        if not torch.isfinite(norm + loss):
            return False
        for group in self._adam.param_groups:
            group["lr"] = self.lr
        # AdamW scales its decay by the learning rate; the paper's is not scaled.
        self._adam.param_groups[0]["weight_decay"] = self._config.decay / self.lr
        self._adam.step()
        self.updates += 1
        return True

    def state_dict(self) -> dict[str, Tensor]:
        moments = {
            f"{name}/{key}": value
            for name, parameter in self._named.items()
            for key, value in self._adam.state.get(parameter, {}).items()
        }
        return {"updates": torch.tensor(self.updates), **moments}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        self.updates = int(tensors["updates"])
        for path, value in tensors.items():
            name, _, key = path.partition("/")
            if key:
                parameter = self._named[name]
                self._adam.state[parameter][key] = value.to(parameter.device, copy=True)
