"""The tasks by name: ours, and users' own."""

import re
from typing import Any

import gymnasium

from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.action import ActionSpec
from sim_training.envs.env import TaskEnv
from sim_training.envs.mujoco.task import Task
from sim_training.envs.mujoco.tasks.custom import custom_task
from sim_training.envs.mujoco.tasks.phone_on_base import PhoneOnBase
from sim_training.envs.mujoco.tasks.pick_cup import PickCup
from sim_training.envs.mujoco.tasks.put_rubbish_in_bin import PutRubbishInBin
from sim_training.envs.mujoco.tasks.stack_wine import StackWine
from sim_training.envs.mujoco.tasks.take_umbrella_out import TakeUmbrellaOut
from sim_training.envs.worlds import World

TASKS: dict[str, type[Task]] = {
    "pick_cup": PickCup,
    "phone_on_base": PhoneOnBase,
    "put_rubbish_in_bin": PutRubbishInBin,
    "take_umbrella_out": TakeUmbrellaOut,
    "stack_wine": StackWine,
}


def task_type(name: str) -> type[Task]:
    """One of `TASKS`, or `module:Class`, where the module may be in the working directory."""
    if name in TASKS:
        return TASKS[name]
    if not (parts := re.fullmatch(r"(\w+(?:\.\w+)*):(\w+)", name)):
        raise ConfigError(
            f"there is no task {name!r}; choose from {', '.join(TASKS)}, or name your own as "
            "my_package:MyTask"
        )
    return custom_task(parts[1], parts[2])


def make_env(
    task: str = "pick_cup",
    world: World | None = None,
    spec: ActionSpec | None = None,
    **options: Any,
) -> TaskEnv:
    """A MuJoCo task. `spec` replaces its own, and `options` are those of `TaskEnv`."""
    made = task_type(task)(world)
    made.action_spec = spec or made.action_spec
    return TaskEnv(made, **options)


for _task in TASKS:
    gymnasium.register(f"mvmwm/{_task}-v0", f"{__name__}:make_env", kwargs={"task": _task})
