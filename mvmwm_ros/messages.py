"""Our protocol in standard message types.

Steps and reports are sensor_msgs/JointState, used as named numbers, with their identity in
`header.frame_id`. Statuses are diagnostic_msgs/DiagnosticStatus. Readers only look at attributes,
so they take messages from a recording too.
"""

import array
import time
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
from builtin_interfaces.msg import Duration, Time
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Header

from mvmwm_core.policy.action import Action, Vector
from mvmwm_core.policy.frames import Frame
from mvmwm_core.policy.keypoints import Keypoints
from mvmwm_ros.safety.protocol import ArmStatus, Halt, Pause, PolicyStatus, Reason, Report, Step

Status = TypeVar("Status", ArmStatus, PolicyStatus)

_TIMING, _KEYPOINT = "seconds_", "keypoint/"


def header(frame_id: str = "") -> Header:
    sec, nanosec = divmod(time.time_ns(), 10**9)
    return Header(stamp=Time(sec=sec, nanosec=nanosec), frame_id=frame_id)


def duration(seconds: float) -> Duration:
    return Duration(sec=int(seconds), nanosec=int(seconds % 1 * 1e9))


def to_seconds(stamp: Time | Duration) -> float:
    return float(stamp.sec + stamp.nanosec / 1e9)


def joint_state(names: Sequence[str], positions: Vector, velocities: Vector) -> JointState:
    return JointState(
        header=header(), name=names, position=positions.tolist(), velocity=velocities.tolist()
    )


def image(frame: Frame, frame_id: str) -> Image:
    height, width, _ = frame.shape
    return Image(
        header=header(frame_id),
        height=height,
        width=width,
        encoding="rgb8",
        step=3 * width,
        data=array.array("B", frame.tobytes()),
    )


def camera_info(picture: Image, fx: float, fy: float, cx: float, cy: float) -> CameraInfo:
    size = {"height": picture.height, "width": picture.width}
    return CameraInfo(header=picture.header, k=[fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0], **size)


def from_step(step: Step, keypoints: Sequence[Keypoints] = ()) -> JointState:
    """With the `keypoints` of each camera that the step came from, for the recording."""
    action = step.action
    values = _xyz("", action.translation) | _xyz("rotation_", action.rotation)
    values["gripper_open"] = action.gripper_open
    for camera, points in enumerate(keypoints):
        for name, point in points.items():
            if point:
                values |= {f"{_KEYPOINT}{camera}/{name}/{a}": point[i] for i, a in enumerate("xy")}
    return _numbers(f"{step.episode}/{step.index}/{step.commander}", values, step.timings)


def to_step(message: JointState) -> Step:
    try:
        episode, index, commander = message.header.frame_id.split("/")
        values = dict(zip(message.name, message.position, strict=True))
        gripper_open = {0.0: False, 1.0: True}[values["gripper_open"]]
        action = Action(_vector(values, ""), gripper_open, _vector(values, "rotation_"))
        return Step(episode, int(index), commander, action, _timings(values))
    except (KeyError, ValueError) as error:
        raise Halt(Reason.STEP_INVALID, f"a step is malformed: {error!r}") from error


def to_keypoints(step: JointState, cameras: int) -> list[Keypoints]:
    """Only those that were seen."""
    values = dict(zip(step.name, step.position, strict=True))

    def of(prefix: str) -> Keypoints:
        xs = (key for key in values if key.startswith(prefix) and key.endswith("/x"))
        return {x.split("/")[-2]: (values[x], values[x[:-1] + "y"]) for x in xs}

    return [of(f"{_KEYPOINT}{camera}/") for camera in range(cameras)]


def from_report(report: Report) -> JointState:
    values = _xyz("position_", report.position) | _xyz("clamped_", report.clamped)
    values |= _xyz("measured_", report.executed.translation)
    values |= _xyz("measured_rotation_", report.executed.rotation)
    values |= {"gripper_open": report.executed.gripper_open, "gap": report.gap, "last": report.last}
    return _numbers(f"{report.episode}/{report.index}", values, report.timings)


def to_report(message: JointState) -> Report:
    episode, index = message.header.frame_id.split("/")
    values = dict(zip(message.name, message.position, strict=True))
    return Report(
        episode,
        int(index),
        _vector(values, "position_"),
        values["gap"],
        _vector(values, "clamped_"),
        Action(
            _vector(values, "measured_"),
            bool(values["gripper_open"]),
            _vector(values, "measured_rotation_"),
        ),
        bool(values["last"]),
        _timings(values),
    )


def from_pause(pause: Pause) -> JointState:
    values = _xyz("position_", pause.position) | {"insist": pause.insist}
    return _numbers(f"{pause.job}/{pause.index}", values, {})


def to_pause(message: JointState) -> Pause:
    job, index = message.header.frame_id.split("/")
    values = dict(zip(message.name, message.position, strict=True))
    return Pause(job, int(index), _vector(values, "position_"), bool(values["insist"]))


def from_status(status: ArmStatus | PolicyStatus) -> DiagnosticStatus:
    fields = msgspec.structs.asdict(status)
    failed = status.state == "halted" if isinstance(status, ArmStatus) else bool(status.reason)
    return diagnostic(
        "arm" if isinstance(status, ArmStatus) else "policy", failed, fields.pop("detail"), fields
    )


def to_status(message: DiagnosticStatus, kind: type[Status]) -> Status:
    fields = {pair.key: pair.value for pair in message.values} | {"detail": message.message}
    return msgspec.convert(fields, kind, strict=False)


def diagnostic(name: str, failed: bool, text: str, fields: dict[str, Any]) -> DiagnosticStatus:
    return DiagnosticStatus(
        name=f"mvmwm/{name}",
        level=DiagnosticStatus.ERROR if failed else DiagnosticStatus.OK,
        message=text,
        values=[KeyValue(key=key, value=str(value)) for key, value in fields.items()],
    )


def _numbers(identity: str, values: dict[str, float], timings: dict[str, float]) -> JointState:
    values = values | {_TIMING + name: value for name, value in timings.items()}
    numbers = [float(value) for value in values.values()]
    return JointState(header=header(identity), name=list(values), position=numbers)


def _timings(values: dict[str, float]) -> dict[str, float]:
    return {k.removeprefix(_TIMING): v for k, v in values.items() if k.startswith(_TIMING)}


def _xyz(prefix: str, vector: Vector) -> dict[str, float]:
    return {prefix + axis: value for axis, value in zip("xyz", vector, strict=True)}


def _vector(values: dict[str, float], prefix: str) -> Vector:
    return np.array([values[prefix + axis] for axis in "xyz"])
