"""The tool's whole pose: what proprioception tells, and what an imitator's action asks for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mvmwm_core.policy.action import GRIPPER, ActionSpec, Vector
from mvmwm_core.policy.rotations import rotated, rotation_between

PROPRIOCEPTION_SIZE = 7
READY_JOINTS = np.array([0, -1, 0, -3, 0, 2, 1]) * np.pi / 4
"""These are the joint angles of Franka's ready pose."""


class Pose(NamedTuple):
    position: Vector
    """This is the tool point, in metres in the robot base frame."""
    orientation: Vector
    gripper_open: bool

    @property
    def proprioception(self) -> NDArray[np.float32]:
        """Its lengths are in decimetres, so that all of its numbers are of a size."""
        parts = 10 * np.asarray(self.position), self.orientation, 1 if self.gripper_open else -1
        return np.hstack(parts).astype(np.float32)


def encode_key_pose(spec: ActionSpec, pose: Pose) -> NDArray[np.float32]:
    """Lay a pose out as a step is. -1 to 1 spans the workspace, and rotations to `max_tilt`."""
    rotation = rotation_between(spec.orientation, pose.orientation)
    parts = spec.workspace.to_unit(pose.position), 1 if pose.gripper_open else -1
    return (
        np.hstack([*parts, rotation / spec.max_tilt if spec.turn else ()])
        .clip(-1, 1)
        .astype(np.float32)
    )


def decode_key_pose(spec: ActionSpec, values: ArrayLike) -> Pose:
    unit = np.asarray(values, np.float64)
    rotation = unit[GRIPPER + 1 :] if spec.turn else np.zeros(3)
    rotation = spec.max_tilt * rotation / max(1.0, float(np.linalg.norm(rotation)))
    position = spec.workspace.from_unit(unit[:GRIPPER])
    return Pose(position, rotated(spec.orientation, rotation), bool(unit[GRIPPER] > 0))
