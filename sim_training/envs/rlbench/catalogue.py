"""The five tasks in RLBench's terms, with the paper's dense rewards."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mvmwm_core.policy.action import Vector
from sim_training.envs.spec import EnvSpec

MAX_STEPS = 150
_CARRY_HEIGHT, _OUT_HEIGHT = 1.0, 1.12
_NEAR = 0.9


@dataclass
class Situation:
    """The rewards depend on these, through one episode. Positions are in the world."""

    placed_at: Vector
    """The object was here after the task was placed."""
    sensor: Vector
    """This is the task's proximity sensor, `success`."""
    tip: Vector
    thing: Vector
    held: bool = False
    detected: bool = False
    was_lifted: bool = False


def _near(a: Vector, b: Vector, height: float | None = None) -> float:
    """Return exp(-distance), to `b` or to the point above it at that `height`."""
    return float(np.exp(-np.linalg.norm(a - (b if height is None else np.append(b[:2], height)))))


def _fetch_and_bring(now: Situation, height: float | None = None) -> float:
    return 1 + _near(now.thing, now.sensor, height) if now.held else _near(now.thing, now.tip)


def _phone(now: Situation) -> float:
    return 4.0 - now.held if now.detected else _fetch_and_bring(now)


def _rubbish(now: Situation) -> float:
    if not now.held:
        return 4.0 if now.detected else _near(now.thing, now.tip)
    rising = _near(now.thing, now.placed_at, _CARRY_HEIGHT)
    now.was_lifted |= rising > _NEAR
    return 2 + _near(now.thing, now.sensor, _CARRY_HEIGHT) if now.was_lifted else 1 + rising


class Entry(NamedTuple):
    name: str
    """This names the task's module, its model file and its folder of stored demos."""
    thing: str = ""
    reward: Callable[[Situation], float] = _fetch_and_bring
    rotates: bool = False


ENTRIES = {
    "pick_cup": Entry("pick_up_cup", "cup1"),
    "phone_on_base": Entry("phone_on_base", "phone", _phone),
    "put_rubbish_in_bin": Entry("put_rubbish_in_bin", "rubbish", _rubbish),
    "take_umbrella_out": Entry(
        "take_umbrella_out_of_umbrella_stand",
        "umbrella",
        lambda now: _fetch_and_bring(now, _OUT_HEIGHT),
    ),
    "stack_wine": Entry("stack_wine", "wine_bottle", rotates=True),
}


def entry_of(task: str) -> Entry:
    """Stored demos may be of any other task, under RLBench's own name for it."""
    return ENTRIES.get(task, Entry(task))


def may_rotate(spec: EnvSpec) -> bool:
    """Tell whether the actions rotate the tool. RLBench's demos always do, so key poses must."""
    return entry_of(spec.task).rotates or bool(spec.key_poses)
