"""Camera to command through ROS: this process is the camera and the arm of a real policy node."""

import os
import time
from collections.abc import Callable

import numpy as np
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from sensor_msgs.msg import Image, JointState

from mvmwm_core.bench import Figures
from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.action import Action
from mvmwm_ros import messages, names
from mvmwm_ros.benchmarks.quiet import quiet
from mvmwm_ros.cli.connect import ros_context
from mvmwm_ros.graph import SIM_NAMESPACE, Options, dds_environment, nodes
from mvmwm_ros.nodes.base import RELIABLE
from mvmwm_ros.processes import running
from mvmwm_ros.safety.protocol import Report

_FRAMES = 500
_PERIOD = 1 / 30
_STARTUP = 30.0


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
    node.create_subscription(
        JointState, names.STEP, lambda _: arrivals.append(time.perf_counter()), RELIABLE
    )

    def wait(condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _STARTUP
        while not condition():
            if time.monotonic() > deadline:
                raise MvmwmError("the policy node does not answer")
            executor.spin_once(timeout_sec=0.1)

    wait(lambda: camera.get_subscription_count() and reports.get_subscription_count())
    frame = np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8)
    picture, zeros, taken = messages.image(frame, ""), np.zeros(3), []
    for _ in range(30):  # A camera streams before an episode starts.
        camera.publish(picture)
        time.sleep(_PERIOD)
    for index in range(_FRAMES):
        report = Report("bench", index, zeros, 0.0, zeros, Action(zeros, True))
        reports.publish(messages.from_report(report))
        time.sleep(_PERIOD)
        picture.header = messages.header()
        sent = time.perf_counter()
        camera.publish(picture)
        wait(lambda: arrivals)
        taken.append(arrivals.pop() - sent)
    return taken
