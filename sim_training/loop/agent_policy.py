"""The agent in training, as a policy for parallel simulators."""

import torch

from mvmwm_core.learning.learner import Learner
from sim_training.rollout.episodes import Rows

_INPUTS = ("pictures", "action", "is_first", "proprioception")


class AgentPolicy:
    def __init__(self, learner: Learner, simulators: int, explore: bool) -> None:
        self._learner, self._explore = learner, explore
        self._state = learner.agent.world_model.rssm.initial(simulators)

    def __call__(self, rows: Rows) -> Rows:
        learner = self._learner
        rows = rows | {"pictures": rows["pictures"][:, : learner.agent.spaces.control_views]}
        inputs = {k: torch.as_tensor(rows[k], device=learner.device) for k in _INPUTS if k in rows}
        self._state, action = learner.act(self._state, inputs, self._explore)
        return {"action": action.cpu().numpy()}
