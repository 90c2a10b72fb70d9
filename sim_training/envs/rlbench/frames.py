"""Between RLBench's poses (world frame; x, y, z, qx, qy, qz, qw) and ours."""

import numpy as np
from scipy.spatial.transform import Rotation

from mvmwm_core.policy.action import Box, Vector

BASE = np.array([-0.268, -0.007, 0.752])
"""The robot's base frame is here in the world, on its first joint's axis at the table's top."""
TARGETS = Box((-0.27, -0.65, 0.757), (0.77, 0.65, 1.747))
"""This is just inside of where RLBench lets the tip be sent, in the world."""

_DOWN = Rotation.from_euler("y", np.pi)
"""The tip's frame is Franka's tool frame, turned half round about the fingers' length."""


def to_base(poses: Vector) -> tuple[Vector, Vector]:
    """Convert poses (..., 7) to positions in the base frame, and orientations."""
    return poses[..., :3] - BASE, (Rotation.from_quat(poses[..., 3:]) * _DOWN.inv()).as_rotvec()


def to_world(position: Vector, orientation: Vector) -> Vector:
    return np.append(position + BASE, (Rotation.from_rotvec(orientation) * _DOWN).as_quat())
