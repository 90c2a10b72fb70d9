"""Stack Wine: grip the bottle by its neck, turn it on its side, and lay it on the rack."""

from typing import ClassVar

import numpy as np

from mvmwm_core.policy.action import ActionSpec, Box
from mvmwm_core.policy.rotations import angle_between
from sim_training.envs.mujoco.expert import Waypoint
from sim_training.envs.mujoco.task import STEP, Place, Task, nearness

_LYING = (np.pi / 2, 0.0, 0.0)
"""The tool points along y."""
_ON_RACK = np.array([0.025, 0.05, 0.012])
"""The bottle's middle may lie this far from the rack's."""
_CARRY = 0.1
"""The bottle is carried this many metres above the rack."""
_WOOD = 'type="box" rgba="0.6 0.4 0.2 1"'
_LEGS = "".join(
    f'<geom class="seen" {_WOOD} pos="{x} {y} 0.07" size="0.008 0.008 0.07"/>'
    for x in (-0.05, 0.05)
    for y in (-0.075, 0.075)
)


class StackWine(Task):
    objects = f"""
    <body name="bottle">
      <freejoint/>
      <geom type="cylinder" pos="0 0 0.075" size="0.032 0.075" mass="0.07" rgba="0.1 0.35 0.15 1"/>
      <geom class="felt" type="box" pos="0 0 0.195" size="0.013 0.013 0.045" mass="0.01"/>
      <geom class="seen" type="sphere" pos="0 0 0.15" size="0.032" rgba="0.1 0.35 0.15 1"/>
      <geom class="seen" type="cylinder" pos="0 0 0.08" size="0.0325 0.03" rgba="0.95 0.9 0.75 1"/>
      <geom class="seen" type="cylinder" pos="0 0 0.205" size="0.013 0.035"
            rgba="0.65 0.05 0.15 1"/>
      <site name="grip" pos="0 0 0.215"/>
      <site name="middle" pos="0 0 0.08"/>
    </body>
    <body name="rack" mocap="true">
      <geom {_WOOD} pos="0.03 0 0.13" size="0.036 0.085 0.004" euler="0 -0.55 0"/>
      <geom {_WOOD} pos="-0.03 0 0.13" size="0.036 0.085 0.004" euler="0 0.55 0"/>
      {_LEGS}
      <site name="goal" pos="0 -0.135 0.165"/>
      <site name="bed" pos="0 0 0.154"/>
      <site pos="0.05 0.075 0"/>
    </body>"""
    places: ClassVar = {
        "bottle": Place(0.12, (0.08, -0.25), (0.33, 0.05)),
        "rack": Place(0.13, (0.12, 0.1), (0.3, 0.28)),
    }
    action_spec = ActionSpec(
        STEP,
        Box((0.33, -0.34, 0.14), (0.68, 0.34, 0.42)),
        turn=Box((-0.15, -0.15, -0.15), (0.15, 0.15, 0.15)),
        max_tilt=1.8,
    )

    @property
    def on_rack(self) -> bool:
        lying = abs(self.target.xmat[8]) < 0.25
        return bool(lying and (np.abs(self.site("middle") - self.site("bed")) < _ON_RACK).all())

    @property
    def success(self) -> bool:
        return self.on_rack and self.scene.gripper_open

    @property
    def lost(self) -> bool:
        """It lies on the table."""
        return self.toppled and self.lifted < 0.05

    def reward(self) -> float:
        if self.success:
            return 4.0
        if self.held:
            turned = 1 - angle_between(self.scene.orientation, _LYING) / np.pi * 2
            return 1 + max(turned, 0) + nearness(self.site("middle"), self.site("bed"))
        return nearness(self.scene.tool, self.grip_point)

    def waypoint(self) -> Waypoint:
        goal, tool = self.site("goal"), self.scene.tool
        if not self.held and not self.on_rack:
            return Waypoint(self.grip_point, gripper_open=False)
        if angle_between(self.scene.orientation, _LYING) > 0.5:
            # Up first, where the bottle has room to swing.
            high = np.array([*tool[:2], goal[2] + 1.5 * _CARRY])
            turn = _LYING if tool[2] > goal[2] + _CARRY else (0, 0, 0)
            return Waypoint(high, gripper_open=False, orientation=turn)
        return Waypoint(goal, gripper_open=True, clearance=_CARRY, orientation=_LYING)
