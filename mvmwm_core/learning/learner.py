"""An agent with its optimisers. Each update is one of the steps of the paper's algorithm."""

import functools
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import torch
from torch import Tensor

from mvmwm_core.config import Precision
from mvmwm_core.errors import MvmwmError
from mvmwm_core.learning.augment import augment, copies_of_first_view
from mvmwm_core.learning.behaviour import behaviour_losses
from mvmwm_core.learning.compiled import CompiledParts, Graphs, why_not_compile
from mvmwm_core.learning.distributed import average, broadcast_weights
from mvmwm_core.learning.dynamics import dynamics_loss
from mvmwm_core.learning.hardware import has_bfloat16
from mvmwm_core.learning.imitation import imitation_loss
from mvmwm_core.learning.optimiser import make_optimisers
from mvmwm_core.learning.representation import representation_loss
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.batch import Batch, Metrics
from mvmwm_core.models.rssm import State

T = TypeVar("T")

FOR_ACTOR_CRITIC = ("terminal", "has_reward", "expert", "has_expert")
"""Of a batch, the actor and the critic need only these columns."""


class NonFiniteError(MvmwmError):
    """A loss or its gradient was not finite; the weights it would have changed are untouched."""


def graphed(method: Callable[..., T]) -> Callable[..., T]:
    """Replay a method as one CUDA graph, where the learner has graphs."""

    @functools.wraps(method)
    def call(self: "Learner", *arguments: Any) -> T:
        run = self.graphs.run if self.graphs else operator.call
        return run(method, self, *arguments)

    return call


def update(method: Callable[..., tuple[Tensor, T]]) -> Callable[..., T]:
    """An update is `graphed`. It returns whether it was applied, and then what its caller gets.

    It never waits for the device itself, so the check here is the only wait.
    """
    step = graphed(method)

    @functools.wraps(method)
    def call(*arguments: Any) -> T:
        applied, result = step(*arguments)
        if not applied:
            raise NonFiniteError(f"the loss or the gradient in {method.__name__} is not finite")
        return result

    return call


class Learner:
    def __init__(
        self,
        agent: Agent,
        encoder_updates: int,
        control_updates: int,
        precision: Precision = "auto",
        fast: bool = False,
    ) -> None:
        """The two numbers count all updates to come, which annealed learning rates need.

        `fast` asks for `torch.compile` wherever that works, and on a GPU also for CUDA graphs.
        """
        self.agent, self.device = agent, agent.reward_scale.device
        automatic = precision == "auto" and has_bfloat16(self.device)
        self.bfloat16 = automatic or precision == "bfloat16"
        if self.bfloat16:
            agent.encoder.backbone.cast_frozen_weights(torch.bfloat16)
        broadcast_weights(agent)
        self.optimisers = make_optimisers(agent, encoder_updates, control_updates)
        self._parts = CompiledParts(agent) if fast and not why_not_compile(self.device) else None
        self.graphs = Graphs() if fast and self.device.type == "cuda" else None

    @update
    def update_encoder(self, clips: Batch) -> tuple[Tensor, Metrics]:
        """Learn to represent images, from short clips of all views."""
        config = self.agent.config
        clips = copies_of_first_view(clips) if config.augment.copies else clips
        clips = clips | {"pictures": augment(clips["pictures"], config.augment)}
        with self._fast_forward_pass():
            loss, metrics = representation_loss(self.agent.encoder, config.encoder, clips)
        return self.optimisers["autoencoder"].step(loss), _detached(metrics)

    @graphed
    @torch.no_grad()
    def encode(self, images: Tensor) -> Tensor:
        """Augment control views (B, T, V, S, S, 3), and return their frozen tokens (B, T, N, D)."""
        augmented = augment(images, self.agent.config.augment).flatten(0, 1)
        with self._fast_forward_pass():
            return self.agent.encoder.frozen_part(augmented).unflatten(0, images.shape[:2])

    def update_control(self, batch: Batch) -> Metrics:
        """Learn to act, from sequences whose `tokens` came from `encode`."""
        if self.agent.config.learner == "bc":
            return self.update_imitation(batch)
        metrics, posterior = self.update_world_model(batch)
        columns = {name: batch[name] for name in FOR_ACTOR_CRITIC}
        return metrics | self.update_actor_critic(posterior, columns)

    @update
    def update_world_model(self, batch: Batch) -> tuple[Tensor, tuple[Metrics, State]]:
        """Learn the dynamics, and return the posterior states to imagine from."""
        model, config = self.agent.world_model, self.agent.config.world_model
        with self._fast_forward_pass():
            loss, metrics, posterior = dynamics_loss(model, config, self._fine_tuned(batch))
        return self.optimisers["world_model"].step(loss), (_detached(metrics), posterior)

    @update
    def update_actor_critic(self, posterior: State, batch: Batch) -> tuple[Tensor, Metrics]:
        """Learn from futures that are imagined from the posterior states."""
        agent, actor, critic = self.agent, self.optimisers["actor"], self.optimisers["critic"]
        # A compiled step, like oneDNN's, makes the gradient of every weight that has one, asked for
        # or not. Autocast, though, keeps its casts only of such weights.
        agent.world_model.requires_grad_(self.bfloat16 and not self._parts)
        with self._fast_forward_pass():
            losses = behaviour_losses(agent, posterior, batch)
        applied = critic.step(losses.critic, allowed=actor.step(losses.actor))
        agent.world_model.requires_grad_(True)

        average([losses.reward_scale])
        agent.reward_scale.copy_(losses.reward_scale.where(applied, agent.reward_scale))
        is_due = (critic.updates - 1) % agent.config.behaviour.target_every == 0
        agent.update_target_critic(applied & is_due)
        return applied, _detached(losses.metrics)

    @update
    def update_imitation(self, batch: Batch) -> tuple[Tensor, Metrics]:
        """Learn only to clone the expert, from single frames."""
        with self._fast_forward_pass():
            loss = imitation_loss(self.agent, self._fine_tuned(batch))
        return self.optimisers["world_model"].step(loss), {"actor_bc": loss.detach()}

    @graphed
    def act(self, state: State, rows: Batch, explore: bool) -> tuple[State, Tensor]:
        """Call `Agent.act`. Every call must be for the same number of simulators."""
        inputs = rows["action"], rows["pictures"], rows["is_first"]
        return self.agent.act(state, *inputs, explore, rows.get("proprioception"))

    def _fine_tuned(self, batch: Batch) -> Batch:
        """Pass the frozen tokens through any blocks of the encoder that control trains too."""
        tokens = self.agent.encoder.backbone.tuned_part(batch["tokens"].flatten(0, 1))
        return batch | {"tokens": tokens.unflatten(0, batch["tokens"].shape[:2])}

    @contextmanager
    def _fast_forward_pass(self) -> Iterator[None]:
        """Compute in bfloat16 and on the compiled parts, as far as the learner has them."""
        parts = self._parts.in_use() if self._parts else nullcontext()
        with parts, torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            yield

    def state_dict(self) -> dict[str, Tensor]:
        """Return the weights, the optimisers and PyTorch's random state, as `<owner>:<name>`."""
        parts = {name: optimiser.state_dict() for name, optimiser in self.optimisers.items()}
        parts |= {"agent": self.agent.weights(), "random": {"cpu": torch.get_rng_state()}}
        return {f"{owner}:{k}": v for owner, part in parts.items() for k, v in part.items()}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        self.agent.load_weights(owned_by("agent", tensors), "the checkpoint")
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(owned_by(name, tensors))
        torch.set_rng_state(tensors["random:cpu"])


def owned_by(owner: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return one owner's part of `Learner.state_dict`."""
    prefix = f"{owner}:"
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _detached(metrics: Metrics) -> Metrics:
    return {name: value.detach() for name, value in metrics.items()}
