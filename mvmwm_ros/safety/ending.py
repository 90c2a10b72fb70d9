"""Tells from the arm and its gripper alone that a task's episode is done."""

import numpy as np

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.manifest import Manifest
from mvmwm_ros.safety.limits import Limits
from mvmwm_ros.safety.protocol import Reason


class Ending:
    """For one episode. It can't know whether the right thing was lifted, or put in its place."""

    def __init__(self, manifest: Manifest, limits: Limits) -> None:
        self.reason = Reason(manifest.ending)
        self._lift, self._carried = manifest.lift + limits.lift_margin, limits.carried
        self._gripped_at: Vector | None = None

    def reached(self, position: Vector, holding: bool, gripper_open: bool) -> str:
        """After each step: what was done, or nothing if the episode goes on."""
        gripped_at = position if self._gripped_at is None else self._gripped_at
        self._gripped_at, way = gripped_at if holding else None, position - gripped_at
        if self.reason == Reason.LIFTED:
            return f"lifted {way[2] * 100:.0f} cm" if holding and way[2] >= self._lift else ""
        # Closed fingers that hold nothing any more have dropped it.
        distance = np.linalg.norm(way)
        placed = gripper_open and distance >= self._carried
        return f"let go {distance * 100:.0f} cm from the grip" if placed else ""
