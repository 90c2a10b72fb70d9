"""The process that holds one CoppeliaSim, and answers requests about its environment."""

import multiprocessing
import os
import threading
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from mvmwm_core.errors import MvmwmError
from sim_training.envs.env import TaskEnv
from sim_training.envs.rlbench.demos import Demo
from sim_training.envs.rlbench.install import load_rlbench
from sim_training.envs.signals import leave_stopping_to_parent
from sim_training.envs.spec import EnvSpec

if TYPE_CHECKING:
    from sim_training.envs.rlbench.task import RLBenchTask


def serve(pipe: Connection, spec: EnvSpec) -> None:
    """A request is a name and one argument; its answer is the result, or the exception."""
    leave_stopping_to_parent()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        load_rlbench()
        from sim_training.envs.rlbench.task import RLBenchTask

        task = RLBenchTask(spec)
        env = TaskEnv(task, spec)
        calls: dict[str, Any] = {
            "reset": lambda seed: env.reset(seed=seed),
            "step": env.step,
            "record": lambda seed: _record(env, task, seed),
        }
        while True:
            request, argument = pipe.recv()
            pipe.send(calls[request](argument))
    except MvmwmError as error:
        pipe.send(error)
    except (EOFError, BrokenPipeError):
        pass
    except Exception as error:  # RLBench's own classes can't be unpickled by the parent.
        pipe.send(RuntimeError(f"{type(error).__name__}: {error}"))
    finally:
        os._exit(0)  # CoppeliaSim's threads would keep the process.


def _record(env: TaskEnv, task: "RLBenchTask", seed: int) -> Demo:
    def watch() -> Any:
        for camera in env.cameras:
            camera.step()
        return env.render_cameras()

    env.reset(seed=seed)
    return task.demonstrate(watch)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
