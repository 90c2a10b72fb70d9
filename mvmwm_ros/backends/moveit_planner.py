"""Each step as a short, collision-checked trajectory with bounded joint motion."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion
from moveit.core.robot_state import RobotState
from moveit.core.robot_trajectory import RobotTrajectory
from moveit_msgs.msg import RobotTrajectory as TrajectoryMessage
from scipy.spatial.transform import Rotation
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.poses import READY_JOINTS
from mvmwm_core.policy.rotations import orientation_of, tool_axes
from mvmwm_ros import messages, names
from mvmwm_ros.backends.moveit_setup import BASE_LINK, GROUP, TOOL_LINK
from mvmwm_ros.safety.robot import NoPath, Reading

_POSTURE_PULL = 0.05
"""Inverse kinematics starts this part of the way to Franka's ready pose, so that the arm's spare
joint stays where it was in training instead of drifting."""
_CHECKS = 4
_MAX_SWERVE = 0.005
"""Metres that the tool may leave the straight line."""
_NEGLIGIBLE = 1e-3
"""Radians; time parameterisation drops a shorter move."""
_NUDGE_SECONDS = 0.1
_SAMPLE_SECONDS = 0.02


class StepPlanner:
    def __init__(self, moveit: Any, speed: float, joint_step: float) -> None:
        self._moveit, self._speed, self._joint_step = moveit, speed, joint_step
        self._measured = self._new_state()

    def forward(self, joints: Vector) -> tuple[Vector, Vector]:
        """The tool's position in the base frame, and its orientation."""
        return _tool_pose(self._measured, joints)

    def plan(self, now: Reading, target: Vector, orientation: Vector) -> Any:
        """A trajectory message."""
        state, joints = self._new_state(), now.joints
        state.joint_positions = {names.FINGER_JOINTS[0]: float(np.clip(now.gap / 2, 0, 0.04))}
        start, _ = _tool_pose(state, joints)
        goal = _solve(state, joints, target, orientation)
        if (swing := np.abs(goal - joints).max()) > self._joint_step:
            raise NoPath(f"a joint would turn by {swing:.2f} rad")
        if swing < _NEGLIGIBLE:  # A sagging arm has another setpoint, so this does move it.
            return _line(joints, goal, _NUDGE_SECONDS)
        with self._moveit.get_planning_scene_monitor().read_only() as scene:
            for part in np.linspace(0, 1, _CHECKS + 1)[1:]:
                position, _ = _tool_pose(state, joints + part * (goal - joints))
                if np.linalg.norm(position - (start + part * (target - start))) > _MAX_SWERVE:
                    raise NoPath("the tool would swerve from the straight line")
                if not scene.is_state_valid(state, GROUP):
                    raise NoPath("the arm would hit the table or itself")
        return self._timed(state, joints, goal)

    def _timed(self, state: Any, start: Vector, goal: Vector) -> Any:
        trajectory = RobotTrajectory(self._moveit.get_robot_model())
        trajectory.joint_model_group_name = GROUP
        trajectory.set_robot_trajectory_msg(state, _line(start, goal, 1.0))
        if not trajectory.apply_totg_time_parameterization(
            self._speed, self._speed, resample_dt=_SAMPLE_SECONDS, min_angle_change=_NEGLIGIBLE / 2
        ):
            raise NoPath("MoveIt found no timing for the step")
        return trajectory.get_robot_trajectory_msg()

    def _new_state(self) -> Any:
        state = RobotState(self._moveit.get_robot_model())
        state.set_to_default_values()
        return state


def _line(start: Vector, goal: Vector, seconds: float) -> Any:
    points = [
        JointTrajectoryPoint(positions=joints.tolist(), time_from_start=messages.duration(time))
        for time, joints in ((0, start), (seconds, goal))
    ]
    path = JointTrajectory(joint_names=names.ARM_JOINTS, points=points)
    return TrajectoryMessage(joint_trajectory=path)


def _tool_pose(state: Any, joints: Vector) -> tuple[Vector, Vector]:
    """Set `state` to `joints`, and read the tool's pose in the base frame."""
    state.set_joint_group_positions(GROUP, joints)
    state.update()
    base, tool = (state.get_global_link_transform(link) for link in (BASE_LINK, TOOL_LINK))
    pose = np.linalg.solve(base, tool)
    return pose[:3, 3], orientation_of(pose[:3, :3])


def _solve(state: Any, near: Vector, position: Vector, orientation: Vector) -> Vector:
    base = np.array(state.get_global_link_transform(BASE_LINK))
    x, y, z = base[:3] @ [*position, 1]
    qx, qy, qz, qw = Rotation.from_matrix(base[:3, :3] @ tool_axes(orientation)).as_quat()
    pose = Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))
    state.set_joint_group_positions(GROUP, near + _POSTURE_PULL * (READY_JOINTS - near))
    state.update()
    if not state.set_from_ik(GROUP, pose, TOOL_LINK):
        raise NoPath(f"no joint angles reach {position.round(3)}")
    return np.array(state.get_joint_group_positions(GROUP))
