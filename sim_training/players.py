"""Ways of choosing actions for parallel simulators that need no PyTorch."""

import numpy as np

from mvmwm_core.policy.policy import Policy, RecurrentState
from sim_training.rollout import Array, Episode


def demonstrate(pictures: Array, first: Array, demo: Array) -> Array:
    return demo


class RandomPlayer:
    """Holds each uniformly random action for a few steps, so that the arm gets somewhere."""

    _CHANGE = 0.4

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._action = np.zeros(1)

    def __call__(self, pictures: Array, first: Array, demo: Array) -> Array:
        change = first | (self._rng.random(len(first)) < self._CHANGE)
        fresh = self._rng.uniform(-1, 1, demo.shape)
        self._action = np.where(change[:, None], fresh, self._action)
        return self._action


class PolicyPlayer:
    """An exported policy, with a memory for each simulator. It is given the pictures alone."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._states: dict[int, RecurrentState | None] = {}
        self.notes: list[Episode] = []
        """For each simulator, the `surprise` at its last picture."""

    def __call__(self, pictures: Array, first: Array, demo: Array) -> Array:
        policy, manifest, actions = self._policy, self._policy.manifest, []
        self.notes.clear()
        for env, views in enumerate(pictures):
            policy.state = None if first[env] else self._states[env]
            action = policy.step(dict(zip(manifest.cameras, views, strict=True)))
            self._states[env] = policy.state
            self.notes.append({"surprise": np.array(policy.surprise())})
            actions.append(manifest.action.encode(action))
        return np.stack(actions)
