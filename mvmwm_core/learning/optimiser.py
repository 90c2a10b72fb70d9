"""Adam as the paper runs it, refusing any update that is not finite.

The counter, the learning rate and that refusal are tensors: a step never waits for the device, and
a CUDA graph can replay it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from mvmwm_core.config import OptimiserConfig
from mvmwm_core.learning.distributed import average
from mvmwm_core.learning.hardware import has_bfloat16
from mvmwm_core.learning.imitation import imitation_parameters
from mvmwm_core.models.agent import Agent

_MUON_MOMENTUM = 0.95
_MUON_MIN_SIDE = 16


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring the matrix's singular values near 1, by five Newton-Schulz steps."""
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
        self,
        parameters: Iterable[tuple[str, nn.Parameter]],
        config: OptimiserConfig,
        total: int,
        decay_all: bool = False,
    ) -> None:
        """`total` is the number of updates to come. Only weight matrices decay, or all if told."""
        self._config, self._total = config, total
        named = dict(parameters)
        self._parameters: list[Tensor] = list(named.values())
        matrices = {n: p for n, p in named.items() if n.endswith("weight") and p.ndim > 1}
        self._decayed = self._parameters if decay_all else list(matrices.values())
        self._by_muon = {
            n: p for n, p in matrices.items() if config.muon and len(p) >= _MUON_MIN_SIDE
        }
        self._by_adam = {n: p for n, p in named.items() if n not in self._by_muon}
        device = self._parameters[0].device
        self._muon_dtype = torch.bfloat16 if has_bfloat16(device) else torch.float32
        self.updates = torch.zeros((), dtype=torch.int64, device=device)
        """This many updates were applied. Skipped ones don't count."""
        self._state = {"updates": self.updates}
        for name, parameter in named.items():
            for key in ["momentum"] if name in self._by_muon else ["exp_avg", "exp_avg_sq"]:
                self._state[f"{name}/{key}"] = torch.zeros_like(parameter)
        self._state |= {f"{name}/step": torch.zeros((), device=device) for name in self._by_adam}

    @property
    def lr(self) -> Tensor:
        """This is the learning rate of the next update."""
        warmed = (self.updates + 1) / max(self._config.warmup, 1)
        return self._config.lr * warmed.minimum(self._unannealed)

    @property
    def _unannealed(self) -> Tensor:
        left = (self._total - self.updates).clamp(min=1)
        return (left / max(self._config.anneal * self._total, 1)).clamp(max=1)

    def step(self, loss: Tensor, allowed: Tensor | bool = True) -> Tensor:
        """Descend `loss` in these parameters only, by the mean gradient of all ranks.

        Return whether it was applied, which needs `allowed` and a finite loss and gradient.
        """
        for parameter in self._parameters:
            parameter.grad = None
        torch.autograd.backward(loss, inputs=self._parameters)
        loss = loss.detach().clone()
        with torch.no_grad():
            average([loss, *map(_gradient, self._parameters)])
            norm = nn.utils.clip_grad_norm_(self._parameters, self._config.clip, foreach=True)
            applied, lr = torch.isfinite(norm + loss) & allowed, self.lr
            decay = self._config.decay * self._unannealed * applied
            torch._foreach_mul_(list(self._decayed), 1 - decay)
            self._adam_step(lr, applied)
            self._muon_step(lr, applied)
            self.updates += applied
        return applied

    def state_dict(self) -> dict[str, Tensor]:
        return self._state

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        for name, value in tensors.items():
            self._state[name].copy_(value)

    def _adam_step(self, lr: Tensor, applied: Tensor) -> None:
        parameters: list[Tensor] = list(self._by_adam.values())
        means, squares, steps = (
            [self._state[f"{name}/{key}"] for name in self._by_adam]
            for key in ("exp_avg", "exp_avg_sq", "step")
        )
        adam(
            parameters,
            list(map(_gradient, parameters)),
            exp_avgs=means,
            exp_avg_sqs=squares,
            max_exp_avg_sqs=[],
            state_steps=steps,
            fused=True,
            found_inf=(~applied).float(),
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=0.0,
            eps=self._config.eps,
            maximize=False,
        )

    def _muon_step(self, lr: Tensor, applied: Tensor) -> None:
        """Step by Nesterov momentum, orthogonalised, and scaled to the size of an Adam step.

        PyTorch's own Muon takes no convolutions, and always computes in bfloat16, which most
        processors only emulate.
        """
        rate, pull = lr * applied, (1 - _MUON_MOMENTUM) * applied
        for name, matrix in self._by_muon.items():
            momentum, gradient = self._state[f"{name}/momentum"], _gradient(matrix)
            momentum.lerp_(gradient.nan_to_num_(0, 0, 0), pull)
            ahead = gradient.lerp_(momentum, _MUON_MOMENTUM).flatten(1).to(self._muon_dtype)
            size = 0.2 * max(ahead.shape) ** 0.5
            matrix.addcmul_(orthogonalise(ahead).view_as(matrix), rate, value=-size)


def make_optimisers(agent: Agent, encoder_updates: int, updates: int) -> dict[str, Optimiser]:
    """Return the optimisers that the agent's method needs, by their names in a checkpoint."""
    config, encoder, made = agent.config, agent.encoder, {}
    if config.encoder_learns:
        parameters = *encoder.backbone.named_parameters(), *encoder.heads.named_parameters()
        settings = config.encoder.optimiser
        made["autoencoder"] = Optimiser(parameters, settings, encoder_updates, decay_all=True)
    imitates = config.learner == "bc"
    model = imitation_parameters(agent) if imitates else dict(agent.world_model.named_parameters())
    model |= encoder.backbone.tuned_parameters()
    made["world_model"] = Optimiser(model.items(), config.world_model.optimiser, updates)
    if not imitates:
        actor, critic = config.behaviour.actor_optimiser, config.behaviour.critic_optimiser
        made["actor"] = Optimiser(agent.actor.named_parameters(), actor, updates)
        made["critic"] = Optimiser(agent.critic.named_parameters(), critic, updates)
    return made


def _gradient(parameter: Tensor) -> Tensor:
    assert parameter.grad is not None, f"a parameter of shape {parameter.shape} is in no loss"
    return parameter.grad
