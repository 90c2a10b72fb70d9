"""What the tasks share that end with their object held high."""

from abc import abstractmethod

import numpy as np

from mvmwm_core.policy.action import Vector
from sim_training.envs.mujoco.expert import Waypoint
from sim_training.envs.mujoco.task import Task, nearness


class Lifting(Task):
    """Grip the target, and raise it by `lift`."""

    ending = "lifted"
    length = 1.0

    @property
    @abstractmethod
    def best_lift(self) -> float:
        """The reward and the expert lead to this height in metres, which is beyond `lift`."""

    @property
    def grip_aim(self) -> Vector:
        """The expert sends the tool point here to grip."""
        return self.grip_point

    @property
    def success(self) -> bool:
        return self.held and self.lifted >= self.lift

    @property
    def lost(self) -> bool:
        return self.toppled

    def reward(self) -> float:
        if self.held:
            return 1 + nearness(self.lifted, self.best_lift)
        return nearness(self.scene.tool, self.grip_point)

    def waypoint(self) -> Waypoint:
        if self.held:
            up = np.array([0, 0, self.best_lift - self.lifted])
            return Waypoint(self.scene.tool + up, gripper_open=False)
        return Waypoint(self.grip_aim, gripper_open=False)
