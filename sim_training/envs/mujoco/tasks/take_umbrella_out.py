"""Take Umbrella Out Of Stand: grip its handle, and lift it until its tip is above the rim."""

from typing import ClassVar

import numpy as np

from mvmwm_core.policy.action import ActionSpec, Box
from sim_training.envs.mujoco.expert import Waypoint
from sim_training.envs.mujoco.task import STEP, Place, Task, nearness

_HALF, _HEIGHT = 0.03, 0.13
"""Of the stand's inside."""
_WALLS = "".join(
    f'<geom type="box" pos="{x * (_HALF + 0.005)} {y * (_HALF + 0.005)} {_HEIGHT / 2}" '
    f'size="{0.005 + abs(y) * (_HALF + 0.005)} {0.005 + abs(x) * (_HALF + 0.005)} {_HEIGHT / 2}" '
    'friction="0.2" rgba="0.45 0.3 0.15 1"/>'
    for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
)
_HOOK = "".join(
    f'<geom class="seen" type="capsule" fromto="{ends}" size="0.009" rgba="0.95 0.75 0.1 1"/>'
    for ends in (
        "0 0 0.2 0 0 0.27",
        "0 0 0.27 -0.02 0 0.285",
        "-0.02 0 0.285 -0.045 0 0.275",
        "-0.045 0 0.275 -0.05 0 0.25",
    )
)


class TakeUmbrellaOut(Task):
    objects = f"""
    <body name="umbrella">
      <freejoint name="umbrella"/>
      <geom class="felt" type="box" pos="0 0 0.09" size="0.02 0.02 0.09" mass="0.08"
            friction="0.2"/>
      <geom class="felt" type="box" pos="0 0 0.235" size="0.01 0.009 0.05" mass="0.01"/>
      <geom class="seen" type="ellipsoid" pos="0 0 0.125" size="0.027 0.027 0.1"
            rgba="0.15 0.25 0.8 1"/>
      <geom class="seen" type="capsule" fromto="0 0 0.005 0 0 0.05" size="0.005"
            rgba="0.2 0.2 0.2 1"/>
      {_HOOK}
      <site name="grip" pos="0 0 0.26"/>
      <site pos="0 0 0.17"/>
    </body>
    <body name="stand" mocap="true">
      {_WALLS}
      <geom class="seen" type="cylinder" size="0.07 0.008" rgba="0.3 0.2 0.1 1"/>
      <site name="rim" pos="0 0 {_HEIGHT}"/>
      <site pos="0.07 0 0"/>
    </body>"""
    places: ClassVar = {"umbrella": Place(0.07)}
    action_spec = ActionSpec(STEP, Box((0.30, -0.34, 0.20), (0.74, 0.34, 0.50)))
    ending = "lifted"
    lift = _HEIGHT + 0.01
    length = 1.0

    def place(self, rng: np.random.Generator) -> None:
        super().place(rng)
        self.put("stand", self.scene.data.joint("umbrella").qpos[:3])

    @property
    def success(self) -> bool:
        return self.held and self.lifted >= self.lift

    @property
    def lost(self) -> bool:
        return self.toppled

    def reward(self) -> float:
        if self.held:
            return 1 + nearness(self.lifted, self.lift + 0.06)
        return nearness(self.scene.tool, self.grip_point)

    def waypoint(self) -> Waypoint:
        if self.held:
            up = np.array([0, 0, self.lift + 0.06 - self.lifted])
            return Waypoint(self.scene.tool + up, gripper_open=False)
        return Waypoint(self.grip_point, gripper_open=False)
