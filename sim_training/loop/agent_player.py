"""The agent in training, as a player of parallel simulators."""

import torch

from mvmwm_core.learning.learner import Learner
from sim_training.playing.rollout import Array, Episode


class AgentPlayer:
    def __init__(self, learner: Learner, simulators: int, explore: bool) -> None:
        self._learner, self._explore, agent = learner, explore, learner.agent
        state = agent.world_model.rssm.initial(simulators)
        action = state.deter.new_zeros(simulators, agent.spaces.action_size)
        self._last = state._asdict() | {"action": action}

    def __call__(self, pictures: Array, first: Array, told: Episode) -> Array:
        learner = self._learner
        sensed = {"pictures": pictures[:, : learner.agent.spaces.control_views], "is_first": first}
        if "proprioception" in told:
            sensed["proprioception"] = told["proprioception"]
        step = {key: torch.as_tensor(value, device=learner.device) for key, value in sensed.items()}
        self._last = learner.act(self._last | step, self._explore)
        return self._last["action"].cpu().numpy()
