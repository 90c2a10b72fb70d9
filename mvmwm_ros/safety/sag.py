"""Makes up for an arm that comes to rest short of where it is sent."""

import numpy as np

from mvmwm_core.policy.action import Box, Vector
from mvmwm_core.policy.rotations import rotated, rotation_between
from mvmwm_ros.safety.robot import Reading

_FRICTION = np.array([0.005, 0.025])
"""The most metres and radians by which friction keeps the tool from its setpoint."""
_COMPLIANCE = np.array([0.002, 0.005])
"""The most metres and radians that each newton of load adds."""
_MOST = np.array([0.02, 0.06])
"""What nearly 2 kg cause. More would make the arm jump when something stuck comes free."""


class Sag:
    """Franka's controller has no integral term, so friction and weight keep the tool from its
    setpoint. Steps start from the measured pose, and would each lose that offset anew. So it is
    added to the next setpoint.

    An offset that friction and weight can't explain means that the arm is blocked or was moved.
    It is not taken up, so the setpoint never runs away from the arm.
    """

    def __init__(self, workspace: Box) -> None:
        self._workspace = workspace
        self.setpoint: tuple[Vector, Vector] | None = None
        """The position and orientation that the controller holds, where that is known."""
        self._offset = np.zeros((2, 3))

    def measure(self, rest: Reading, load: float) -> bool:
        """Take up the offset of an arm at rest, and say whether it could be explained."""
        most = np.minimum(_FRICTION + _COMPLIANCE * load, _MOST)
        if self.setpoint is not None:
            position, orientation = self.setpoint
            shift, turn = position - rest.position, rotation_between(rest.orientation, orientation)
            if (np.linalg.norm([shift, turn], axis=1) <= most).all():
                self._offset = np.array([shift, turn])
                return True
        if (np.linalg.norm(self._offset, axis=1) > most).any():  # The load has gone.
            self._offset = np.zeros((2, 3))
        return False

    def reachable(self, target: Vector) -> Vector:
        """Where the tool can rest. No setpoint leaves the workspace, as a load may be dropped."""
        low, high = self._workspace.low, self._workspace.high
        aim = (target + self._offset[0]).clip(np.minimum(low, target), np.maximum(high, target))
        return np.asarray(aim - self._offset[0])

    def aim(self, target: Vector, orientation: Vector) -> tuple[Vector, Vector]:
        """The setpoint that brings the tool to rest at this pose."""
        shift, turn = self._offset
        return self.reachable(target) + shift, rotated(orientation, turn)
