"""The actions, services and state of franka_ros2, on the simulated robot, for MoveIt to drive."""

from typing import TYPE_CHECKING, Any

from control_msgs.action import FollowJointTrajectory
from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
from franka_msgs.action import ErrorRecovery, Grasp, Move
from franka_msgs.msg import FrankaRobotState
from rclpy.action import ActionServer, CancelResponse
from sensor_msgs.msg import JointState

from mvmwm_core.policy.action import Vector
from mvmwm_ros import messages, names
from mvmwm_ros.safety.robot import OPEN_GAP

if TYPE_CHECKING:
    from mvmwm_ros.nodes.sim_robot import SimRobotNode

_WIDTH_TOLERANCE = 0.003


class SimDrivers:
    """The hand only opens fully or closes fully, with the scene's own force and speed."""

    def __init__(self, robot: "SimRobotNode") -> None:
        self._robot = robot
        self._merged = robot.create_publisher(JointState, names.MERGED_STATES, 1)
        self._states = robot.create_publisher(FrankaRobotState, names.ROBOT_STATE, 1)
        self._state = FrankaRobotState()
        actions = {
            names.FOLLOW_TRAJECTORY: (FollowJointTrajectory, self._follow),
            f"{names.GRIPPER}/move": (Move, self._move),
            f"{names.GRIPPER}/grasp": (Grasp, self._grasp),
            names.ERROR_RECOVERY: (ErrorRecovery, self._recover),
        }
        for name, (kind, execute) in actions.items():
            ActionServer(
                robot,
                kind,
                name,
                execute,
                cancel_callback=lambda _: CancelResponse.ACCEPT,
                callback_group=robot.waiting,
                result_timeout=10,
            )
        services = {
            names.SET_HARDWARE_STATE: SetHardwareComponentState,
            names.SWITCH_CONTROLLER: SwitchController,
        }
        for name, kind in services.items():
            robot.create_service(kind, name, lambda _, response: type(response)(ok=True))

    def publish(self, positions: Vector, velocities: Vector) -> None:
        joints = names.ARM_JOINTS + names.FINGER_JOINTS
        self._merged.publish(messages.joint_state(joints, positions, velocities))
        self._state.header, self._state.robot_mode = messages.header(), self._robot.mode
        self._states.publish(self._state)

    async def _follow(self, goal: Any) -> Any:
        """Like Franka's controller, which has no goal tolerance, it succeeds when time is up."""
        robot = self._robot
        end = robot.follow(goal.request.trajectory)
        await robot.until(lambda: goal.is_cancel_requested or robot.scene.data.time >= end)
        if goal.is_cancel_requested:
            robot.hold()
            goal.canceled()
        else:
            goal.succeed()
        return FollowJointTrajectory.Result()

    async def _move(self, goal: Any) -> Any:
        """Like the real hand, it hangs while an object is in its way."""
        scene, width = self._robot.scene, goal.request.width
        await self._robot.grip(width > min(scene.gap, OPEN_GAP))
        await self._robot.until(lambda: scene.gap < width + _WIDTH_TOLERANCE)
        goal.succeed()
        return Move.Result(success=True)

    async def _grasp(self, goal: Any) -> Any:
        await self._robot.grip(False)
        request = goal.request
        success = (
            -request.epsilon.inner <= self._robot.scene.gap - request.width <= request.epsilon.outer
        )
        goal.succeed() if success else goal.abort()
        return Grasp.Result(success=success)

    def _recover(self, goal: Any) -> Any:
        self._robot.recover()
        goal.succeed()
        return ErrorRecovery.Result()
