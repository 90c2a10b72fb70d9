"""Groups of environments, each in its own process."""

import functools
import multiprocessing
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from multiprocessing import forkserver
from multiprocessing.connection import wait
from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode

from mvmwm_core.errors import ConfigError, RunError
from mvmwm_core.policy.action import ActionSpec
from sim_training.envs.demonstrator import NoisyDemonstrator
from sim_training.envs.env import Info
from sim_training.envs.games import SUITES
from sim_training.envs.games.env import make_game
from sim_training.envs.mujoco.gpus import render_on_ranks_gpu
from sim_training.envs.registry import make_env, task_type
from sim_training.envs.rlbench import TIMEOUT
from sim_training.envs.rlbench.simulators import Simulators
from sim_training.envs.signals import (
    deaf_children,
    first_interrupt_put_off,
    leave_stopping_to_parent,
)
from sim_training.envs.split_step import SplitStep

Envs = AsyncVectorEnv | SplitStep
Make = Callable[[], gymnasium.Env[Any, Any]]


def simulators(
    sim: str,
    count: int,
    task: str,
    spec: ActionSpec | None,
    timeout: float = TIMEOUT,
    **options: Any,
) -> AbstractContextManager[Envs]:
    """Of any simulator. `spec` is the run's or the bundle's; a game has none."""
    if sim != "rlbench":
        return in_processes([env_maker(sim, task, spec, **options)] * count)
    if options.pop("world", None):
        raise ConfigError("RLBench has its own scene; --scene is for MuJoCo")
    options.pop("plain", None)
    assert spec
    return closing(Simulators(count, task, spec, timeout, **options))


def parallel_envs(count: int, task: str, **options: Any) -> AbstractContextManager[AsyncVectorEnv]:
    """`count` MuJoCo environments, each in its own process. The caller resets them."""
    return in_processes([env_maker("mujoco", task, **options)] * count)


def env_maker(sim: str, task: str, spec: ActionSpec | None = None, **options: Any) -> Make:
    """Of a MuJoCo task or a game, for another process to call."""
    if sim in SUITES:
        return functools.partial(make_game, task, **options)
    # A mistake in a user's task is told once, here, instead of by every process.
    task_type(task)().reset(np.random.default_rng(0))
    return functools.partial(_make_task_env, task, spec=spec, **options)


@contextmanager
def in_processes(makers: Sequence[Make]) -> Iterator[AsyncVectorEnv]:
    # Forking from a server that holds only the simulator shares its imports, and none of
    # PyTorch's threads.
    forkserver.set_forkserver_preload([__name__])
    with deaf_children():
        forkserver.ensure_running()
    with ExitStack() as stack:
        with first_interrupt_put_off():
            envs = _Processes(
                [functools.partial(_make_in_worker, make) for make in makers],
                context="forkserver",
                autoreset_mode=AutoresetMode.DISABLED,
            )
            stack.callback(envs.kill)
        try:
            yield envs
        except (EOFError, ConnectionError) as error:
            wait([process.sentinel for process in envs.processes], timeout=1)
            if not (status := next(filter(None, (p.exitcode for p in envs.processes)), None)):
                raise
            raise RunError(f"a simulator's process ended with status {status}") from error


class _Processes(AsyncVectorEnv):
    def kill(self) -> None:
        for process in self.processes:
            process.kill()
        self.closed = True
        for process in self.processes:
            process.join()

    def _raise_if_errors(self, successes: Iterable[bool]) -> None:
        """Gymnasium's would also print every process's traceback, even for our own errors."""
        if not all(successes):
            _, _, error, trace = self.error_queue.get()
            error.add_note(f"In a simulator's process:\n{trace}")
            raise error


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


def _make_in_worker(make: Make) -> gymnasium.Env[Any, Any]:
    if multiprocessing.parent_process():
        leave_stopping_to_parent()
        cv2.setNumThreads(1)
        render_on_ranks_gpu()
    return make()


def _make_task_env(
    task: str,
    demo_noise: tuple[float, float, float] | None = None,
    plain: float = 0.0,
    **options: Any,
) -> gymnasium.Env[Any, Any]:
    if plain:
        make = functools.partial(_make_task_env, task, demo_noise, **options)
        return _Either(make(), make(world=None), plain)
    env = make_env(task, **options)
    return NoisyDemonstrator(env, *demo_noise) if demo_noise else env
