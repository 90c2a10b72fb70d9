"""DeepMind Control and Atari from pixels, as `dmc/cartpole-balance` and `atari/pong` name them."""

from typing import Literal, get_args

Suite = Literal["dmc", "atari"]
SUITES: tuple[Suite, ...] = get_args(Suite)


def suite_of(task: str) -> Suite | None:
    return next((suite for suite in SUITES if task.startswith(f"{suite}/")), None)
