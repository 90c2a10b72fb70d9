"""The tasks by name, as single environments and as groups of parallel processes."""

import functools
import multiprocessing
import random
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import gymnasium
from gymnasium.vector import AsyncVectorEnv, AutoresetMode

from mvmwm_core.errors import ConfigError
from sim_training.envs.demonstrator import NoisyDemonstrator
from sim_training.envs.mujoco.env import Info, TaskEnv
from sim_training.envs.mujoco.pick_cup import PickCup
from sim_training.envs.worlds import World

TASKS = {"pick_cup": PickCup}


def task_type(name: str) -> type[PickCup]:
    if name not in TASKS:
        raise ConfigError(f"there is no task {name!r}; choose from {', '.join(TASKS)}")
    return TASKS[name]


def make_env(task: str = "pick_cup", world: World | None = None, **options: Any) -> TaskEnv:
    """`options` are those of `TaskEnv`."""
    return TaskEnv(task_type(task)(world), **options)


for _task in TASKS:
    gymnasium.register(f"mvmwm/{_task}-v0", f"{__name__}:make_env", kwargs={"task": _task})


@contextmanager
def parallel_envs(count: int, task: str, **options: Any) -> Iterator[AsyncVectorEnv]:
    """`count` environments, each in its own process. The caller resets them."""
    # Forking from a server that holds only the simulator shares its imports, and none of
    # PyTorch's threads.
    multiprocessing.set_forkserver_preload([__name__])
    make = functools.partial(_make_in_worker, task, **options)
    envs = AsyncVectorEnv(
        [make] * count, context="forkserver", autoreset_mode=AutoresetMode.DISABLED
    )
    try:
        yield envs
    finally:
        for process in envs.processes:
            process.kill()
        envs.closed = True
        for process in envs.processes:
            process.join()


class _Either(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Plays a `part` of the episodes, chosen by their seeds, in the `other` environment."""

    def __init__(
        self, usual: gymnasium.Env[Any, Any], other: gymnasium.Env[Any, Any], part: float
    ) -> None:
        super().__init__(usual)
        self._usual, self._other, self._part = usual, other, part

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        self.env = self._other if random.Random(seed).random() < self._part else self._usual
        return self.env.reset(seed=seed, options=options)


def _make_in_worker(
    task: str,
    demo_noise: tuple[float, float, float] | None = None,
    plain: float = 0.0,
    **options: Any,
) -> gymnasium.Env[Any, Any]:
    if plain:
        make = functools.partial(_make_in_worker, task, demo_noise, **options)
        return _Either(make(), make(world=None), plain)
    if multiprocessing.parent_process():
        # A terminal or a job scheduler signals every process, but the parent decides when to stop.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        cv2.setNumThreads(1)
    env = make_env(task, **options)
    return NoisyDemonstrator(env, *demo_noise) if demo_noise else env
