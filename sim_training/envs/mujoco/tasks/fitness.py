"""Whether a user's task can be learned. Only training asks, so `mvmwm expert` can show why not."""

from collections import Counter

import numpy as np

from mvmwm_core.errors import ConfigError
from sim_training.envs.mujoco.task import Task

_EPISODES = 20


def require_able_expert(name: str, kind: type[Task]) -> None:
    """It must succeed at least once."""
    task, failures = kind(None), Counter[str]()
    for seed in range(_EPISODES):
        task.reset(np.random.default_rng(seed))
        if not (failure := _failure(task)):
            return
        failures[failure] += 1
    causes = "; ".join(f"in {count}, {cause}" for cause, count in failures.most_common())
    raise ConfigError(
        f"the expert of the task {name} succeeds in 0 of {_EPISODES} episodes, so its demos would "
        f"teach nothing: {causes}. Watch it with `mvmwm expert {name}`"
    )


def _failure(task: Task) -> str:
    """Play an episode, and say why the expert failed. The answer is empty if it succeeded."""
    if task.success:
        return "`success` was true before it moved"
    gripped = False
    for _ in range(task.max_steps):
        if not task.execute(task.expert()):
            return "a step was out of reach, or the physics diverged"
        if task.success:
            return ""
        if task.lost:
            return "the episode was `lost`"
        gripped |= task.held
    if gripped:
        return f"it gripped the object, but `success` stayed false for {task.max_steps} steps"
    return "it never gripped the object (see `waypoint`, the site `grip` and the object's size)"
