"""The policy node behind a relay that passes the simulated camera on as other cameras would."""

import array
import subprocess
import time
from collections import deque

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from live import MVMWM, Graph, mvmwm, new_namespace
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CompressedImage, Image

from mvmwm_ros import messages, names
from mvmwm_ros.vision.decoding import decode_image


@pytest.fixture(scope="module")
def running(ros):
    namespace = new_namespace()
    topic = f"{namespace}/relay/image"
    with Graph(namespace=namespace, camera_topic=topic, camera_fov=42.5, record=False) as graph:
        graph.topic, graph.alter = topic, None
        graph.relay = graph.node.create_publisher(Image, topic, 1)

        def relay(message):
            if graph.alter and (altered := graph.alter(message)):
                graph.publisher.publish(altered)

        graph.node.create_subscription(Image, names.camera("camera"), relay, 1)
        yield graph.spawn()


@pytest.fixture
def graph(running):
    running.alter, running.publisher = lambda message: message, running.relay
    assert running.set("policy", "camera_topic", running.topic).successful
    yield running
    running.call(names.service("stop"))
    assert running.wait(lambda: running.set("policy", "camera_rotation", 0).successful, 10)
    assert running.set("policy", "camera_mirror", False).successful


def dark(message):
    return messages.image(decode_image(message) // 32, message.header.frame_id)


def covered(message):
    """By a hand, with enough light through it not to be dark."""
    frame = decode_image(message)
    skin = np.random.default_rng().normal((150, 90, 80), 3, frame.shape)
    return messages.image(skin.astype(np.uint8), message.header.frame_id)


def swap_in(graph, kind, name, qos=1):
    graph.publisher = graph.node.create_publisher(kind, name, qos)
    assert graph.set("policy", "camera_topic", f"{graph.namespace}/{name}").successful


def test_a_phone_lying_on_its_side_with_jpegs_and_no_stamps(graph):
    def phone(message):
        frame = np.rot90(decode_image(message))[..., ::-1]
        return CompressedImage(format="jpeg", data=cv2.imencode(".jpg", frame)[1].tobytes())

    graph.alter = phone
    swap_in(graph, CompressedImage, "phone/compressed", qos_profile_sensor_data)
    assert graph.set("policy", "camera_rotation", 90).successful
    assert graph.set("policy", "camera_fov", 42).successful
    assert not graph.set("policy", "camera_fov", "wide").successful
    assert graph.does_the_task()


@pytest.mark.parametrize("qos", [1, qos_profile_sensor_data], ids=["reliable", "best_effort"])
def test_bursts_of_frames_with_a_foreign_clock_and_dark_ones_first(graph, qos):
    def bursty(message):
        phase = time.monotonic() % 0.75
        message = dark(message) if phase < 0.1 else message
        message.header.stamp = Time(sec=int(time.monotonic()))
        return message if phase < 0.25 else None

    used = []
    listener = graph.node.create_subscription(Image, names.POLICY_INPUT, used.append, 20)
    graph.alter = bursty
    swap_in(graph, Image, f"bursty_{id(qos)}", qos)
    graph.start(steps=5)
    assert not graph.set("policy", "camera_topic", graph.topic).successful
    graph.node.destroy_subscription(listener)
    assert len({bytes(picture.data) for picture in used}) == len(used) >= 4
    assert min(np.mean(picture.data) for picture in used) > 50


def test_a_mirrored_and_late_stream_is_refused_with_its_cure_and_then_waited_for(graph):
    stream = deque()

    def phone(message):
        stream.append((time.monotonic(), decode_image(message)[:, ::-1]))
        if stream[0][0] < time.monotonic() - 0.4:
            return messages.image(stream.popleft()[1], "phone")
        return None

    def doctor():
        command = [MVMWM, "doctor", "--namespace", graph.namespace]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert graph.wait(lambda: process.poll() is not None, 60)
            return process.stdout.read()

    graph.alter = phone
    graph.pause(0.6)
    status = graph.outcome(graph.start())
    assert (status.reason, status.steps) == ("camera_mirrored", 0)
    assert status.detail == f"{graph.topic}: its picture is mirrored; set camera_mirror to true"
    assert status.detail in doctor()
    assert graph.set("policy", "camera_mirror", True).successful
    graph.start(steps=3)
    assert "its picture follows the arm, 0." in graph.policy.verdict


def freeze(graph):
    first = []

    def frozen(message):
        first.append(message.data)
        message.data = first[0]
        return message

    graph.alter = frozen


def swap(graph):
    """Another camera of the same model, whose frames look no different."""
    graph.publisher = graph.node.create_publisher(Image, graph.topic, 1)


def jump(message):
    message.header.stamp.sec += 3600
    return message


@pytest.mark.parametrize(
    ("cause", "reason", "within"),
    [
        (lambda graph: setattr(graph, "alter", None), "camera_stale", 1),
        (lambda graph: setattr(graph, "alter", dark), "camera_dark", 1),
        (lambda graph: setattr(graph, "alter", covered), "camera_blind", 1),
        (lambda graph: setattr(graph, "alter", jump), "clock_jump", 1),
        (swap, "camera_changed", 1),
        # The step under way, and one on the frame that froze, which is new when first seen.
        (freeze, "camera_frozen", 2),
    ],
    ids=["unplugged", "dark", "covered", "clock", "swapped", "frozen"],
)
def test_a_camera_fault_halts(graph, cause, reason, within):
    job = graph.start(steps=2)
    cause(graph)
    assert graph.topic in graph.assert_halts(job, reason, within=within).detail
    graph.alter = lambda message: message
    graph.assert_starts_again()


@pytest.mark.parametrize(("encoding", "cause"), [("16UC1", "is depth"), ("nv21", "is unknown")])
def test_an_unusable_topic_is_named_and_refuses_start(graph, encoding, cause):
    data = array.array("B", bytes(32))
    graph.alter = lambda _: Image(height=4, width=4, step=8, encoding=encoding, data=data)
    graph.call(names.SIM_RESET)
    assert graph.wait(lambda: graph.policy and cause in graph.policy.detail, 10)
    graph.pause(0.2)
    refusal = graph.call(names.service("start"))
    assert not refusal.success
    assert f"camera_unusable: {graph.topic}: " in refusal.message


def test_align_tells_whether_the_policy_can_see(graph, tmp_path):
    def align():
        command = [MVMWM, "align", "--namespace", graph.namespace, "--out", tmp_path / "sheet.png"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            assert graph.wait(lambda: process.poll() is not None, 60)
            return process.stdout.read()

    graph.call(names.SIM_RESET)
    assert "surprise 0." in align()
    graph.alter = covered
    assert "THE ARM WOULD HALT" in align()


def test_demo_gives_up_on_a_silent_topic():
    result = mvmwm("demo", "--camera-topic", "/nobody/home", "--json", "--video", "")
    assert (result.returncode, result.stdout) == (1, "")
    assert "/nobody/home: no frame has arrived" in result.stderr


def test_a_multi_view_bundle_takes_a_topic_for_each_camera_and_turns_the_tool(ros):
    namespace = new_namespace()
    topics = [f"{namespace}/{names.camera(name)}" for name in ("front", "wrist")]
    options = {"namespace": namespace, "camera_topic": ", ".join(topics), "record": False}
    with Graph(policy="stack_wine", **options) as graph:
        seen = []
        graph.node.create_subscription(Image, names.POLICY_INPUT, seen.append, 5)
        assert graph.spawn().does_the_task("placed")
    assert sum(report.executed.rotation[0] for report in graph.reports) > 1.4
    front, wrist = np.hsplit(decode_image(seen[-1]), 2)
    assert front.shape == (96, 96, 3)
    assert not np.array_equal(front, wrist)
