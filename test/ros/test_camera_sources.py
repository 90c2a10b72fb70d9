import struct
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
from live import Graph
from sensor_msgs.msg import Image

from mvmwm_core.errors import ConfigError
from mvmwm_core.video import VideoWriter
from mvmwm_ros import names
from mvmwm_ros.vision.decoding import decode_image
from mvmwm_ros.vision.sources import CameraLost, Profile, RealSense, open_source

PROFILE = Profile(64, 48, 30)
ORANGE = np.full((48, 64, 3), (230, 96, 51), np.uint8)


@pytest.fixture
def rs():
    return pytest.importorskip("pyrealsense2", exc_type=ImportError)


class SoftwareCamera:
    """librealsense's own software device, in place of a D435."""

    def __init__(self, rs, pixel_format, pixels):
        self.device, self.pixels = rs.software_device(), pixels
        self.device.register_info(rs.camera_info.serial_number, "123")
        self.sensor = self.device.add_sensor("Color")
        lens, stream = rs.intrinsics(), rs.video_stream()
        lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = 64, 48, 61, 62, 32, 24
        stream.type, stream.fmt, stream.intrinsics = rs.stream.color, pixel_format, lens
        stream.width, stream.height, stream.fps, stream.bpp, stream.uid = 64, 48, 30, 3, 1
        self.profile = self.sensor.add_video_stream(stream, True).as_video_stream_profile()
        self.new_frame = rs.software_video_frame

    def send(self, count):
        for number in range(1, count + 1):
            frame = self.new_frame()
            frame.stride, frame.bpp, frame.profile = 64 * 3, 3, self.profile
            frame.pixels, frame.frame_number, frame.timestamp = self.pixels, number, number * 33.3
            self.sensor.on_video_frame(frame)
            time.sleep(1 / 30)


@pytest.fixture
def plugged_in(rs, monkeypatch):
    context, source, announced = rs.context(), SoftwareCamera(rs, rs.format.rgb8, ORANGE), []
    # A context forgets an added device unless something keeps the list that announced it.
    context.set_devices_changed_callback(lambda event: announced.append(event.get_new_devices()))
    source.device.add_to(context)
    source.resets = []
    monkeypatch.setattr(rs.device, "hardware_reset", lambda device: source.resets.append(device))
    return context, source


def test_a_realsense_is_chosen_by_serial_and_profile_and_its_loss_is_noticed(plugged_in):
    context, source = plugged_in
    with pytest.raises(CameraLost, match="no RealSense 999 at 64x48x30"):
        RealSense(PROFILE, serial="999", context=context)
    with pytest.raises(CameraLost, match="at 640x480x30"):
        RealSense(Profile(640, 480, 30), serial="123", context=context)
    with closing(RealSense(PROFILE, serial="123", context=context)) as camera:
        source.send(3)
        assert np.array_equal(camera.read(), ORANGE)
        assert camera.intrinsics == (61, 62, 32, 24)
        with pytest.raises(CameraLost, match="didn't arrive"):
            [camera.read() for _ in range(5)]
    assert not source.resets


def test_a_realsense_that_never_sends_a_frame_is_reset_after_five_seconds(rs, plugged_in):
    context, source = plugged_in
    camera = RealSense(PROFILE, serial="123", context=context)
    with closing(camera), pytest.raises(CameraLost, match="within 5000; resetting the camera"):
        camera.read()
    assert [device.get_info(rs.camera_info.serial_number) for device in source.resets] == ["123"]


def test_a_realsense_recording_plays_whatever_its_format(rs, tmp_path):
    source, path = SoftwareCamera(rs, rs.format.bgr8, ORANGE[..., ::-1].copy()), tmp_path / "a.db3"
    recorder, queue = rs.recorder(str(path), source.device), rs.frame_queue(20)
    source.sensor.open(source.profile)
    source.sensor.start(queue)
    source.send(10)
    source.sensor.stop()
    source.sensor.close()
    del recorder
    with closing(open_source(str(path), PROFILE)) as camera:
        assert np.array_equal(camera.read(), ORANGE)


@pytest.fixture
def video(tmp_path):
    with closing(VideoWriter(tmp_path / "é.mp4", 20)) as writer:
        for _ in range(3):
            writer.add(ORANGE)
    return tmp_path / "é.mp4"


def test_a_video_plays_in_real_time_and_loops(video):
    began = time.monotonic()
    with closing(open_source(str(video), PROFILE)) as camera:
        frames = [camera.read() for _ in range(6)]
    assert time.monotonic() - began >= 0.29
    assert frames[-1][24, 32] == pytest.approx([230, 96, 51], abs=8)


def test_a_phones_upright_video_stands_upright(video):
    """A phone stores it on its side, with a quarter turn in the track header's matrix."""
    data = bytearray(video.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)
    video.write_bytes(data)
    with closing(open_source(str(video), PROFILE)) as camera:
        assert camera.read().shape == (64, 48, 3)


def test_a_missing_webcam_or_a_bad_profile_is_named():
    with pytest.raises(CameraLost, match="can't open /dev/video99"):
        open_source("/dev/video99", PROFILE)
    with pytest.raises(ConfigError, match="640x480x30"):
        Profile.parse("640x480")
    assert Profile.parse("1280, 720, 15") == (1280, 720, 15)


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_streams_password_is_not_in_its_error():
    with serving(BaseHTTPRequestHandler) as host, pytest.raises(CameraLost) as error:
        open_source(f"http://me:secret@{host}/video?password=secret", PROFILE)
    assert str(error.value) == f"OpenCV can't open http://{host}/video"


def test_a_streams_decoder_holds_no_frame_back(tmp_path):
    """All that was sent comes out while the connection is still open."""
    path, count, finished = tmp_path / "a.avi", 60, threading.Event()
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FMP4"), 30, (64, 48))
    for _ in range(count):
        writer.write(ORANGE)
    writer.release()

    class Pausing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(path.read_bytes().rpartition(b"idx1")[0])
            finished.wait(10)

    with serving(Pausing) as host, closing(open_source(f"http://{host}/", PROFILE)) as camera:
        began = time.monotonic()
        for _ in range(count):
            camera.read()
        finished.set()
    assert time.monotonic() - began < 1


class Phone(BaseHTTPRequestHandler):
    """An MJPEG stream that drops each connection after a second."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        jpeg = cv2.imencode(".jpg", ORANGE[..., ::-1])[1].tobytes()
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
        with suppress(ConnectionError):
            for _ in range(30):
                self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(1 / 30)


def test_the_node_publishes_a_phones_stream_and_reconnects(ros):
    with serving(Phone) as host, Graph(camera=f"http://{host}/video") as graph:
        frames = []
        graph.node.create_subscription(Image, names.OWN_CAMERA, frames.append, 5)
        graph.spawn("camera", "policy")
        assert graph.wait(lambda: len({frame.header.frame_id for frame in frames}) > 1, 30)
        assert graph.wait(lambda: graph.policy and not graph.policy.reason, 30)
    assert decode_image(frames[-1])[24, 32] == pytest.approx([230, 96, 51], abs=4)
