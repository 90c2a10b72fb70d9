"""A subscription to any colour image topic, whatever its type and reliability."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from rclpy.validate_topic_name import validate_topic_name
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from mvmwm_core.errors import ConfigError, InputError
from mvmwm_ros import messages, names
from mvmwm_ros.vision.decoding import decode_compressed, decode_image, field_of_view
from mvmwm_ros.vision.feed import Arrival

_TYPES = {"sensor_msgs/msg/Image": Image, "sensor_msgs/msg/CompressedImage": CompressedImage}
_RESCAN = 0.2


class CameraInput:
    def __init__(
        self,
        node: Node,
        topic: str,
        on_frame: Callable[[Arrival], None],
        on_error: Callable[[str], None],
    ) -> None:
        self.topic = resolve_topic(node, topic)
        self._node, self._on_frame, self._on_error = node, on_frame, on_error
        self._subscription: Any = None
        self._matched: tuple[str, ReliabilityPolicy] | None = None
        self._fov: float | None = None
        self._sequence, self._publishers = 0, 0
        self._info = node.create_subscription(
            CameraInfo, names.camera_info(self.topic), self._on_info, qos_profile_sensor_data
        )
        self._timer = node.every(_RESCAN, self._match)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        for subscription in filter(None, (self._info, self._subscription)):
            self._node.destroy_subscription(subscription)

    def _match(self) -> None:
        """Be reliable where every publisher is: best effort drops many large frames."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        if not publishers:
            return
        kind = publishers[-1].topic_type
        if kind not in _TYPES:
            self._on_error(f"it carries {kind}, not an Image or a CompressedImage")
            return
        reliable = ReliabilityPolicy.RELIABLE
        all_reliable = all(info.qos_profile.reliability == reliable for info in publishers)
        reliability = reliable if all_reliable else ReliabilityPolicy.BEST_EFFORT
        if (kind, reliability) != self._matched:
            if self._subscription is not None:
                self._node.destroy_subscription(self._subscription)
            self._matched = kind, reliability
            self._subscription = self._node.create_subscription(
                _TYPES[kind],
                self.topic,
                self._on_image,
                QoSProfile(depth=1, reliability=reliability),
            )

    def _on_info(self, info: CameraInfo) -> None:
        self._fov = field_of_view(info)

    def _on_image(self, message: Image | CompressedImage, info: dict[str, Any]) -> None:
        wall, now = time.time(), time.monotonic()
        queued = float(np.clip(wall - info["received_timestamp"] / 1e9, 0, 60))
        try:
            frame = (decode_image if isinstance(message, Image) else decode_compressed)(message)
        except InputError as error:
            self._on_error(str(error))
            return
        # Each publisher numbers its own messages, so a count that falls is another publisher's.
        sequence = info.get("publication_sequence_number") or 0
        self._publishers += sequence < self._sequence
        self._sequence = sequence
        source = frame.shape, message.header.frame_id, self._publishers
        stamp = messages.to_seconds(message.header.stamp)
        age = wall - queued - stamp if stamp else None
        self._on_frame(Arrival(frame, self._fov, source, age, now - queued))


def resolve_topic(node: Node, topic: str) -> str:
    try:
        validate_topic_name(topic)
    except InvalidTopicNameException as error:
        raise ConfigError(f"{topic!r} is not a topic's name: {error}") from error
    return str(node.resolve_topic_name(topic))
