"""Groups of environments, each in its own process."""

import functools
import multiprocessing
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from multiprocessing import forkserver
from multiprocessing.connection import wait
from typing import Any

import cv2
import gymnasium
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode

from mvmwm_core.config import Spaces
from mvmwm_core.errors import ConfigError, RunError
from mvmwm_core.policy.poses import PROPRIOCEPTION_SIZE
from sim_training.envs.games import SUITES
from sim_training.envs.games.env import make_game
from sim_training.envs.gpus import render_on_ranks_gpu
from sim_training.envs.registry import make_mujoco_env, make_task
from sim_training.envs.rlbench.catalogue import may_rotate
from sim_training.envs.rlbench.simulators import Simulators
from sim_training.envs.signals import (
    deaf_children,
    first_interrupt_put_off,
    leave_stopping_to_parent,
)
from sim_training.envs.spec import EnvSpec
from sim_training.envs.split_step import SplitStep

Envs = AsyncVectorEnv | SplitStep
Make = Callable[[], gymnasium.Env[Any, Any]]


def vector_env(spec: EnvSpec, count: int) -> AbstractContextManager[Envs]:
    """Start this many environments, of any simulator. The caller resets them."""
    if spec.simulator != "rlbench":
        return in_processes([env_maker(spec)] * count)
    if spec.randomisation:
        raise ConfigError("RLBench has its own scene; --scene is for MuJoCo")
    return closing(Simulators(spec, count))


def env_maker(spec: EnvSpec) -> Make:
    """Return what another process calls to make a MuJoCo task or a game."""
    if spec.simulator in SUITES:
        return lambda: _Traced(make_game(spec))
    spaces_of(spec)  # A mistake in a user's task is told once, here, instead of by every process.
    return lambda: _Traced(make_mujoco_env(spec))


def spaces_of(spec: EnvSpec) -> Spaces:
    """Find the shapes that an environment gives the models."""
    images = spec.image_size, len(spec.cameras), spec.control_views
    pose = PROPRIOCEPTION_SIZE if spec.proprioception else 0
    if spec.simulator in SUITES:
        with make_game(spec) as game:
            return Spaces(*images, game.action_size, discrete=game.discrete)
    if spec.simulator == "rlbench":
        return Spaces(*images, 7 if may_rotate(spec) else 4, proprioception_size=pose)
    task = make_task(replace(spec, randomisation=None))
    task.reset(np.random.default_rng(0))
    sizes = task.action_spec.size, len(task.state())
    return Spaces(*images, *sizes, proprioception_size=pose, keypoints=len(task.keypoints()))


@contextmanager
def in_processes(makers: Sequence[Make]) -> Iterator[AsyncVectorEnv]:
    # Forking from a server that holds only the simulator shares its imports, and none of
    # PyTorch's threads.
    forkserver.set_forkserver_preload([__name__])
    with deaf_children():
        forkserver.ensure_running()
    with ExitStack() as stack:
        # Gymnasium would print every process's traceback, even for our own errors.
        stack.callback(setattr, gymnasium.logger, "min_level", gymnasium.logger.min_level)
        gymnasium.logger.min_level = gymnasium.logger.ERROR + 1
        with first_interrupt_put_off():
            envs = AsyncVectorEnv(
                [functools.partial(_make_in_worker, make) for make in makers],
                context="forkserver",
                autoreset_mode=AutoresetMode.DISABLED,
            )
            stack.callback(_kill, envs)
        try:
            yield envs
        except (EOFError, ConnectionError) as error:
            wait([process.sentinel for process in envs.processes], timeout=1)
            if not (status := next(filter(None, (p.exitcode for p in envs.processes)), None)):
                raise
            raise RunError(f"a simulator's process ended with status {status}") from error
        except Exception as error:
            # Gymnasium wraps a process's error in a new one of its kind, which has lost its notes.
            if error.args and type(error.args[0]) is type(error):
                raise error.args[0] from None
            raise


class _Traced(gymnasium.Wrapper[Any, Any, Any, Any]):
    """An error takes its traceback along to the parent process, as a note."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return _noting_traceback(self.env.reset, seed=seed, options=options)

    def step(self, action: Any) -> Any:
        return _noting_traceback(self.env.step, action)


def _noting_traceback(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        return call(*arguments, **keywords)
    except Exception as error:
        error.add_note(f"In a simulator's process:\n{traceback.format_exc()}")
        raise


def _kill(envs: AsyncVectorEnv) -> None:
    for process in envs.processes:
        process.kill()
    envs.closed = True
    for process in envs.processes:
        process.join()


def _make_in_worker(make: Make) -> gymnasium.Env[Any, Any]:
    if multiprocessing.parent_process():
        leave_stopping_to_parent()
        cv2.setNumThreads(1)
        render_on_ranks_gpu()
    return make()
