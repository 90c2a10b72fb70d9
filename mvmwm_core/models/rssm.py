"""The recurrent state-space model. Its one `step` serves training, acting and export."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mvmwm_core.config import WorldModelConfig
from mvmwm_core.models.latents import make_latent
from mvmwm_core.models.linear import Linear, looped


class State(NamedTuple):
    stoch: Tensor
    """This is z, the latent variables, flattened."""
    deter: Tensor
    """This is h, the recurrent state."""

    @property
    def features(self) -> Tensor:
        return torch.cat([self.stoch, self.deter], dim=-1)


def stack_states(states: list[State]) -> State:
    """Stack states along time."""
    return State(*(torch.stack(parts, dim=1) for parts in zip(*states, strict=True)))


class Rssm(nn.Module):
    loops_share_gradients = True
    """This is off where `step` is compiled, which fixes what its layers do."""

    def __init__(self, config: WorldModelConfig, action_size: int, embedding_size: int) -> None:
        super().__init__()
        self.config, self.latent = config, make_latent(config)
        self._padding = max(0, config.action_padding - action_size)
        stoch, hidden, deter = config.stoch_size, config.hidden, config.deter
        statistics = config.variables * self.latent.width
        self.input = Linear(stoch + action_size + self._padding, hidden)
        self.gates = Linear(hidden + deter, 3 * deter)
        self.gate_norm = nn.LayerNorm(3 * deter, eps=1e-3)
        self.prior_head = nn.Sequential(Linear(deter, hidden), nn.ELU(), Linear(hidden, statistics))
        self.posterior_head = nn.Sequential(
            Linear(deter + embedding_size, hidden), nn.ELU(), Linear(hidden, statistics)
        )

    def initial(self, batch: int) -> State:
        config, zeros = self.config, self.input.weight.new_zeros
        return State(zeros(batch, config.stoch_size), zeros(batch, config.deter))

    def transition(self, state: State, action: Tensor) -> Tensor:
        """Compute h' from (z, h, a), by a linear input with no activation and a normalised GRU."""
        x = self.input(F.pad(torch.cat([state.stoch, action], dim=-1), (0, self._padding)))
        gates = self.gate_norm(self.gates(torch.cat([x.float(), state.deter], dim=-1)).float())
        reset, candidate, update = gates.chunk(3, dim=-1)
        candidate = torch.tanh(reset.sigmoid() * candidate)
        return torch.lerp(state.deter, candidate, torch.sigmoid(update - 1))

    def prior(self, deter: Tensor) -> Tensor:
        """Return the latent's statistics (..., variables, width)."""
        return self._statistics(self.prior_head(deter))

    def posterior(self, deter: Tensor, embedding: Tensor) -> Tensor:
        return self._statistics(self.posterior_head(torch.cat([deter, embedding], dim=-1)))

    def step(
        self, state: State, action: Tensor, embedding: Tensor, is_first: Tensor, sample: bool
    ) -> tuple[State, Tensor]:
        """Return the posterior and its statistics, after `action` led to what is embedded."""
        keep = (~is_first).float()[:, None]
        deter = self.transition(State(state.stoch * keep, state.deter * keep), action * keep)
        statistics = self.posterior(deter, embedding)
        return State(self.latent.draw(statistics, sample), deter), statistics

    def observe(
        self, actions: Tensor, embeddings: Tensor, is_first: Tensor, sample: bool = True
    ) -> tuple[State, Tensor]:
        """Take a `step` for each row of (B, T) sequences, from the zero state."""
        state, states, statistics = self.initial(len(actions)), [], []
        steps = zip(actions.unbind(1), embeddings.unbind(1), is_first.unbind(1), strict=True)
        layers: list[nn.Module] = [self.input, self.gates, self.posterior_head]
        with looped(layers if self.loops_share_gradients else [], actions.shape[1], len(actions)):
            for inputs in steps:
                state, step_statistics = self.step(state, *inputs, sample)
                states.append(state)
                statistics.append(step_statistics)
        return stack_states(states), torch.stack(statistics, dim=1)

    def imagine(self, state: State, action: Tensor) -> State:
        """Take one step on the prior alone."""
        deter = self.transition(state, action)
        return State(self.latent.draw(self.prior(deter), sample=True), deter)

    def _statistics(self, flat: Tensor) -> Tensor:
        return flat.float().unflatten(-1, (self.config.variables, self.latent.width))
