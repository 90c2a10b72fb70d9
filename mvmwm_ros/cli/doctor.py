"""`mvmwm doctor`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module, metadata
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from mvmwm_core.arguments import parse
from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.manifest import drivable
from mvmwm_core.policy.policy import Policy
from mvmwm_ros import names
from mvmwm_ros.backends.requirements import missing_packages
from mvmwm_ros.cli.options import GraphOptions
from mvmwm_ros.graph import SIM_NAMESPACE, absolute_namespace
from mvmwm_ros.safety.protocol import FOLLOWS, PolicyStatus

if TYPE_CHECKING:
    from mvmwm_ros.remote import Remote

_BIAS = 5.0
"""Newtons that a well-configured Franka's estimate may show at rest."""
_GRAVITY = 9.81
_FORCE_SAMPLES, _FORCE_SECONDS = 100, 5.0


@dataclass(frozen=True, kw_only=True)
class Doctor(GraphOptions):
    """Check the installation and the running graph. Nothing moves without --move."""

    policy: str = "pick_cup"
    """The policy to try loading."""
    move: bool = False
    """Go to the start pose, step 3 cm both ways along each axis, close and open the gripper, and
    check that the camera's picture follows the arm."""


class Finding(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    subject: str
    text: str


def main(arguments: Sequence[str]) -> int:
    options = parse(Doctor, "doctor", arguments)
    failed = False
    for findings in (_installation(options), _graph(options)):
        for verdict, subject, text in findings:
            print(f"{verdict:5}{subject}: {text}", flush=True)
            failed |= verdict == "FAIL"
    return int(failed)


def _installation(options: Doctor) -> Iterator[Finding]:
    try:
        policy = Policy.load(options.policy)
        drivable(policy.manifest)
        yield Finding("ok", "policy", f"{options.policy} loads, on {policy.provider}")
    except MvmwmError as error:
        yield Finding("FAIL", "policy", str(error))
    installed = {distribution.name for distribution in metadata.distributions()}
    if {"onnxruntime", "onnxruntime-gpu"} <= installed:
        advice = "uninstall both, then install onnxruntime-gpu alone"
        yield Finding("FAIL", "ONNX Runtime", f"two packages share its folder; {advice}")
    simulated = absolute_namespace(options.namespace).startswith(SIM_NAMESPACE)
    missing = missing_packages()
    for name, advice in missing.items():
        yield Finding("note" if simulated else "FAIL", name, f"a real robot needs it: {advice}")
    if not missing:
        yield Finding("ok", "MoveIt and franka_msgs", "installed")
    try:
        cameras = import_module("pyrealsense2").context().query_devices()
        yield Finding("ok", "RealSense", f"{len(cameras)} connected")
    except (ImportError, RuntimeError) as error:
        yield Finding("note", "RealSense", f"only other cameras will work: {error}")


def _graph(options: Doctor) -> Iterator[Finding]:
    try:
        from mvmwm_ros.cli.connect import connect
    except ImportError as error:
        advice = "source Jazzy's setup.bash, or with no ROS installed take the `demo` extra"
        yield Finding("FAIL", "ROS 2", f"{advice} ({error})")
        return
    with connect(options, required=False) as remote:
        where = remote.node.get_namespace()
        absent = f"none runs in {where}; launch the graph, or see --namespace"
        if remote.policy is None:
            yield Finding("FAIL", "policy node", absent)
        else:
            yield Finding(
                "ok", "policy node", f"{remote.policy.policy} on {remote.policy.provider}"
            )
            problem = remote.policy.detail
            yield Finding("FAIL" if problem else "ok", "camera", problem or "its frames are usable")
        if remote.arm is None:
            yield Finding("FAIL", "arm node", absent)
            return
        yield Finding("ok", "arm node", f"{remote.arm.state} {remote.arm.reason}".strip())
        yield _payload(remote)
        answer = remote.call(names.service("check_start"))
        yield (
            Finding("ok", "start", "would be accepted")
            if answer.success
            else Finding("FAIL", "start", answer.message)
        )
        if options.move:
            status = remote.run("test_motion")
            for line in status.detail.split("; "):
                yield Finding("ok" if status.state == "done" else "FAIL", "motion", line)
        if remote.policy:
            yield from _verdicts(remote.policy, options.move)


def _verdicts(policy: PolicyStatus, checked: bool) -> Iterator[Finding]:
    """Of the camera check, which the move has just made anew if `checked`."""
    for line in policy.verdict.splitlines():
        failed: Literal["note", "FAIL"] = "FAIL" if checked and policy.checking else "note"
        yield Finding("ok" if FOLLOWS in line else failed, "camera check", line)


def _payload(remote: "Remote") -> Finding:
    """The robot subtracts the weight that it was told of, so any other shows as a force."""
    from geometry_msgs.msg import WrenchStamped
    from rclpy.qos import qos_profile_sensor_data

    from mvmwm_ros.backends.state import force_of

    if remote.arm and remote.arm.active:
        return Finding("note", "payload", "it can be checked only while the arm is at rest")
    heard: list[WrenchStamped] = []
    listener = remote.node.create_subscription(
        WrenchStamped, names.FORCE, heard.append, qos_profile_sensor_data
    )
    remote.wait(lambda: len(heard) >= _FORCE_SAMPLES, _FORCE_SECONDS)
    remote.node.destroy_subscription(listener)
    if not heard:
        topic = remote.node.resolve_topic_name(names.FORCE)
        return Finding("FAIL", "payload", f"nothing arrives on {topic}; see `recover`")
    force = np.mean([force_of(message) for message in heard], axis=0)
    size, excess = np.linalg.norm(force), force[2] / _GRAVITY
    felt = f"the robot feels {size:.1f} N at rest"
    if size <= _BIAS:
        return Finding("ok", "payload", felt)
    if abs(force[2]) < np.linalg.norm(force[:2]):
        cure = "free the arm and its cables, and check the end effector's centre of mass in Desk"
        return Finding("FAIL", "payload", f"{felt}, mostly sideways; {cure}")
    cause = f"as if it carried {abs(excess):.1f} kg {'more' if excess > 0 else 'less'} than is set"
    cure = (
        "if the hand is empty and touches nothing, set the mass of the end effector, with any "
        "camera on it, in Desk's settings"
    )
    return Finding("FAIL", "payload", f"{felt}, {cause}; {cure}")
