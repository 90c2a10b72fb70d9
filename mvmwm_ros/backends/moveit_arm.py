"""Each step as a short, collision-checked trajectory with bounded joint motion, run by MoveIt."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, Pose, Quaternion
from moveit.core.robot_state import RobotState
from moveit.core.robot_trajectory import RobotTrajectory
from moveit_msgs.msg import RobotTrajectory as TrajectoryMessage
from scipy.spatial.transform import Rotation
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.rotations import orientation_of, tool_axes
from mvmwm_ros import messages, names
from mvmwm_ros.backends.moveit_setup import BASE_LINK, GROUP, TOOL_LINK, start_moveit
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Job, NoPath, Reading
from mvmwm_ros.safety.site import Site

_READY = np.array([0, -1, 0, -3, 0, 2, 1]) * np.pi / 4
_POSTURE_PULL = 0.05
"""Inverse kinematics starts this part of the way to Franka's ready pose, so that the arm's spare
joint stays where it was in training instead of drifting."""
_CHECKS = 4
_MAX_SWERVE = 0.005
"""Metres that the tool may leave the straight line."""
_NEGLIGIBLE = 1e-3
"""Radians; time parameterisation drops a shorter move."""
_SAMPLE_SECONDS = 0.02
_STOP_SECONDS = 2.0


class MoveItArm:
    """MoveIt's calls block, so they run in a thread, and `hold` returns at once."""

    def __init__(self, namespace: str, site: Site, joint_step: float) -> None:
        self._moveit = start_moveit(namespace, site.table_height)
        self._speed, self._joint_step = site.speed, joint_step
        self._measured = self._new_state()
        self._thread = ThreadPoolExecutor(1)
        self._work = self._thread.submit(lambda: None)
        self._over = threading.Event()
        """Set when the move is to stop, or has ended by itself."""

    def forward(self, joints: Vector) -> tuple[Vector, Vector]:
        """The tool's position in the base frame, and its orientation."""
        return _tool_pose(self._measured, joints)

    def check_ready(self) -> None:
        if not self._work.done():
            raise Halt(Reason.NOT_READY, "MoveIt has not finished stopping the last trajectory")

    def move(self, now: Reading, target: Vector, orientation: Vector, execute: bool) -> Job[None]:
        self._over = threading.Event()
        self._work = self._thread.submit(self._run, now, target, orientation, execute, self._over)
        while not self._work.done():
            yield
        self._work.result()

    def hold(self) -> None:
        self._over.set()

    def close(self) -> None:
        """See the stop through. MoveItPy itself is left alone: its destructor crashes."""
        self.hold()
        wait([self._work], _STOP_SECONDS)

    def _run(
        self,
        now: Reading,
        target: Vector,
        orientation: Vector,
        execute: bool,
        over: threading.Event,
    ) -> None:
        """One thread starts and stops the execution. MoveIt loses a stop from another thread that
        comes just before the start, and its blocking `execute` never returns from one just after.
        """
        trajectory = self._plan(now.joints, now.gap, target, orientation)
        if trajectory is None or not execute or over.is_set():
            return
        manager = self._moveit.get_trajectory_execution_manager()
        if not manager.push(trajectory.get_robot_trajectory_msg()):
            raise Halt(Reason.MOTION_FAILED, "MoveIt has no controller for the arm")
        manager.execute(lambda _: over.set())
        over.wait()
        manager.stop_execution()  # Also joins MoveIt's thread, as the next start needs.
        if not (status := manager.get_last_execution_status()):
            raise Halt(Reason.MOTION_FAILED, f"MoveIt's execution ended as {status.status}")

    def _plan(self, joints: Vector, gap: float, target: Vector, orientation: Vector) -> Any:
        state = self._new_state()
        state.joint_positions = {names.FINGER_JOINTS[0]: float(np.clip(gap / 2, 0, 0.04))}
        start, _ = _tool_pose(state, joints)
        goal = _solve(state, joints, target, orientation)
        if (swing := np.abs(goal - joints).max()) > self._joint_step:
            raise NoPath(f"a joint would turn by {swing:.2f} rad")
        if swing < _NEGLIGIBLE:
            return None
        with self._moveit.get_planning_scene_monitor().read_only() as scene:
            for part in np.linspace(0, 1, _CHECKS + 1)[1:]:
                position, _ = _tool_pose(state, joints + part * (goal - joints))
                if np.linalg.norm(position - (start + part * (target - start))) > _MAX_SWERVE:
                    raise NoPath("the tool would swerve from the straight line")
                if not scene.is_state_valid(state, GROUP):
                    raise NoPath("the arm would hit the table or itself")
        return self._timed(state, joints, goal)

    def _timed(self, state: Any, start: Vector, goal: Vector) -> Any:
        points = [
            JointTrajectoryPoint(positions=joints.tolist(), time_from_start=messages.duration(time))
            for time, joints in enumerate((start, goal))
        ]
        path = JointTrajectory(joint_names=names.ARM_JOINTS, points=points)
        trajectory = RobotTrajectory(self._moveit.get_robot_model())
        trajectory.joint_model_group_name = GROUP
        trajectory.set_robot_trajectory_msg(state, TrajectoryMessage(joint_trajectory=path))
        if not trajectory.apply_totg_time_parameterization(
            self._speed, self._speed, resample_dt=_SAMPLE_SECONDS, min_angle_change=_NEGLIGIBLE / 2
        ):
            raise NoPath("MoveIt found no timing for the step")
        return trajectory

    def _new_state(self) -> Any:
        state = RobotState(self._moveit.get_robot_model())
        state.set_to_default_values()
        return state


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
    state.set_joint_group_positions(GROUP, near + _POSTURE_PULL * (_READY - near))
    state.update()
    if not state.set_from_ik(GROUP, pose, TOOL_LINK):
        raise NoPath(f"no joint angles reach {position.round(3)}")
    return np.array(state.get_joint_group_positions(GROUP))
