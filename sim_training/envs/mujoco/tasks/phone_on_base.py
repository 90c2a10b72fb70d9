"""Phone On Base: pick up the red handset, and lay it on its base, behind the keys."""

from typing import ClassVar

import numpy as np

from sim_training.envs.mujoco.expert import Waypoint
from sim_training.envs.mujoco.task import Place, Task, nearness

_ON_BASE = np.array([0.035, 0.025, 0.008])
"""The handset may lie this far from the middle of its cradle."""
_KEYS = "".join(
    f'<geom class="seen" type="box" pos="{x} {y} 0.04" size="0.009 0.007 0.003" rgba="1 1 1 1"/>'
    for x in (-0.045, -0.015, 0.015, 0.045)
    for y in (0.018, 0.04, 0.062)
)


class PhoneOnBase(Task):
    objects = f"""
    <body name="phone">
      <freejoint/>
      <geom type="box" pos="0 0 0.038" size="0.07 0.015 0.012" mass="0.04" rgba="0.8 0.1 0.1 1"/>
      <geom class="felt" type="box" pos="0 0 0.01" size="0.08 0.015 0.01" mass="0.06"/>
      <geom class="seen" type="cylinder" pos="0.06 0 0.018" size="0.027 0.018"
            rgba="0.8 0.1 0.1 1"/>
      <geom class="seen" type="cylinder" pos="-0.06 0 0.018" size="0.027 0.018"
            rgba="0.8 0.1 0.1 1"/>
      <site name="grip" pos="0 0 0.035"/>
      <site pos="0.06 0 0.03"/>
    </body>
    <body name="base" mocap="true">
      <geom type="box" pos="0 0 0.02" size="0.09 0.08 0.02" rgba="0.15 0.2 0.35 1"/>
      <geom class="seen" type="box" pos="0 -0.04 0.04" size="0.087 0.032 0.001"
            rgba="0.05 0.05 0.1 1"/>
      {_KEYS}
      <site name="goal" pos="0 -0.04 0.075"/>
      <site pos="0.09 0.08 0.04"/>
      <site pos="-0.09 0.08 0.04"/>
    </body>"""
    places: ClassVar = {
        "phone": Place(0.09, (0.07, -0.25), (0.36, 0.25), yaw=0.25),
        "base": Place(0.13, (0.07, -0.21), (0.36, 0.25)),
    }

    @property
    def on_base(self) -> bool:
        return bool((np.abs(self.grip_point - self.site("goal")) < _ON_BASE).all())

    @property
    def success(self) -> bool:
        return self.on_base and self.scene.gripper_open and not self.toppled

    @property
    def lost(self) -> bool:
        return self.toppled

    def reward(self) -> float:
        if self.on_base:
            return 4.0 if self.success else 3.0
        if self.held:
            return 1 + nearness(self.grip_point, self.site("goal"))
        return nearness(self.scene.tool, self.grip_point)

    def waypoint(self) -> Waypoint:
        if self.held:
            return Waypoint(self.carrying_to(self.site("goal")), gripper_open=True, clearance=0.05)
        if self.success:
            return Waypoint(self.grip_point + np.array([0, 0, 0.1]), gripper_open=True)
        return Waypoint(self.grip_point, gripper_open=False)
