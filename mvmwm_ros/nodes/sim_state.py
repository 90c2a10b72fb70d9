"""What the simulated robot measures, on the topics that franka_ros2 uses."""

from collections.abc import Sequence

from geometry_msgs.msg import Vector3, Wrench, WrenchStamped
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import UInt8

from mvmwm_core.policy.action import Vector
from mvmwm_ros import messages, names
from mvmwm_ros.safety.robot import strongest


class SimState:
    def __init__(self, node: Node) -> None:
        self._arm = node.create_publisher(JointState, names.ARM_STATES, 1)
        self._fingers = node.create_publisher(JointState, f"{names.GRIPPER}/joint_states", 1)
        self._modes = node.create_publisher(UInt8, names.SIM_MODE, 1)
        self._forces = node.create_publisher(WrenchStamped, names.FORCE, 2)

    def publish_arm(self, positions: Vector, velocities: Vector, forces: Sequence[Vector]) -> None:
        """A Franka would send each of `forces`. Only the strongest and the last matter."""
        for x, y, z in (strongest(forces), forces[-1]):
            wrench = Wrench(force=Vector3(x=x, y=y, z=z))
            self._forces.publish(WrenchStamped(header=messages.header(), wrench=wrench))
        self._arm.publish(messages.joint_state(names.ARM_JOINTS, positions, velocities))

    def publish_hand(self, positions: Vector, velocities: Vector, mode: int) -> None:
        self._fingers.publish(messages.joint_state(names.FINGER_JOINTS, positions, velocities))
        self._modes.publish(UInt8(data=mode))
