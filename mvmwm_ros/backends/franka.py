"""A Franka behind franka_ros2: the arm through MoveIt; the hand and recovery by actions."""

from franka_msgs.action import ErrorRecovery, Grasp, Move
from franka_msgs.msg import FrankaRobotState, GraspEpsilon
from rclpy.action import ActionClient
from rclpy.logging import LoggingSeverity, set_logger_level

from mvmwm_core.policy.action import Vector
from mvmwm_ros import names
from mvmwm_ros.backends.controllers import Controllers
from mvmwm_ros.backends.goals import ActionGoal, finish
from mvmwm_ros.backends.hand import Hand
from mvmwm_ros.backends.moveit_arm import MoveItArm
from mvmwm_ros.backends.moveit_planner import StepPlanner
from mvmwm_ros.backends.moveit_setup import start_moveit
from mvmwm_ros.backends.settings import BackendSettings
from mvmwm_ros.backends.state import RobotState
from mvmwm_ros.nodes.base import BaseNode
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Job, Reading
from mvmwm_ros.safety.site import Site

_OPEN_WIDTH = 0.078
"""The hand refuses its nominal 0.08 m when it measures slightly less."""
_HAND_SPEED = 0.1
_ANY_WIDTH = 0.08
_NOT_CLEARED = (
    "the robot did not clear its error, and only its driver's log says why. Release the stop "
    "button. If the log says `manual error recovery required`, clear the error in Desk. Then call "
    "`recover` again"
)


class FrankaRobot:
    def __init__(self, node: BaseNode, settings: BackendSettings, site: Site) -> None:
        self._dry_run, self._force = settings.dry_run, site.grip_force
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
        needed = names.BROADCASTERS + (() if self._dry_run else (names.CONTROLLER,))
        self._controllers = Controllers(node, needed)
        mode = FrankaRobotState, names.ROBOT_STATE, "robot_mode"
        self.state = RobotState(node, settings.gripper, mode, planner.forward)

    def read(self) -> Reading:
        return self.state.read()

    def check_ready(self) -> None:
        if self._dry_run:
            return
        self._controllers.check_active(Reason.NOT_READY)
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
        clearing = ActionGoal(self._recovery, ErrorRecovery.Goal())
        yield from finish(clearing, Reason.RECOVERY_FAILED, _NOT_CLEARED)
        yield from self._controllers.activate()

    def close(self) -> None:
        self._arm.close()

    def _send_to_hand(self, gripper_open: bool) -> ActionGoal:
        if gripper_open:
            return ActionGoal(self._open, Move.Goal(width=_OPEN_WIDTH, speed=_HAND_SPEED))
        # Never `move`: blocked by an object, it hangs and ignores every later command.
        epsilon = GraspEpsilon(inner=_ANY_WIDTH, outer=_ANY_WIDTH)
        goal = Grasp.Goal(width=0.0, epsilon=epsilon, speed=_HAND_SPEED, force=self._force)
        return ActionGoal(self._close, goal)
