"""A user's own task: imported and rehearsed once, so that a mistake is told before any work."""

import functools
import inspect
import math
import os
import sys
import traceback
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import Any

import msgspec
import mujoco
import numpy as np

from mvmwm_core.errors import ConfigError, MvmwmError
from sim_training.envs.mujoco.expert import Waypoint
from sim_training.envs.mujoco.task import Place, Task
from sim_training.envs.mujoco.tasks.sources import noting_reads
from sim_training.envs.simulation import TaskSpec

_LARGEST_OBJECT, _LARGEST_SCENERY = 2.0, 20.0
"""These are the largest sizes of a mesh, in metres."""


class _MistakeError(Exception):
    """The message goes on from the task's name."""


def custom_task(module: str, name: str) -> type[Task]:
    """Load the class `name` of `module`, which may be in the working directory."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        with noting_reads(module):
            _check(kind := _import(module, name))
    except _MistakeError as mistake:
        raise ConfigError(f"the task {module}:{name} {mistake}") from mistake
    except Exception as error:  # The user's code may raise any.
        line = _users_line(error, module)
        if isinstance(error, MvmwmError) and not line:
            raise
        cause = f"{type(error).__name__}: {error}"
        raise ConfigError(f"the task {module}:{name} fails{line}: {cause}") from error
    return kind


def _import(module: str, name: str) -> type[Task]:
    try:
        members = vars(import_module(module))
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise _MistakeError(
            f"can't be imported ({error}); install it, or run in its folder"
        ) from error
    tasks = {
        key: value
        for key, value in members.items()
        if isinstance(value, type) and issubclass(value, Task) and value is not Task
    }
    if name not in tasks:
        raise _MistakeError(
            f"is not found: {members.get('__file__') or module} has no class {name} that derives "
            f"from Task{'; it has ' if tasks else ''}{', '.join(tasks)}"
        )
    return tasks[name]


@functools.cache
def _check(kind: type[Task]) -> None:
    _check_members(kind)
    _check_settings(kind)
    _rehearse(kind)


def _check_members(kind: type[Task]) -> None:
    if inspect.isabstract(kind):
        raise _MistakeError(f"lacks {', '.join(sorted(kind.__abstractmethods__))}")
    for name, ours in inspect.getmembers(Task):
        # A method in a property's place would be true for ever, without any error.
        if not name.startswith("_") and callable(getattr(kind, name)) != callable(ours):
            wanted = "a method" if callable(ours) else "a @property or a value, not a method"
            raise _MistakeError(f"needs `{name}` to be {wanted}")


def _check_settings(kind: type[Task]) -> None:
    places = getattr(kind, "places", None)
    if not (isinstance(places, dict) and places and all(map(_is_place, places.values()))):
        raise _MistakeError(
            'needs `places` like {"body": Place(radius, low=(x, y), high=(x, y))}, '
            f"not {places!r}"
        )
    try:
        spec = msgspec.json.decode(msgspec.json.encode(kind.task_spec()), type=TaskSpec)
    except (TypeError, msgspec.ValidationError) as error:
        raise _MistakeError(f"has a setting that a bundle can't hold: {error}") from error
    if not spec.action.workspace.contains(spec.start):
        raise _MistakeError(f"has its `start` {spec.start} outside {spec.action.workspace}")


def _rehearse(kind: type[Task]) -> None:
    """Play one episode of the task's expert, without rendering."""
    task = kind(None)
    _check_meshes(task)
    task.reset(np.random.default_rng(0))
    for _ in range(min(task.max_steps, Task.max_steps)):
        _check_answers(task)
        if task.success or task.lost or not task.execute(task.expert()):
            break


def _check_meshes(task: Task) -> None:
    """CAD programs save millimetres, and MuJoCo takes them for metres without a word."""
    model = task.scene.model
    placed = {model.body(name).id for name in task.places}
    for geom in np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH):
        on_table = model.body_rootid[model.geom_bodyid[geom]] in placed
        across = 2 * model.geom_size[geom].max()
        if across > (_LARGEST_OBJECT if on_table else _LARGEST_SCENERY):
            raise _MistakeError(
                f"has a mesh, {model.mesh(model.geom_dataid[geom]).name!r}, that is {across:.3g} m "
                "across. MuJoCo reads meshes in metres: if it is in millimetres, give `add_mesh` "
                "scale=[0.001] * 3"
            )


def _check_answers(task: Task) -> None:
    for name in ("success", "lost"):
        if not _is_truth(answer := getattr(task, name)):
            raise _MistakeError(f"gives {answer!r} as `{name}`, not True or False")
    if not _are_numbers(reward := task.reward(), ()):
        raise _MistakeError(f"gives {reward!r} as `reward`, not one finite number")
    if not _is_waypoint(waypoint := task.waypoint()):
        raise _MistakeError(
            f"gives {waypoint!r} as `waypoint`, not Waypoint((x, y, z), gripper_open=True or False)"
        )
    if not _are_numbers(marks := task.marks(), (len(marks), 3)):
        raise _MistakeError(f"gives {marks!r} as `marks`, not points (x, y, z)")
    task.state()


def _are_numbers(value: Any, shape: tuple[int, ...]) -> bool:
    array = np.array(value, object)
    finite = (isinstance(each, Real | np.bool_) and math.isfinite(each) for each in array.flat)
    return array.shape == shape and all(finite)


def _is_truth(value: Any) -> bool:
    return _are_numbers(value, ()) or _are_numbers(value, (1,))


def _is_place(place: Any) -> bool:
    return isinstance(place, Place) and all(map(_are_numbers, place, [(), (2,), (2,), ()]))


def _is_waypoint(waypoint: Any) -> bool:
    return (
        isinstance(waypoint, Waypoint)
        and _are_numbers([waypoint.position, waypoint.orientation], (2, 3))
        and _are_numbers(waypoint.clearance, ())
        and _is_truth(waypoint.gripper_open)
    )


def _users_line(error: Exception, module: str) -> str:
    """Name the last line on the way to the error that is in the module's package, if any is."""
    package, line = module.partition(".")[0], ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").partition(".")[0] == package:
            line = f" at {Path(frame.f_code.co_filename).name}, line {number}"
    return line
