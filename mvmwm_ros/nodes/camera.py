"""The camera node: publishes a RealSense, a webcam, a video or a stream, and reconnects to it."""

import threading
import time
from contextlib import closing
from typing import Annotated

import msgspec
from msgspec import Meta
from sensor_msgs.msg import CameraInfo, Image

from mvmwm_ros import messages, names
from mvmwm_ros.nodes.base import BaseNode
from mvmwm_ros.vision.sources import CameraLost, Profile, Source, open_source

_RETRY = 1.0


class CameraSettings(msgspec.Struct, frozen=True, kw_only=True):
    source: Annotated[
        str,
        Meta(description="realsense[:SERIAL], a webcam's number, a video, a recording or a URL"),
    ] = "realsense"
    profile: Annotated[str, Meta(description="Width, height and frames a second")] = "640x480x30"


class CameraNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("camera")
        settings = self.settings(CameraSettings)
        self._source, self._profile = settings.source, Profile.parse(settings.profile)
        self._images = self.create_publisher(Image, names.OWN_CAMERA, 1)
        self._infos = self.create_publisher(CameraInfo, names.camera_info(names.OWN_CAMERA), 1)
        self._problem = "starting"
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._capture, daemon=True)
        self._thread.start()
        self.every(0.2, self._heartbeat)

    def close(self) -> None:
        self.ending = True
        self._thread.join(3)

    def _capture(self) -> None:
        connections = 0
        while not self.ending:
            try:
                with closing(open_source(self._source, self._profile)) as source:
                    connections += 1
                    # A camera that comes back may have been moved, or be another: say it's new.
                    self._stream(source, f"capture_{connections}")
            except CameraLost as error:
                if str(error) != self._problem:
                    self.get_logger().warning(f"{error}; trying again")
                self._problem = str(error)
                time.sleep(_RETRY)
            except Exception as error:
                self._failure = error
                return

    def _stream(self, source: Source, frame_id: str) -> None:
        while not self.ending:
            picture = messages.image(source.read(), frame_id)
            if source.intrinsics:
                self._infos.publish(messages.camera_info(picture, *source.intrinsics))
            self._images.publish(picture)
            if self._problem:
                self._problem = ""
                self.get_logger().info(f"streaming {picture.width} x {picture.height}")

    def _heartbeat(self) -> None:
        if self._failure:
            raise self._failure
        self.report_health(messages.diagnostic("camera", bool(self._problem), self._problem, {}))
