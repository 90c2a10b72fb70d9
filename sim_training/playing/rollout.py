"""Plays episodes in parallel simulators, with any way of choosing actions."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim_training.envs.parallel import Envs
from sim_training.envs.seeds import Split, episode_seed

Array = NDArray[Any]
Episode = dict[str, Array]
"""Rows (T, ...), as `mvmwm_core.learning.batch` describes them, and the rest of `_FROM_INFO`."""
Finished = list[tuple[int, Episode]]
"""The episodes that ended at one step, with their numbers."""
Player = Callable[[Array, Array, dict[str, Array]], Array]
"""Each simulator's pictures, whether its episode starts, and the `_TOLD` it has, to actions."""

_TOLD = ("demo", "proprioception")
_FROM_INFO = ("expert", "state", "keypoints", "success", "distance", "angles", "proprioception")


def play(
    envs: Envs,
    player: Player,
    split: Split,
    seed: int,
    indices: Iterable[int],
    meanwhile: Callable[[], None] | None = None,
) -> Iterator[Finished]:
    """Play the numbered episodes. Yields after every step, with those that it finished.

    `meanwhile` is called during each step, while the simulators work. A player with `notes` keeps
    there more columns for each simulator's present row; an episode's last row lacks them.
    """
    waiting, count = iter(indices), envs.num_envs
    playing: list[int | None] = [None] * count
    rows: list[list[Episode]] = [[] for _ in range(count)]
    first = np.ones(count, bool)
    told: dict[str, Array] = {}
    rest = np.zeros(envs.action_space.shape or (), np.float32)

    def record(which: Array, info: dict[str, Array], **columns: Array) -> None:
        columns |= {key: info[key] for key in _FROM_INFO if key in info}
        for key in info.keys() & _TOLD:
            told.setdefault(key, info[key].copy())[which] = info[key][which]
        for env in np.flatnonzero(which):
            rows[env].append({key: column[env] for key, column in columns.items()})

    while True:
        if first.any():
            # A simulator with no episode left plays on unrecorded, as all must step together.
            for env in np.flatnonzero(first):
                playing[env], rows[env] = next(waiting, None), []
            if all(index is None for index in playing):
                return
            seeds: Any = [episode_seed(split, seed, index or 0) for index in playing]
            pictures, info = envs.reset(seed=seeds, options={"reset_mask": first.copy()})
            none = np.zeros(count, bool)
            record(
                first, info, pictures=pictures, action=rest, reward=info["reward"], terminal=none
            )
        action = player(pictures, first, told).astype(np.float32)
        envs.step_async(action)
        for episode, note in zip(rows, getattr(player, "notes", ()), strict=False):
            episode[-1] |= note
        if meanwhile:
            meanwhile()
        pictures, reward, terminal, truncated, info = envs.step_wait()
        record(
            np.ones(count, bool),
            info,
            pictures=pictures,
            action=action,
            reward=reward,
            terminal=terminal,
        )
        first = terminal | truncated
        yield [
            (index, _stack(rows[env]))
            for env, index in enumerate(playing)
            if first[env] and index is not None
        ]


def _stack(rows: list[Episode]) -> Episode:
    episode = {key: np.stack([row[key] for row in rows if key in row]) for key in rows[0]}
    return {k: v.astype(np.float32) if v.dtype == np.float64 else v for k, v in episode.items()}
