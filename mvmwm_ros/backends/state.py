"""The robot's measurements, from the topics that its drivers publish."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from geometry_msgs.msg import WrenchStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState

from mvmwm_core.policy.action import Vector
from mvmwm_ros import names
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import MODES, Reading, strongest

_FORCES_KEPT = 200
_PEAK_SECONDS = 0.1
"""A peak is reported for this long, since not every poll is followed by a check."""


def listen(node: Node, kind: type, topic: str, depth: int = 1) -> Any:
    """A subscription for `take`. Its node must never be spun."""
    qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)
    return node.create_subscription(kind, topic, lambda _: None, qos)


def take(subscription: Any) -> list[Any]:
    """The messages that are waiting. An executor would cost many times as much for each."""
    messages = []
    with subscription.handle:
        for _ in range(subscription.qos_profile.depth):
            if not (taken := subscription.handle.take_message(subscription.msg_type, False)):
                break
            messages.append(taken[0])
    return messages


def force_of(message: WrenchStamped) -> Vector:
    force = message.wrench.force
    return np.array([force.x, force.y, force.z])


class RobotState:
    """A Franka publishes at 1 kHz, more than Python should wake for. These subscriptions are read
    when `poll` is called. They keep only the latest message, except that every force is looked at.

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
        self._latest: dict[str, tuple[Any, float]] = {}
        self._peaks: list[tuple[Vector, float]] = []
        self._reading: Reading | None = None
        self._node = Node(
            "robot_state",
            namespace=node.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )
        sources = (
            (JointState, names.ARM_STATES, 1),
            (JointState, f"{gripper}/joint_states", 1),
            (mode_type, mode_topic, 1),
            (WrenchStamped, names.FORCE, _FORCES_KEPT),
        )
        self._topics = [node.resolve_topic_name(topic) for _, topic, _ in sources]
        self._subscriptions = [
            listen(self._node, kind, topic, depth)
            for (kind, _, depth), topic in zip(sources, self._topics, strict=True)
        ]

    def poll(self) -> None:
        now = time.monotonic()
        for topic, subscription in zip(self._topics, self._subscriptions, strict=True):
            if arrived := take(subscription):
                self._latest[topic], self._reading = (arrived[-1], now), None
            if arrived and subscription.msg_type is WrenchStamped:
                self._peaks = [peak for peak in self._peaks if now - peak[1] < _PEAK_SECONDS]
                self._peaks.append((strongest([force_of(message) for message in arrived]), now))

    def read(self) -> Reading:
        if self._reading is None:
            for topic in self._topics:
                if topic not in self._latest:
                    raise Halt(Reason.ROBOT_SILENT, f"nothing has arrived on {topic}")
            (arm, arm_at), (hand, gap_at), (mode, mode_at), (wrench, force_at) = (
                self._latest[topic] for topic in self._topics
            )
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
                force=force_of(wrench),
                peak_force=strongest([force for force, _ in self._peaks]),
                force_at=force_at,
            )
        return self._reading

    def close(self) -> None:
        """A process leaves DDS, and frees its shared memory, only with its last node."""
        self._node.destroy_node()
