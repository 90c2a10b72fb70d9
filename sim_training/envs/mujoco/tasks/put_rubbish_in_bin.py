"""Put Rubbish In Bin: drop the ball of blue paper into the bin, and leave the tomatoes."""

from typing import ClassVar

import numpy as np

from sim_training.envs.mujoco.expert import Waypoint
from sim_training.envs.mujoco.task import Place, Task, nearness
from sim_training.envs.mujoco.tasks.walls import square_walls

_HALF, _HEIGHT = 0.065, 0.12
"""These are the bin's half width and its height."""
_WALLS = square_walls(_HALF, 0.004, _HEIGHT, 'rgba="0.15 0.45 0.25 1"')
_CREASES = "".join(
    f'<geom class="seen" type="box" pos="0 0 0.025" size="0.02 0.018 0.017" euler="{turn}" '
    'rgba="0.35 0.55 0.95 1"/>'
    for turn in ("0.5 0.2 0.3", "-0.4 0.8 1.1", "1.1 -0.6 0.7")
)
_TOMATOES = "".join(
    f"""
    <body name="tomato{number}">
      <freejoint/>
      <geom class="felt" type="box" pos="0 0 0.02" size="0.02 0.02 0.02" mass="0.06"/>
      <geom class="seen" type="ellipsoid" pos="0 0 0.022" size="0.027 0.027 0.022"
            rgba="0.9 0.1 0.05 1"/>
      <geom class="seen" type="cylinder" pos="0 0 0.044" size="0.008 0.003" rgba="0.1 0.5 0.1 1"/>
    </body>"""
    for number in (1, 2)
)


class PutRubbishInBin(Task):
    objects = f"""
    <body name="rubbish">
      <freejoint/>
      <geom class="felt" type="box" pos="0 0 0.025" size="0.02 0.02 0.025" mass="0.03"/>
      {_CREASES}
      <site name="grip" pos="0 0 0.025"/>
    </body>
    <body name="bin" mocap="true">
      {_WALLS}
      <geom class="seen" type="box" size="{_HALF} {_HALF} 0.002" rgba="0.05 0.15 0.1 1"/>
      <site name="goal" pos="0 0 0.18"/>
      <site pos="{_HALF} {_HALF} {_HEIGHT}"/>
      <site pos="{-_HALF} {-_HALF} {_HEIGHT}"/>
      <site pos="{_HALF} 0 0"/>
    </body>{_TOMATOES}"""
    places: ClassVar = {
        "rubbish": Place(0.07),
        "bin": Place(0.15, (0.05, -0.25), (0.3, 0.25)),
        "tomato1": Place(0.04),
        "tomato2": Place(0.04),
    }

    @property
    def success(self) -> bool:
        x, y, z = self.grip_point - self.scene.data.body("bin").xpos
        return bool(max(abs(x), abs(y)) < _HALF and z < _HEIGHT - 0.02) and not self.held

    def reward(self) -> float:
        if self.success:
            return 4.0
        if not self.held:
            return nearness(self.scene.tool, self.grip_point)
        grip, goal = self.grip_point, self.site("goal")
        if grip[2] > goal[2] - 0.04:
            return 2 + nearness(grip, goal)
        return 1 + nearness(grip[2], goal[2])

    def waypoint(self) -> Waypoint:
        if self.held or self.success:
            return Waypoint(self.site("goal"), gripper_open=True, clearance=0)
        # High enough to pass over the bin.
        above = np.array([0, 0, 0.007])
        return Waypoint(self.grip_point + above, gripper_open=False, clearance=0.13)
