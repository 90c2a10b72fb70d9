"""Ways of choosing actions for parallel simulators that need no PyTorch."""

import numpy as np

from mvmwm_core.config import Spaces
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.policy import Policy, RecurrentState
from sim_training.playing.rollout import Array, Episode


def demonstrate(pictures: Array, first: Array, told: Episode) -> Array:
    return told["demo"]


class RandomPlayer:
    """Holds each uniformly random action for a few steps, so that it gets somewhere."""

    _CHANGE = 0.4

    def __init__(self, rng: np.random.Generator, spaces: Spaces) -> None:
        self._rng, self._spaces = rng, spaces
        self._action = np.zeros(1)

    def __call__(self, pictures: Array, first: Array, told: Episode) -> Array:
        change = first | (self._rng.random(len(first)) < self._CHANGE)
        fresh = self._rng.uniform(-1, 1, (len(first), self._spaces.action_size))
        if self._spaces.discrete:
            fresh = np.eye(self._spaces.action_size)[fresh.argmax(1)]
        self._action = np.where(change[:, None], fresh, self._action)
        return self._action


class PolicyPlayer:
    """An exported policy, with a memory for each simulator."""

    def __init__(self, bundle: Bundle) -> None:
        self._policy = Policy(bundle, provider="cpu")
        self._states: dict[int, RecurrentState | None] = {}
        self.notes: list[Episode] = []
        """For each simulator, the `surprise` at its last picture."""

    def __call__(self, pictures: Array, first: Array, told: Episode) -> Array:
        policy, felt, actions = self._policy, told.get("proprioception"), []
        self.notes.clear()
        for env, views in enumerate(pictures):
            policy.state = None if first[env] else self._states[env]
            actions.append(policy.act(views, None, None if felt is None else felt[env]))
            self._states[env] = policy.state
            self.notes.append({"surprise": np.array(policy.surprise())})
        return np.stack(actions)
