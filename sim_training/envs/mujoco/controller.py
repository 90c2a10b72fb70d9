"""The simulated FR3 as franka_ros2 presents it: a trajectory controller and a force estimate.

The ROS simulated robot uses this. Training and `mvmwm eval` step the scene directly.
"""

from typing import Literal

import mujoco
import numpy as np

from mvmwm_core.policy.action import Vector
from sim_training.envs.mujoco.scene import Scene

Gains = Literal["franka", "training"]

_STIFFNESS = np.array([600.0, 600, 600, 600, 250, 150, 50])
_DAMPING = np.array([30.0, 30, 30, 30, 10, 10, 5])
"""These are the gains of franka_fr3_moveit_config, which has no integral term."""
_FRICTION = np.array([1.137, 1.137, 1.137, 1.137, 0.763, 0.44, 0.248])
"""These are newton-metres, as in MuJoCo Menagerie's FR3."""
_STOPPED = 0.01
"""This is ros2_control's goal tolerance, in radians a second. Franka sets none for the position."""
_HOLD_SECONDS = 0.05
_FILTER_SECONDS = 0.02
"""Franka filters its estimate, but does not publish how. This time constant is our guess."""
_HAND = ("fr3_hand", "fr3_leftfinger", "fr3_rightfinger")


class Controller:
    def __init__(self, scene: Scene, gains: Gains) -> None:
        self._scene, self._hand = scene, [scene.model.body(name).id for name in _HAND]
        if gains == "franka":
            scene.tune(_STIFFNESS, _DAMPING, _FRICTION)
        self.payload = 0.0
        """The robot has not been told of these kilograms at its hand, so it sags."""
        self.stuck = False
        """Trajectories are accepted, and succeed, but move nothing."""
        self.force = np.zeros(3)
        """The hand exerts these newtons. As in libfranka, holding a weight reads upwards."""
        self._ends_at = 0.0

    @property
    def finished(self) -> bool:
        """The trajectory's time is up and the joints have stopped, wherever that may be."""
        data = self._scene.data
        return bool(data.time >= self._ends_at and np.abs(data.qvel[:7]).max() < _STOPPED)

    def follow(self, times: Vector, positions: Vector, velocities: Vector) -> None:
        self._ends_at = self._scene.data.time + times[-1]
        if not self.stuck:
            self._scene.follow(times, positions, velocities)

    def hold(self) -> None:
        self._scene.follow(np.array([_HOLD_SECONDS]), self._scene.joints[None], np.zeros((1, 7)))

    def advance(self, ticks: int) -> list[Vector]:
        """Take so many steps of the physics, and return the force estimate after each."""
        model, data, forces = self._scene.model, self._scene.data, []
        data.xfrc_applied[self._hand[0], :3] = self.payload * model.opt.gravity
        share = model.opt.timestep / _FILTER_SECONDS
        for _ in range(ticks):
            self._scene.advance(model.opt.timestep)
            mujoco.mj_rnePostConstraint(model, data)
            exerted = -data.cfrc_ext[self._hand, 3:].sum(0)
            self.force = self.force + share * (exerted - self.force)
            forces.append(self.force)
        return forces
