"""The ways of choosing actions for parallel simulators that need no PyTorch."""

import numpy as np

from mvmwm_core.config import Spaces
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.policy import Policy, RecurrentState
from sim_training.rollout.episodes import Rows


def demonstrate(rows: Rows) -> Rows:
    """Take the action that the simulator's own demonstrator suggests."""
    return {"action": rows["demo"]}


class RandomPolicy:
    """Holds each uniformly random action for a few steps, so that it gets somewhere."""

    _CHANGE = 0.4

    def __init__(self, rng: np.random.Generator, spaces: Spaces) -> None:
        self._rng, self._spaces = rng, spaces
        self._action = np.zeros(1)

    def __call__(self, rows: Rows) -> Rows:
        count, size = len(rows["is_first"]), self._spaces.action_size
        change = rows["is_first"] | (self._rng.random(count) < self._CHANGE)
        fresh = self._rng.uniform(-1, 1, (count, size))
        if self._spaces.discrete:
            fresh = np.eye(size)[fresh.argmax(1)]
        self._action = np.where(change[:, None], fresh, self._action)
        return {"action": self._action}


class ExportedPolicy:
    """Runs a bundle with a memory for each simulator, and notes its `surprise` at each image."""

    def __init__(self, bundle: Bundle) -> None:
        self._policy = Policy(bundle, provider="cpu")
        self._states: dict[int, RecurrentState | None] = {}

    def __call__(self, rows: Rows) -> Rows:
        policy, actions, surprises = self._policy, [], []
        for env, images in enumerate(rows["pictures"]):
            policy.state = None if rows["is_first"][env] else self._states[env]
            pose = rows["proprioception"][env] if "proprioception" in rows else None
            actions.append(policy.act(images, rows["action"][env], pose))
            surprises.append(policy.surprise())
            self._states[env] = policy.state
        return {"action": np.stack(actions), "surprise": np.array(surprises)}
