"""Rolls out any policy in parallel simulators, and records its episodes."""

from collections.abc import Callable, Generator, Iterable
from typing import Any

import numpy as np

from mvmwm_core.episodes import Array, Episode
from sim_training.envs.parallel import Envs, vector_env
from sim_training.envs.seeds import Split, episode_seed
from sim_training.envs.spec import EnvSpec

Rows = dict[str, Array]
"""This has the newest row of each simulator's episode, column by column."""
RolloutPolicy = Callable[[Rows], Rows]
"""It is given the newest rows, and returns each simulator's next `action`.
Anything else that it returns is added to those rows, so an episode's last row lacks it."""
Finished = list[tuple[int, Episode]]
"""These are the episodes that ended at one step, with their numbers."""
Steps = Generator[Finished, None, None]

_SHOWN = {"action", "proprioception", "demo"}
"""A policy is shown these columns, besides `pictures` and `is_first`."""


def roll_out(
    envs: Envs,
    policy: RolloutPolicy,
    split: Split,
    seed: int,
    numbers: Iterable[int],
    meanwhile: Callable[[], None] = lambda: None,
) -> Steps:
    """Play the numbered episodes, and yield after every step with those that it finished.

    `meanwhile` is called during each step, while the simulators work. The recorded action is the
    one in the environment's `info`, if it has one there, and otherwise the one that was sent.
    """
    waiting, count = iter(numbers), envs.num_envs
    playing: list[int | None] = [None] * count
    episodes: list[list[Episode]] = [[] for _ in range(count)]
    newest: Rows = {}
    first = np.ones(count, bool)
    no_action = np.zeros(envs.action_space.shape or (), np.float32)

    def record(which: Array, rows: Rows) -> None:
        for name in _SHOWN & rows.keys():
            newest.setdefault(name, rows[name].copy())[which] = rows[name][which]
        # Gymnasium adds a mask for each key of `info`, whose name starts with an underscore.
        recorded = [name for name in rows if name != "demo" and not name.startswith("_")]
        for env in np.flatnonzero(which):
            episodes[env].append({name: rows[name][env] for name in recorded})

    while True:
        if first.any():
            # A simulator with no episode left plays on unrecorded, as all must step together.
            for env in np.flatnonzero(first):
                playing[env], episodes[env] = next(waiting, None), []
            if all(number is None for number in playing):
                return
            seeds: Any = [episode_seed(split, seed, number or 0) for number in playing]
            images, info = envs.reset(seed=seeds, options={"reset_mask": first.copy()})
            start = {"pictures": images, "action": no_action, "terminal": np.zeros(count, bool)}
            record(first, start | info)
        outputs = policy(newest | {"pictures": images, "is_first": first})
        envs.step_async(action := outputs.pop("action").astype(np.float32))
        for name, column in outputs.items():
            for episode, value in zip(episodes, column, strict=True):
                episode[-1][name] = value
        meanwhile()
        images, reward, terminal, truncated, info = envs.step_wait()
        step = {"pictures": images, "reward": reward, "terminal": terminal}
        record(np.ones(count, bool), {"action": action} | info | step)
        first = terminal | truncated
        yield [
            (number, _stack(episodes[env]))
            for env, number in enumerate(playing)
            if first[env] and number is not None
        ]


def roll_out_in(
    spec: EnvSpec,
    count: int,
    policy: RolloutPolicy,
    split: Split,
    seed: int,
    numbers: Iterable[int],
) -> Steps:
    """Do the same in `count` simulators of its own, which end with it."""
    with vector_env(spec, count) as envs:
        yield from roll_out(envs, policy, split, seed, numbers)


def _stack(rows: list[Episode]) -> Episode:
    episode = {name: np.stack([row[name] for row in rows if name in row]) for name in rows[0]}
    return {k: v.astype(np.float32) if v.dtype == np.float64 else v for k, v in episode.items()}
