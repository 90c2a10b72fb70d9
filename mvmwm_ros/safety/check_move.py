"""The small move near the start pose by which the cameras are checked."""

import numpy as np

from mvmwm_core.policy.action import Box, Vector
from mvmwm_ros.safety.protocol import Halt, Reason

_CORNERS = 0.03 * np.array([(1, 1, 0), (0, 0, 1), (1, -1, 0), (0, 0, 0)])
"""Three corners span every axis, and the fourth is the start again. Only one is higher, since
many cameras have the hand at the top of their picture."""
LEGS = len(_CORNERS)
_SHORTFALL = 0.01
"""Metres by which the workspace may cut a corner off."""


def corners(start: Vector, workspace: Box) -> Vector:
    """(LEGS, 3), forwards and upwards, or backwards and downwards where only that has room."""
    for signs in ((1, 1, 1), (-1, 1, 1), (1, 1, -1), (-1, 1, -1)):
        if workspace.contains(points := start + signs * _CORNERS, _SHORTFALL):
            return workspace.clip(points)
    raise Halt(
        Reason.NOT_READY,
        "the site's safe_box leaves no room to check the camera, which takes 3 cm to each side "
        "of the start pose, 3 cm in front or behind, and 3 cm above or below",
    )
