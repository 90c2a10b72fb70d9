"""The simulated robot without MoveIt: inverse kinematics, sent as one joint trajectory."""

import secrets

from rclpy.node import Node
from std_msgs.msg import String, UInt8
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from mvmwm_core.policy.action import Vector
from mvmwm_ros import messages, names
from mvmwm_ros.backends.goals import ServiceCall, finish
from mvmwm_ros.backends.hand import Hand
from mvmwm_ros.backends.settings import BackendSettings
from mvmwm_ros.backends.state import RobotState
from mvmwm_ros.nodes.base import LATCHED
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Job, NoPath, Reading
from sim_training.envs.mujoco import fr3

_HOLD_SECONDS = 0.05


class DirectRobot:
    def __init__(self, node: Node, settings: BackendSettings) -> None:
        self._kinematics, self._dry_run = fr3.Kinematics(), settings.dry_run
        self._gripper = node.create_client(SetBool, names.SIM_GRIPPER)
        self._recovery = node.create_client(Trigger, names.SIM_RECOVER)
        self.state = RobotState(
            node,
            settings.gripper,
            (UInt8, names.SIM_MODE, "data"),
            self._kinematics.pose,
        )
        self._trajectories = node.create_publisher(JointTrajectory, names.TRAJECTORY, 1)
        self._hand = Hand(
            lambda gripper_open: ServiceCall(self._gripper, SetBool.Request(data=gripper_open)),
            settings.gripper_timeout,
        )
        self._moving, self._finished = False, ""
        node.create_subscription(String, names.SIM_FINISHED, self._on_finished, LATCHED)

    def read(self) -> Reading:
        return self.state.read()

    def check_ready(self) -> None:
        if not (self._trajectories.get_subscription_count() and self._gripper.service_is_ready()):
            raise Halt(Reason.NOT_READY, "the simulated robot is not listening")
        self._hand.check_ready()

    def move(self, target: Vector, orientation: Vector) -> Job[None]:
        joints = self._kinematics.inverse(target, self.read().joints, orientation)
        if joints is None:
            raise NoPath(f"no joint angles reach {target.round(3)}")
        if self._dry_run:
            return
        self._moving, name = True, self._send(joints, fr3.MOVE_SECONDS)
        while self._finished != name:
            yield
        self._moving = False

    def hold(self) -> None:
        if self._moving:
            self._moving = False
            self._send(self.read().joints, _HOLD_SECONDS)

    def grip(self, gripper_open: bool) -> Job[None]:
        return self._hand.grip(gripper_open)

    def recover(self) -> Job[None]:
        self._hand.forget()
        call = ServiceCall(self._recovery, Trigger.Request())
        return finish(call, Reason.RECOVERY_FAILED, "set the simulated robot's `fault` to none")

    def close(self) -> None:
        self.hold()

    def _on_finished(self, message: String) -> None:
        self._finished = message.data

    def _send(self, joints: Vector, seconds: float) -> str:
        """Returns the name by which the robot will tell of the trajectory's end."""
        point = JointTrajectoryPoint(
            positions=joints.tolist(), time_from_start=messages.duration(seconds)
        )
        header = messages.header(name := secrets.token_hex(4))
        self._trajectories.publish(
            JointTrajectory(header=header, joint_names=names.ARM_JOINTS, points=[point])
        )
        return name
