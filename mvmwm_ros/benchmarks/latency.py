"""Camera to command through ROS: this process is the camera and the arm of a real policy node."""

import os
import time
from collections.abc import Callable

import cv2
import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image, JointState

from mvmwm_core.bench import Figures
from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.action import Action, Box, Vector
from mvmwm_ros import messages, names
from mvmwm_ros.benchmarks.quiet import quiet
from mvmwm_ros.cli.connect import ros_context
from mvmwm_ros.graph import SIM_NAMESPACE, Options, dds_environment, nodes
from mvmwm_ros.nodes.base import RELIABLE
from mvmwm_ros.processes import running
from mvmwm_ros.safety.check_move import LEGS, corners
from mvmwm_ros.safety.protocol import Pause, Report

_FRAMES = 500
_PERIOD = 1 / 30
_STARTUP = 30.0
_VIEW = 600 * np.array([[0, 1, 0], [0.4, 0, -0.9]])
"""Pixels right and down for a metre along each axis, from in front of the robot."""


def measure() -> Figures:
    """From the call that publishes a 640 x 480 rgb8 frame to the arrival of its step."""
    namespace = f"{SIM_NAMESPACE}_{os.getpid()}"
    policy = (spec for spec in nodes(Options(namespace=namespace)) if spec.name == "policy")
    with running(quiet(policy, never_blind=True)):
        os.environ.update(dds_environment(frames=True))
        with ros_context(namespace):
            taken = _drive(Node("bench", namespace=namespace, enable_rosout=False))
    yield "ros_latency_median_ms", 1000 * float(np.median(taken))
    yield "ros_latency_p99_ms", 1000 * float(np.percentile(taken, 99))


def _drive(node: Node) -> list[float]:
    executor, arrivals = SingleThreadedExecutor(), list[float]()
    executor.add_node(node)
    camera = node.create_publisher(Image, names.camera("camera"), 1)
    reports = node.create_publisher(JointState, names.REPORT, RELIABLE)
    pauses = node.create_publisher(JointState, names.PAUSE, RELIABLE)
    node.create_subscription(
        JointState, names.STEP, lambda _: arrivals.append(time.perf_counter()), RELIABLE
    )

    def wait(condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _STARTUP
        while not condition():
            if time.monotonic() > deadline:
                raise MvmwmError("the policy node does not answer")
            executor.spin_once(timeout_sec=0.1)

    def stream(picture: Image, frames: int) -> None:
        for _ in range(frames):
            picture.header = messages.header()
            camera.publish(picture)
            time.sleep(_PERIOD)

    wait(lambda: all(each.get_subscription_count() for each in (camera, reports, pauses)))
    places = np.vstack([np.zeros(3), corners(np.zeros(3), Box((-1, -1, -1), (1, 1, 1)))])
    pictures, zeros, taken = [_picture(place) for place in places], np.zeros(3), []
    stream(pictures[0], 30)  # A camera streams before an episode starts.
    for index, (place, picture) in enumerate(zip(places, pictures, strict=True)):
        stream(picture, 3)
        pauses.publish(messages.from_pause(Pause("bench", index, place)))
        stream(picture, 30 if index == LEGS else 3)
    for index in range(_FRAMES):
        place, picture = places[index % LEGS], pictures[index % LEGS]
        stream(picture, 1)
        report = Report("bench", index, place, 0.0, zeros, Action(zeros, True))
        reports.publish(messages.from_report(report))
        time.sleep(_PERIOD / 2)
        picture.header = messages.header()
        sent = time.perf_counter()
        camera.publish(picture)
        wait(lambda: arrivals)
        taken.append(arrivals.pop() - sent)
    return taken


def _picture(place: Vector) -> Image:
    """A patterned block that moves as a hand would, so that the camera check has its usual work."""
    rng = np.random.default_rng(0)
    frame, hand = (
        cv2.resize(rng.integers(256, size=(*cells, 3), dtype=np.uint8), size)
        for cells, size in (((6, 8), (640, 480)), ((5, 6), (120, 100)))
    )
    x, y = np.rint((260, 80) + _VIEW @ place).astype(int)
    frame[y : y + 100, x : x + 120] = hand
    return messages.image(np.asarray(frame, np.uint8), "")
