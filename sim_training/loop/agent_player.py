"""The agent in training, as a player of parallel simulators."""

import torch

from mvmwm_core.models.agent import Agent
from sim_training.playing.rollout import Array, Episode


class AgentPlayer:
    def __init__(self, agent: Agent, simulators: int, explore: bool) -> None:
        self._agent, self._explore = agent, explore
        self._state = agent.world_model.rssm.initial(simulators)
        self._action = self._state.deter.new_zeros(simulators, agent.spaces.action_size)

    def __call__(self, pictures: Array, first: Array, told: Episode) -> Array:
        agent, device = self._agent, self._action.device
        seen = torch.as_tensor(pictures[:, : agent.spaces.control_views], device=device)
        is_first = torch.as_tensor(first, device=device)
        felt = told.get("proprioception")
        self._state, self._action = agent.act(
            self._state,
            self._action,
            seen,
            is_first,
            self._explore,
            None if felt is None else torch.as_tensor(felt, device=device),
        )
        return self._action.cpu().numpy()
