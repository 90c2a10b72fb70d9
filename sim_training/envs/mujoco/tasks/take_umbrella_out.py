"""Take Umbrella Out Of Stand: grip its handle, and lift it until its tip is above the rim."""

from typing import ClassVar

import numpy as np

from mvmwm_core.policy.action import ActionSpec, Box
from sim_training.envs.mujoco.task import STEP, Place
from sim_training.envs.mujoco.tasks.lifting import Lifting
from sim_training.envs.mujoco.tasks.walls import square_walls

_HALF, _HEIGHT = 0.03, 0.13
"""These are the half width and the height of the stand's inside."""
_WALLS = square_walls(_HALF + 0.005, 0.005, _HEIGHT, 'friction="0.2" rgba="0.45 0.3 0.15 1"')
_HOOK = "".join(
    f'<geom class="seen" type="capsule" fromto="{ends}" size="0.009" rgba="0.95 0.75 0.1 1"/>'
    for ends in (
        "0 0 0.2 0 0 0.27",
        "0 0 0.27 -0.02 0 0.285",
        "-0.02 0 0.285 -0.045 0 0.275",
        "-0.045 0 0.275 -0.05 0 0.25",
    )
)


class TakeUmbrellaOut(Lifting):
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
    lift = _HEIGHT + 0.01

    def place(self, rng: np.random.Generator) -> None:
        super().place(rng)
        self.put("stand", self.scene.data.joint("umbrella").qpos[:3])

    @property
    def best_lift(self) -> float:
        return self.lift + 0.06
