"""The FR3's kinematics and step timing, for the environment and the ROS back end alike."""

from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.poses import READY_JOINTS
from mvmwm_core.policy.rotations import orientation_of, tool_axes

TOOL = "fr3_hand_tcp"
BASE = np.array([-0.309, 0.0, 0.752])
"""This is the base frame's origin in the world. Their axes are parallel."""
READY = READY_JOINTS
FINGER_TRAVEL = 0.04

MOVE_SECONDS = 0.25
"""One step of the arm takes this long, from rest to rest."""
STILL_FINGERS = 0.002
"""Under this many metres a second, a finger has stopped."""

_POSTURE_COST = 1e-6
"""The arm has a joint to spare; a faint pull to `READY` keeps its elbow from wandering."""
_TOLERANCE = 1e-4
_MAX_ITERATIONS = 20


class Kinematics:
    """Converts between the 7 joint angles and the tool's pose in the base frame.

    Written on MuJoCo's Jacobian: a general solver such as mink took a fifth of a step's time.
    """

    def __init__(self) -> None:
        self._model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("fr3.xml")))
        self._data = mujoco.MjData(self._model)
        self._limits = self._model.jnt_range[: len(READY)].T
        self.tool = self._data.site(TOOL)
        """The tool's site is as the last call left it."""

    def forward(self, joints: Vector) -> Vector:
        self._data.qpos[: len(READY)] = joints
        mujoco.mj_kinematics(self._model, self._data)
        return np.asarray(self.tool.xpos - BASE)

    def pose(self, joints: Vector) -> tuple[Vector, Vector]:
        """Return the tool point and the tool's orientation."""
        return self.forward(joints), orientation_of(self.tool.xmat)

    def inverse(
        self, position: Vector, start: Vector, orientation: ArrayLike = (0.0, 0.0, 0.0)
    ) -> Vector | None:
        """Find the joint angles near `start` that reach the pose, or None if there are none."""
        quaternion = np.empty(4)
        mujoco.mju_mat2Quat(quaternion, tool_axes(orientation).ravel())
        joints, error = start, self._error(position, quaternion, start)
        for _ in range(_MAX_ITERATIONS):
            jacobian = self._jacobian()
            curvature = jacobian.T @ jacobian + _POSTURE_COST * np.eye(len(READY))
            slope = jacobian.T @ error + _POSTURE_COST * (READY - joints)
            joints = (joints + np.linalg.solve(curvature, slope)).clip(*self._limits)
            error = self._error(position, quaternion, joints)
            if np.abs(error).max() < _TOLERANCE:
                return joints
        return None

    def _error(self, position: Vector, quaternion: Vector, joints: Vector) -> Vector:
        """Return the shift and the rotation that the tool has yet to make, in the base frame."""
        error, back, rotation = np.empty(6), np.empty(4), np.empty(4)
        error[:3] = position - self.forward(joints)
        mujoco.mju_mat2Quat(back, self.tool.xmat)
        mujoco.mju_negQuat(back, back)
        mujoco.mju_mulQuat(rotation, quaternion, back)
        mujoco.mju_quat2Vel(error[3:], rotation, 1.0)
        return error

    def _jacobian(self) -> Vector:
        jacobian = np.empty((6, self._model.nv))
        mujoco.mj_comPos(self._model, self._data)
        mujoco.mj_jacSite(self._model, self._data, jacobian[:3], jacobian[3:], self.tool.id)
        return jacobian[:, : len(READY)]
