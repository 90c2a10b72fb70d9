"""The MuJoCo tasks by name, ours and users' own, and their environments."""

import random
import re
from dataclasses import replace
from typing import Any

import gymnasium

from mvmwm_core.errors import ConfigError
from sim_training.envs.demonstrator import NoisyDemonstrator
from sim_training.envs.env import Info, TaskEnv
from sim_training.envs.mujoco.task import Task
from sim_training.envs.mujoco.tasks.custom import custom_task
from sim_training.envs.mujoco.tasks.phone_on_base import PhoneOnBase
from sim_training.envs.mujoco.tasks.pick_cup import PickCup
from sim_training.envs.mujoco.tasks.put_rubbish_in_bin import PutRubbishInBin
from sim_training.envs.mujoco.tasks.stack_wine import StackWine
from sim_training.envs.mujoco.tasks.take_umbrella_out import TakeUmbrellaOut
from sim_training.envs.setups import RANDOM
from sim_training.envs.spec import EnvSpec

TASKS: dict[str, type[Task]] = {
    "pick_cup": PickCup,
    "phone_on_base": PhoneOnBase,
    "put_rubbish_in_bin": PutRubbishInBin,
    "take_umbrella_out": TakeUmbrellaOut,
    "stack_wine": StackWine,
}


def task_type(name: str) -> type[Task]:
    """Find one of `TASKS`, or `module:Class`, where the module may be in the working directory."""
    if name in TASKS:
        return TASKS[name]
    if not (parts := re.fullmatch(r"(\w+(?:\.\w+)*):(\w+)", name)):
        raise ConfigError(
            f"there is no task {name!r}; choose from {', '.join(TASKS)}, or name your own as "
            "my_package:MyTask"
        )
    return custom_task(parts[1], parts[2])


def make_task(spec: EnvSpec) -> Task:
    task = task_type(spec.task)(spec.randomisation)
    task.action_spec = spec.action or task.action_spec
    return task


def make_mujoco_env(spec: EnvSpec) -> gymnasium.Env[Any, Any]:
    if spec.plain:
        usual = replace(spec, plain=0.0)
        plain = replace(usual, randomisation=None)
        return _Mixture(make_mujoco_env(usual), make_mujoco_env(plain), spec.plain)
    env = TaskEnv(task := make_task(spec), spec)
    return NoisyDemonstrator(env, task, spec.demo_noise) if spec.demo_noise else env


def make_env(task: str = "pick_cup", cameras: Any = 2, **fields: Any) -> gymnasium.Env[Any, Any]:
    """This is Gymnasium's entry point. It takes the fields of `EnvSpec`, and `cameras` may also be
    a number of random ones."""
    names = (RANDOM,) * cameras if isinstance(cameras, int) else tuple(cameras)
    return make_mujoco_env(EnvSpec(task=task, cameras=names, **fields))


class _Mixture(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Plays a `fraction` of the episodes, chosen by their seeds, in the `other` environment."""

    def __init__(
        self, usual: gymnasium.Env[Any, Any], other: gymnasium.Env[Any, Any], fraction: float
    ) -> None:
        super().__init__(usual)
        self._usual, self._other, self._fraction = usual, other, fraction

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        self.env = self._other if random.Random(seed).random() < self._fraction else self._usual
        return self.env.reset(seed=seed, options=options)


for _task in TASKS:
    gymnasium.register(f"mvmwm/{_task}-v0", f"{__name__}:make_env", kwargs={"task": _task})
