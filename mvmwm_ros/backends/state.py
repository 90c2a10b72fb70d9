"""The robot's measurements, from the topics that its drivers publish."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from mvmwm_core.policy.action import Vector
from mvmwm_ros import names
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import MODES, Reading

_LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)


class RobotState:
    """A Franka publishes at 1 kHz, more than Python should wake for. These subscriptions keep only
    the latest message, and are read when `poll` is called.

    Make it after the drivers' clients: a driver that is heard here has then discovered those too,
    and drops no answer to them.
    """

    def __init__(
        self,
        node: Node,
        gripper: str,
        mode: tuple[type, str, str],
        forward: Callable[[Vector], tuple[Vector, Vector]],
    ) -> None:
        """`mode` is the type, topic and field of the robot's mode; `forward` gives the tool's
        position and orientation from the joints."""
        self._forward, (mode_type, mode_topic, self._mode_field) = forward, mode
        topics = names.ARM_STATES, f"{gripper}/joint_states", mode_topic
        self._topics = [node.resolve_topic_name(topic) for topic in topics]
        self._latest: dict[str, tuple[Any, float]] = {}
        self._reading: Reading | None = None
        self._node = Node(
            "robot_state",
            namespace=node.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        for kind, topic in zip((JointState, JointState, mode_type), self._topics, strict=True):
            self._node.create_subscription(kind, topic, self._keeper(topic), _LATEST)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)

    def poll(self) -> None:
        # One more than the topics, as the first may only use up the last wait's results.
        for _ in range(len(self._topics) + 1):
            self._executor.spin_once(timeout_sec=0)

    def read(self) -> Reading:
        if self._reading is None:
            for topic in self._topics:
                if topic not in self._latest:
                    raise Halt(Reason.ROBOT_SILENT, f"nothing has arrived on {topic}")
            (arm, arm_at), (hand, gap_at), (mode, mode_at) = (self._latest[t] for t in self._topics)
            try:
                order = [arm.name.index(joint) for joint in names.ARM_JOINTS]
                joints, speeds = np.take(arm.position, order), np.take(arm.velocity, order)
            except (ValueError, IndexError) as error:
                problem = f"{names.ARM_STATES} lacks positions or velocities of {names.ARM_JOINTS}"
                raise Halt(Reason.ROBOT_SILENT, problem) from error
            number = getattr(mode, self._mode_field)
            self._reading = Reading(
                joints,
                *self._forward(joints),
                speed=float(np.abs(speeds).max()),
                gap=sum(hand.position),
                mode=MODES[number] if number < len(MODES) else f"number {number}",
                arm_at=arm_at,
                gap_at=gap_at,
                mode_at=mode_at,
            )
        return self._reading

    def close(self) -> None:
        """A process leaves DDS, and frees its shared memory, only with its last node."""
        self._node.destroy_node()

    def _keeper(self, topic: str) -> Callable[[Any], None]:
        def keep(message: Any) -> None:
            self._latest[topic], self._reading = (message, time.monotonic()), None

        return keep
