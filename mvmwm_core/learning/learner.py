"""An agent with its optimisers: the updates as a training loop calls them."""

from functools import partial

import torch
from torch import Tensor

from mvmwm_core.config import Precision
from mvmwm_core.errors import MvmwmError
from mvmwm_core.learning.augment import augment, copies_of_first_view
from mvmwm_core.learning.batch import Batch, Metrics
from mvmwm_core.learning.behaviour import behaviour_losses
from mvmwm_core.learning.compiled import CompiledParts, Graphs, Work, why_not_compile
from mvmwm_core.learning.dynamics import dynamics_loss
from mvmwm_core.learning.hardware import has_bfloat16
from mvmwm_core.learning.imitation import imitation_loss, imitation_parameters
from mvmwm_core.learning.optimiser import Optimiser
from mvmwm_core.learning.ranks import average, follow_first
from mvmwm_core.learning.representation import encoder_loss
from mvmwm_core.models.agent import Agent
from mvmwm_core.models.rssm import State


class NonFiniteError(MvmwmError):
    """A loss or its gradient was not finite; the weights it would have changed are untouched."""


class Learner:
    def __init__(
        self,
        agent: Agent,
        representation_updates: int,
        control_updates: int,
        precision: Precision = "auto",
        compiled: bool = False,
    ) -> None:
        """The two numbers are of all updates to come, which annealed learning rates need.

        `compiled` is `torch.compile` wherever that works, and on a GPU also CUDA graphs.
        """
        self.agent = agent
        self.device = agent.reward_scale.device
        self.bfloat16 = (
            has_bfloat16(self.device) if precision == "auto" else precision == "bfloat16"
        )
        if self.bfloat16:
            agent.autoencoder.narrow_constants(torch.bfloat16)
        follow_first(agent)
        self.optimisers = _optimisers(agent, representation_updates, control_updates)
        self._compiled = compiled and not why_not_compile(self.device)
        self._work: dict[str, Work] = {
            "autoencoder": self._representation,
            "features": self._features,
            "world model": self._dynamics,
            "actor or critic": self._behaviour,
            "imitation": self._imitation,
        }
        if self._compiled:
            parts = CompiledParts(agent)
            self._work = {name: parts.in_use()(work) for name, work in self._work.items()}
        self._work |= {"exploring": partial(self._act, True), "acting": partial(self._act, False)}
        if compiled and self.device.type == "cuda":
            graphs = Graphs()
            self._work = {name: graphs.of(work) for name, work in self._work.items()}

    def update_representation(self, clips: Batch) -> Metrics:
        return self._update("autoencoder", clips)

    def encode(self, pictures: Tensor) -> Tensor:
        """Frozen features (B, T, N, D) of augmented control views (B, T, V, S, S, 3)."""
        return self._work["features"]({"pictures": pictures})["tokens"]

    def update_control(self, batch: Batch) -> Metrics:
        """The world model, then the actor and the critic, on a batch that has `tokens`."""
        if self.agent.config.learner == "bc":
            return self._update("imitation", batch)
        metrics, states = self.update_dynamics(batch)
        return metrics | self.update_behaviour(states, batch)

    def update_dynamics(self, batch: Batch) -> tuple[Metrics, State]:
        metrics = self._update("world model", batch)
        return metrics, State(*map(metrics.pop, State._fields))

    def update_behaviour(self, states: State, batch: Batch) -> Metrics:
        used = {key: batch[key] for key in ("terminal", "expert", "clone") if key in batch}
        return self._update("actor or critic", used | states._asdict())

    def act(self, step: Batch, explore: bool) -> Batch:
        """`Agent.act`, by its arguments' names, with the state's parts for the state. Every call
        has the same number of simulators. The result is the next state's parts and `action`."""
        return self._work["exploring" if explore else "acting"](step)

    def state_dict(self) -> dict[str, Tensor]:
        """Weights, optimisers and PyTorch's random state, flat, as `<owner>:<name>`."""
        parts = {name: optimiser.state_dict() for name, optimiser in self.optimisers.items()}
        parts |= {"agent": self.agent.state_dict(), "random": {"cpu": torch.get_rng_state()}}
        return {f"{owner}:{k}": v for owner, part in parts.items() for k, v in part.items()}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        self.agent.load_state_dict(owned_by("agent", tensors))
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(owned_by(name, tensors))
        torch.set_rng_state(tensors["random:cpu"])

    def _update(self, name: str, batch: Batch) -> Metrics:
        metrics = self._work[name](batch)
        # The only wait for the device, and after the update's last step.
        if not metrics.pop("applied"):
            raise NonFiniteError(f"the {name} loss or its gradient is not finite")
        return metrics

    def _representation(self, clips: Batch) -> Metrics:
        model, config = self.agent.autoencoder, self.agent.config
        clips = copies_of_first_view(clips) if config.augment.copies else clips
        clips = clips | {"pictures": augment(clips["pictures"], config.augment)}
        with self._autocast():
            loss, metrics = encoder_loss(model, config, clips)
        return _detached(metrics) | {"applied": self.optimisers["autoencoder"].step(loss)}

    @torch.no_grad()
    def _features(self, batch: Batch) -> Batch:
        flat = augment(batch["pictures"], self.agent.config.augment).flatten(0, 1)
        with self._autocast():
            tokens = self.agent.autoencoder.frozen_part(flat)
        return {"tokens": tokens.unflatten(0, batch["pictures"].shape[:2])}

    def _dynamics(self, batch: Batch) -> Metrics:
        model, config = self.agent.world_model, self.agent.config.world_model
        with self._autocast():
            loss, metrics, states = dynamics_loss(model, config, self._tuned(batch))
        applied = self.optimisers["world_model"].step(loss)
        return _detached(metrics) | states._asdict() | {"applied": applied}

    def _imitation(self, batch: Batch) -> Metrics:
        with self._autocast():
            loss = imitation_loss(self.agent, self._tuned(batch))
        return {"actor_bc": loss.detach(), "applied": self.optimisers["world_model"].step(loss)}

    def _tuned(self, batch: Batch) -> Batch:
        tokens = self.agent.autoencoder.tuned_part(batch["tokens"].flatten(0, 1))
        return batch | {"tokens": tokens.unflatten(0, batch["reward"].shape)}

    def _behaviour(self, batch: Batch) -> Metrics:
        agent, critic = self.agent, self.optimisers["critic"]
        # A compiled step, like oneDNN's, makes the gradient of every weight that has one, asked for
        # or not. Autocast, though, keeps its casts only of such weights.
        agent.world_model.requires_grad_(self.bfloat16 and not self._compiled)
        with self._autocast():
            losses = behaviour_losses(agent, State(batch["stoch"], batch["deter"]), batch)
        applied = critic.step(losses.critic, self.optimisers["actor"].step(losses.actor))
        agent.world_model.requires_grad_(True)

        average([losses.reward_scale])
        agent.reward_scale.copy_(losses.reward_scale.where(applied, agent.reward_scale))
        due = applied & ((critic.updates - 1) % agent.config.behaviour.target_every == 0)
        for target, new in zip(
            agent.target_critic.parameters(), agent.critic.parameters(), strict=True
        ):
            target.copy_(new.detach().where(due, target))
        return _detached(losses.metrics) | {"applied": applied}

    def _act(self, explore: bool, step: Batch) -> Batch:
        rest = {key: value for key, value in step.items() if key not in State._fields}
        state, action = self.agent.act(State(step["stoch"], step["deter"]), explore=explore, **rest)
        return state._asdict() | {"action": action}

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)


def _optimisers(agent: Agent, representation_updates: int, updates: int) -> dict[str, Optimiser]:
    config, behaviour, made = agent.config, agent.config.behaviour, {}
    if encoder := list(agent.autoencoder.named_parameters()):
        settings = config.autoencoder.optimiser
        made["autoencoder"] = Optimiser(encoder, settings, representation_updates, decay_all=True)
    imitates = config.learner == "bc"
    model = imitation_parameters(agent) if imitates else dict(agent.world_model.named_parameters())
    model |= agent.autoencoder.tuned_parameters()
    made["world_model"] = Optimiser(model.items(), config.world_model.optimiser, updates)
    if imitates:
        return made
    return made | {
        "actor": Optimiser(agent.actor.named_parameters(), behaviour.actor_optimiser, updates),
        "critic": Optimiser(agent.critic.named_parameters(), behaviour.critic_optimiser, updates),
    }


def owned_by(owner: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """One owner's part of `Learner.state_dict`."""
    prefix = f"{owner}:"
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def _detached(metrics: Metrics) -> Metrics:
    return {name: value.detach() for name, value in metrics.items()}
