"""What the paper changes in RLBench's tasks and scene, done from outside."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pyrep.objects.shape import Shape
from rlbench.utils import name_to_task_class

from sim_training.envs.randomisation import Cups
from sim_training.envs.rlbench.catalogue import Entry

_ROOM = ("Floor", "Roof", "Wall1", "Wall2", "Wall3", "Wall4")
_TABLE = (196, 196, 196)


def make_task(
    entry: Entry,
    pyrep: Any,
    robot: Any,
    easier: bool,
    on_placed: Callable[[], None],
    on_observation: Callable[[Any], None],
) -> Any:
    """`easier` is the viewpoint-robust variant: no yaw, the rubbish in one slot, fixed colours."""

    class Variant(name_to_task_class(entry.name)):  # type: ignore[misc]
        def init_episode(self, index: int) -> list[str]:
            if easier and entry.thing == "rubbish":
                _swap_places(Shape("rubbish"), Shape("tomato2"))
                return ["put rubbish in bin"]
            descriptions = super().init_episode(index)
            if easier and entry.thing == "cup1":
                _paint(Shape("cup1_visual"), Cups.target)
                _paint(Shape("cup2_visual"), Cups.distractor)
            return descriptions

        def base_rotation_bounds(self) -> Any:
            if easier and entry.thing != "cup1":
                return (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
            return super().base_rotation_bounds()

        def validate(self) -> None:
            """RLBench calls this once the task has its random place, unlike `init_episode`."""
            super().validate()
            on_placed()

        def decorate_observation(self, observation: Any) -> Any:
            on_observation(observation)
            return observation

    return Variant(pyrep, robot, name=entry.name)


def dress_scene(pyrep: Any, robot: Any, recoloured: bool) -> None:
    """The floor always covers the old one. Recoloured, the room is black and nothing has a
    texture."""
    floor = Shape("Floor")
    floor.set_position([0, 0, 0.01])
    floor.set_renderable(True)
    if not recoloured:
        return
    colours = dict.fromkeys(_ROOM, (0, 0, 0)) | {"diningTable_visible": _TABLE}
    for name, colour in colours.items():
        _strip(pyrep, Shape(name))
        _paint(Shape(name), colour)
    for part in robot.arm.get_visuals() + robot.gripper.get_visuals():
        _strip(pyrep, Shape(part.get_handle()))


def _strip(pyrep: Any, shape: Any) -> None:
    try:
        shape.remove_texture()
    except RuntimeError:  # A compound shape's textures can only be changed part by part.
        parts = shape.ungroup()
        for part in parts:
            part.remove_texture()
        pyrep.group_objects(parts)


def _paint(shape: Any, colour: tuple[int, int, int]) -> None:
    shape.set_color(np.divide(colour, 255).tolist())


def _swap_places(a: Any, b: Any) -> None:
    """Each keeps its height."""
    here, there = a.get_position(), b.get_position()
    a.set_position([*there[:2], here[2]])
    b.set_position([*here[:2], there[2]])
