"""An agent with its four optimisers: the updates as a training loop calls them."""

from typing import Literal

import torch
from torch import Tensor

from mvmwm_core.errors import MvmwmError
from mvmwm_core.learning.augment import augment
from mvmwm_core.learning.batch import Batch, Metrics
from mvmwm_core.learning.behaviour import behaviour_losses
from mvmwm_core.learning.dynamics import dynamics_loss
from mvmwm_core.learning.optimiser import Optimiser
from mvmwm_core.learning.precision import has_bfloat16
from mvmwm_core.learning.representation import representation_loss
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.rssm import State

Precision = Literal["auto", "bfloat16", "float32"]


class NonFiniteError(MvmwmError):
    """A loss or its gradient was not finite; the weights it would have changed are untouched."""


class Learner:
    def __init__(
        self,
        agent: Agent,
        representation_updates: int,
        control_updates: int,
        precision: Precision = "auto",
    ) -> None:
        """The two numbers are of all updates to come, which annealed learning rates need."""
        self.agent, config = agent, agent.config
        self.device = agent.reward_scale.device
        self.bfloat16 = (
            has_bfloat16(self.device) if precision == "auto" else precision == "bfloat16"
        )
        self.optimisers = {
            "autoencoder": Optimiser(
                agent.autoencoder,
                config.autoencoder.optimiser,
                representation_updates,
                decay_all=True,
            ),
            "world_model": Optimiser(
                agent.world_model, config.world_model.optimiser, control_updates
            ),
            "actor": Optimiser(agent.actor, config.behaviour.actor_optimiser, control_updates),
            "critic": Optimiser(agent.critic, config.behaviour.critic_optimiser, control_updates),
        }

    def update_representation(self, clips: Batch) -> Metrics:
        agent = self.agent
        clips = {**clips, "pictures": augment(clips["pictures"], agent.config.augment)}
        with self._autocast():
            loss, metrics = representation_loss(agent.autoencoder, agent.config.autoencoder, clips)
        self._step("autoencoder", loss)
        return _detached(metrics)

    @torch.no_grad()
    def encode(self, pictures: Tensor) -> Tensor:
        """Frozen features (B, T, N, D) of augmented control views (B, T, V, S, S, 3)."""
        flat = augment(pictures, self.agent.config.augment).flatten(0, 1)
        with self._autocast():
            return self.agent.autoencoder.encoder(flat).unflatten(0, pictures.shape[:2])

    def update_control(self, batch: Batch) -> Metrics:
        """The world model, then the actor and the critic, on a batch that has `tokens`."""
        metrics, states = self.update_dynamics(batch)
        return metrics | self.update_behaviour(states, batch)

    def update_dynamics(self, batch: Batch) -> tuple[Metrics, State]:
        model, config = self.agent.world_model, self.agent.config.world_model
        with self._autocast():
            loss, metrics, states = dynamics_loss(model, config, batch)
        self._step("world_model", loss)
        return _detached(metrics), states

    def update_behaviour(self, states: State, batch: Batch) -> Metrics:
        agent = self.agent
        with self._autocast():
            losses = behaviour_losses(agent, states, batch)
        self._step("actor", losses.actor)
        self._step("critic", losses.critic)
        agent.reward_scale.copy_(losses.reward_scale)
        if (self.optimisers["critic"].updates - 1) % agent.config.behaviour.target_every == 0:
            agent.target_critic.load_state_dict(agent.critic.state_dict())
        return _detached(losses.metrics)

    def state_dict(self) -> dict[str, Tensor]:
        """Weights, optimisers and PyTorch's random state, flat, as `<owner>:<name>`."""
        parts = {name: optimiser.state_dict() for name, optimiser in self.optimisers.items()}
        parts |= {"agent": self.agent.state_dict(), "random": {"cpu": torch.get_rng_state()}}
        if self.device.type == "cuda":
            parts["random"]["cuda"] = torch.cuda.get_rng_state(self.device)
        return {f"{owner}:{k}": v for owner, part in parts.items() for k, v in part.items()}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        self.agent.load_state_dict(owned_by("agent", tensors))
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(owned_by(name, tensors))
        torch.set_rng_state(tensors["random:cpu"])
        if self.device.type == "cuda" and "random:cuda" in tensors:
            torch.cuda.set_rng_state(tensors["random:cuda"], self.device)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def _step(self, name: str, loss: Tensor) -> None:
        if not self.optimisers[name].step(loss):
            raise NonFiniteError(f"the {name} loss or its gradient is not finite")


def owned_by(owner: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """One owner's part of `Learner.state_dict`."""
    prefix = f"{owner}:"
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _detached(metrics: Metrics) -> Metrics:
    return {name: value.detach() for name, value in metrics.items()}
