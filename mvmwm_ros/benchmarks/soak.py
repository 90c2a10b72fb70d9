"""Half an hour of the whole simulated graph: does any node grow, or the steps slow down?"""

import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import JointState

from mvmwm_core.bench import Figures
from mvmwm_ros import messages, names
from mvmwm_ros.benchmarks.quiet import quiet
from mvmwm_ros.cli.connect import ros_context
from mvmwm_ros.graph import SIM_NAMESPACE, Options, nodes
from mvmwm_ros.nodes.base import RELIABLE
from mvmwm_ros.processes import running
from mvmwm_ros.remote import Remote

_MINUTES, _PARTS = 30, 6
_PATIENCE = 60.0


def measure() -> Figures:
    """For each sixth of the time: the time from a frame's arrival to its step, and
    each node's resident memory at its end."""
    namespace = f"{SIM_NAMESPACE}_{os.getpid()}"
    options = Options(namespace=namespace, episodes=0, time_scale=3.0, views="handheld")
    with tempfile.TemporaryDirectory() as home, ros_context(namespace):
        os.environ["ROS_HOME"] = home  # For the recordings.
        with running(quiet(nodes(options))) as processes:
            remote = Remote(Node("soak", namespace=namespace, enable_rosout=False))
            yield from _drive(remote, {name: p.pid for name, p in processes.items()})
        yield "soak_recordings", len(list(Path(home).glob("mvmwm/recordings/[0-9]*")))


def _drive(remote: Remote, pids: dict[str, int]) -> Figures:
    latencies: list[float] = []

    def on_step(message: JointState) -> None:
        latencies.append(1000 * messages.to_step(message).timings["latency"])

    remote.node.create_subscription(JointState, names.STEP, on_step, RELIABLE)
    totals: dict[str, int] = defaultdict(int)
    for part in range(1, _PARTS + 1):
        name = f"soak_{part * _MINUTES // _PARTS}min"
        deadline = time.monotonic() + 60 * _MINUTES / _PARTS
        while time.monotonic() < deadline:
            remote.call(names.SIM_RESET, _PATIENCE)
            totals[f"soak_ended_{remote.run('start', _PATIENCE).reason}"] += 1
            totals["soak_succeeded"] += remote.call(names.SIM_OUTCOME).success
            totals["soak_episodes"] += 1
        yield f"{name}_median_ms", float(np.median(latencies))
        yield f"{name}_p99_ms", float(np.percentile(latencies, 99))
        latencies.clear()
        for node, pid in pids.items():
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            yield f"{name}_{node}_mb", pages * os.sysconf("SC_PAGESIZE") / 1e6
    yield from sorted(totals.items())
