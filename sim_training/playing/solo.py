"""Plays episodes in processes that each have a simulator and a player of their own.

For a player that doesn't learn. No simulator waits for the others' steps or resets, and choosing
the actions takes all cores too.
"""

import time
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any

import gymnasium

from sim_training.envs.parallel import Make, in_processes
from sim_training.envs.seeds import Split
from sim_training.envs.split_step import SplitStep
from sim_training.playing.rollout import Finished, Player, play

_TURN_SECONDS = 0.25


def play_apart(
    make: Make, new_player: Callable[[], Player], split: Split, seed: int, episodes: int, count: int
) -> Generator[Finished, None, None]:
    """As `play` does, in `count` processes, but it yields a few times a second."""
    shares = (range(first, episodes, count) for first in range(count))
    makers: list[Make] = [partial(_Soloist, make, new_player, split, seed, s) for s in shares]
    with in_processes(makers) as soloists:
        while episodes:
            finished = [episode for turn in soloists.call("take_turn") for episode in turn]
            episodes -= len(finished)
            yield finished


class _Soloist(gymnasium.Wrapper[Any, Any, Any, Any]):
    def __init__(
        self, make: Make, new_player: Callable[[], Player], split: Split, seed: int, share: range
    ) -> None:
        super().__init__(env := make())

        # A generator, so that the copy that Gymnasium makes in the parent builds no player.
        def steps() -> Iterator[Finished]:
            yield from play(SplitStep([lambda: env]), new_player(), split, seed, share)

        self._steps = steps()

    def take_turn(self) -> Finished:
        deadline, finished = time.monotonic() + _TURN_SECONDS, []
        for step in self._steps:
            finished += step
            if time.monotonic() > deadline:
                break
        return finished
