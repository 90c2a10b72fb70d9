"""Cameras that the camera node can open: a RealSense, or anything that OpenCV reads."""

import re
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol

import cv2
import numpy as np

from mvmwm_core.errors import ConfigError, MvmwmError
from mvmwm_core.policy.frames import Frame
from mvmwm_ros.vision.decoding import decode_image

_OPEN_MS, _READ_MS = 5000, 2000
_RECORDINGS = (".bag", ".db3")

Intrinsics = tuple[float, float, float, float]
"""fx, fy, cx and cy, in pixels."""


class CameraLost(MvmwmError):
    """The camera can't be opened or has stopped; opening it again may work."""


class Profile(NamedTuple):
    width: int
    height: int
    fps: int

    @classmethod
    def parse(cls, text: str) -> "Profile":
        match = re.fullmatch(
            r"([1-9]\d{0,3})[x,]([1-9]\d{0,3})[x,]([1-9]\d{0,2})", text.replace(" ", "")
        )
        if match is None:
            raise ConfigError(f"a camera profile looks like 640x480x30, not {text!r}")
        return cls(*map(int, match.groups()))


class Source(Protocol):
    intrinsics: Intrinsics | None

    def read(self) -> Frame:
        """Wait for the next RGB frame."""

    def close(self) -> None: ...


def open_source(name: str, profile: Profile) -> Source:
    """`realsense`, `realsense:SERIAL`, a RealSense recording, a webcam's number or device, a
    video file, or a stream's URL."""
    kind, _, serial = name.partition(":")
    if kind == "realsense":
        return RealSense(profile, serial=serial)
    if name.isdecimal() or name.startswith("/dev/"):
        return Webcam(name, profile)
    if "://" in name:
        return Stream(name)
    path = Path(name).expanduser()
    if not path.is_file():
        raise ConfigError(
            f"the camera {name!r} is not realsense, realsense:SERIAL, a number, a URL or a file"
        )
    if path.suffix in _RECORDINGS:
        return RealSense(profile, recording=str(path))
    return Video(str(path), profile)


class RealSense:
    def __init__(
        self, profile: Profile, serial: str = "", recording: str = "", context: Any = None
    ) -> None:
        try:
            import pyrealsense2 as rs
        except ImportError as error:
            raise ConfigError(
                f"pyrealsense2 can't load ({error}); it needs the `realsense` extra and the "
                "system's libusb-1.0"
            ) from error
        config = rs.config()
        self._pipeline = rs.pipeline(context or rs.context())
        try:
            if recording:
                config.enable_device_from_file(recording)
                config.enable_stream(rs.stream.color)  # In whatever format it was recorded.
            else:
                if serial:
                    config.enable_device(serial)
                size = profile.width, profile.height
                config.enable_stream(rs.stream.color, *size, rs.format.rgb8, profile.fps)
            # Starting would spend 15 s on a camera that isn't there.
            if not config.can_resolve(self._pipeline):
                wanted = recording or f"{serial or 'camera'} at {'x'.join(map(str, profile))}"
                raise CameraLost(f"found no RealSense {wanted} with a colour stream")
            started = self._pipeline.start(config)
            lens = started.get_stream(rs.stream.color).as_video_stream_profile().get_intrinsics()
        except RuntimeError as error:
            raise CameraLost(f"RealSense: {error}") from error
        self.intrinsics: Intrinsics | None = lens.fx, lens.fy, lens.ppx, lens.ppy
        self._device, self._streaming = None if recording else started.get_device(), False

    def read(self) -> Frame:
        try:
            frames = self._pipeline.wait_for_frames(_READ_MS if self._streaming else _OPEN_MS)
        except RuntimeError as error:
            raise CameraLost(f"RealSense: {error}{self._reset()}") from error
        self._streaming = True
        frame = frames.get_color_frame()
        # Copied, since a frame that is kept starves the driver's pool.
        picture = SimpleNamespace(
            encoding=frame.profile.format().name,  # RealSense and ROS agree on these names.
            height=frame.height,
            width=frame.width,
            step=frame.stride_in_bytes,
            is_bigendian=False,
            data=np.asarray(frame.get_data()).tobytes(),
        )
        return decode_image(picture)

    def close(self) -> None:
        with suppress(RuntimeError):  # A disconnection has stopped it already.
            self._pipeline.stop()

    def _reset(self) -> str:
        """A camera that opens and sends nothing stays so, however often it is opened again."""
        if self._streaming or self._device is None:
            return ""
        with suppress(RuntimeError):  # It may have been unplugged.
            self._device.hardware_reset()
        return "; resetting the camera, and if that does not help, plug it in anew"


class _OpenCvSource:
    intrinsics: Intrinsics | None = None

    def __init__(self, name: str, capture: cv2.VideoCapture) -> None:
        if not capture.isOpened():
            raise CameraLost(f"OpenCV can't open {name}")
        self._name, self._capture = name, capture

    def read(self) -> Frame:
        ok, frame = self._capture.read()
        if not ok:
            raise CameraLost(f"{self._name} stopped sending frames")
        return np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), np.uint8)

    def close(self) -> None:
        self._capture.release()


class Webcam(_OpenCvSource):
    def __init__(self, name: str, profile: Profile) -> None:
        device = int(name) if name.isdecimal() else name
        super().__init__(name, cv2.VideoCapture(device, cv2.CAP_V4L2))
        keys = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS
        for key, value in zip(keys, profile, strict=True):
            self._capture.set(key, value)


class Stream(_OpenCvSource):
    def __init__(self, url: str) -> None:
        options = [
            *(cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _OPEN_MS),
            *(cv2.CAP_PROP_READ_TIMEOUT_MSEC, _READ_MS),
            # By default there is a decoding thread for each core, and each holds one frame back.
            *(cv2.CAP_PROP_N_THREADS, 1),
        ]
        # A password, before the host or in the query, must stay out of logs.
        name = re.sub(r"(?<=//)[^/]*@|\?.*", "", url)
        super().__init__(name, cv2.VideoCapture(url, cv2.CAP_FFMPEG, options))


class Video(_OpenCvSource):
    """Plays at its own rate, again and again."""

    def __init__(self, path: str, profile: Profile) -> None:
        super().__init__(path, cv2.VideoCapture(path, cv2.CAP_FFMPEG))
        # Off in OpenCV 4.11, the last for NumPy 1: a phone's upright video would lie on its side.
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self._period = 1 / (self._capture.get(cv2.CAP_PROP_FPS) or profile.fps)
        self._due = time.monotonic()

    def read(self) -> Frame:
        try:
            frame = super().read()
        except CameraLost:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, 0)
            frame = super().read()
        self._due = max(self._due + self._period, time.monotonic())
        time.sleep(max(0.0, self._due - time.monotonic()))
        return frame
