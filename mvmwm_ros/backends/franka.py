"""A Franka behind franka_ros2: the arm through MoveIt; the hand and recovery by actions."""

from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
from franka_msgs.action import ErrorRecovery, Grasp, Move
from franka_msgs.msg import FrankaRobotState, GraspEpsilon
from lifecycle_msgs.msg import State
from rclpy.action import ActionClient
from rclpy.logging import LoggingSeverity, set_logger_level
from rclpy.node import Node

from mvmwm_core.policy.action import Vector
from mvmwm_ros import names
from mvmwm_ros.backends.goals import ActionGoal, ServiceCall, finish
from mvmwm_ros.backends.hand import Hand
from mvmwm_ros.backends.moveit_arm import MoveItArm
from mvmwm_ros.backends.moveit_planner import StepPlanner
from mvmwm_ros.backends.moveit_setup import start_moveit
from mvmwm_ros.backends.settings import BackendSettings
from mvmwm_ros.backends.state import RobotState
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Job, Reading
from mvmwm_ros.safety.site import Site

_OPEN_WIDTH = 0.078
"""The hand refuses its nominal 0.08 m when it measures slightly less."""
_HAND_SPEED = 0.1
_ANY_WIDTH = 0.08
_HARDWARE = "FrankaHardwareInterface"
_BROADCASTERS = ["joint_state_broadcaster", "franka_robot_state_broadcaster"]


class FrankaRobot:
    def __init__(self, node: Node, settings: BackendSettings, site: Site) -> None:
        self._node, self._dry_run, self._force = node, settings.dry_run, site.grip_force
        moveit = start_moveit(node.get_namespace(), site.table_height)
        planner = StepPlanner(moveit, site.speed, settings.joint_step)
        self._arm = MoveItArm(moveit, planner)
        # MoveIt logs a dozen lines a step, under a name that it makes up.
        node.get_logger().set_level(node.get_logger().get_effective_level())
        set_logger_level("", LoggingSeverity.WARN)
        self._open = ActionClient(node, Move, f"{settings.gripper}/move")
        self._close = ActionClient(node, Grasp, f"{settings.gripper}/grasp")
        self._hand = Hand(self._send_to_hand, settings.gripper_timeout)
        self._recovery = ActionClient(node, ErrorRecovery, names.ERROR_RECOVERY)
        self._hardware = node.create_client(SetHardwareComponentState, names.SET_HARDWARE_STATE)
        self._controllers = node.create_client(SwitchController, names.SWITCH_CONTROLLER)
        mode = FrankaRobotState, names.ROBOT_STATE, "robot_mode"
        self.state = RobotState(node, settings.gripper, mode, planner.forward)

    def read(self) -> Reading:
        return self.state.read()

    def check_ready(self) -> None:
        if self._dry_run:
            return
        controller = self._node.resolve_topic_name(names.FOLLOW_TRAJECTORY)
        if not self._node.count_publishers(f"{controller}/_action/status"):
            raise Halt(Reason.NOT_READY, f"nothing offers {controller}")
        if not (self._open.server_is_ready() and self._close.server_is_ready()):
            raise Halt(Reason.NOT_READY, "nothing offers the gripper's move and grasp actions")
        self._arm.check_ready()
        self._hand.check_ready()

    def move(self, target: Vector, orientation: Vector) -> Job[None]:
        return self._arm.move(self.read(), target, orientation, execute=not self._dry_run)

    def hold(self) -> None:
        self._arm.hold()

    def grip(self, gripper_open: bool) -> Job[None]:
        return self._hand.grip(gripper_open)

    def recover(self) -> Job[None]:
        """Franka's three steps, in order: clear the error, then the hardware, then controllers."""
        self._hand.forget()
        yield from finish(ActionGoal(self._recovery, ErrorRecovery.Goal()), Reason.RECOVERY_FAILED)
        active = State(id=State.PRIMARY_STATE_ACTIVE, label="active")
        hardware = SetHardwareComponentState.Request(name=_HARDWARE, target_state=active)
        yield from finish(ServiceCall(self._hardware, hardware, "ok"), Reason.RECOVERY_FAILED)
        switch = SwitchController.Request(
            activate_controllers=_BROADCASTERS + ([] if self._dry_run else [names.CONTROLLER]),
            strictness=SwitchController.Request.BEST_EFFORT,  # Some may be active still.
        )
        yield from finish(ServiceCall(self._controllers, switch, "ok"), Reason.RECOVERY_FAILED)

    def close(self) -> None:
        self._arm.close()

    def _send_to_hand(self, gripper_open: bool) -> ActionGoal:
        if gripper_open:
            return ActionGoal(self._open, Move.Goal(width=_OPEN_WIDTH, speed=_HAND_SPEED))
        # Never `move`: blocked by an object, it hangs and ignores every later command.
        epsilon = GraspEpsilon(inner=_ANY_WIDTH, outer=_ANY_WIDTH)
        goal = Grasp.Goal(width=0.0, epsilon=epsilon, speed=_HAND_SPEED, force=self._force)
        return ActionGoal(self._close, goal)
