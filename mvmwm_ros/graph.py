"""The nodes of a run and their parameters, as plain data.

The launch file and `mvmwm demo` both start exactly this list. It imports only the standard library,
since `ros2 launch` may run under another Python than the nodes do.
"""

import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from mvmwm_core.errors import ConfigError
from mvmwm_ros import names


class Classes(NamedTuple):
    node: str
    settings: str


NODES = {
    "arm": Classes("ArmNode", "ArmSettings"),
    "policy": Classes("PolicyNode", "PolicySettings"),
    "camera": Classes("CameraNode", "CameraSettings"),
    "recorder": Classes("RecorderNode", "RecorderSettings"),
    "sim_robot": Classes("SimRobotNode", "SimSettings"),
    "sim_operator": Classes("SimOperatorNode", "OperatorSettings"),
}
"""The modules of `mvmwm_ros.nodes`, and their classes."""

Launched = dict[str, dict[str, object]]
"""The nodes of a run, each with the parameters that the launch gives it."""

SIM_NAMESPACE = "/sim"
SIM_FRAME_RATE = 30
SIM_ENVIRONMENT = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_STATIC_PEERS": "",
    "ROS_DISCOVERY_SERVER": "",
}
PARENT_VARIABLE = "MVMWM_PARENT"
"""Names a process that a node must not outlive."""
LAUNCHED_VARIABLE = "MVMWM_LAUNCHED"
"""`Launched` as JSON, against which each node checks a parameter file."""


def absolute_namespace(name: str) -> str:
    if not re.fullmatch(r"/?([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", name, re.ASCII):
        raise ConfigError(f"the namespace {name!r} is not a ROS name")
    return "/" + name.lstrip("/")


def _option(default: object, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class Options:
    """The launch file's arguments."""

    robot: str = _option("sim", "sim or franka")
    robot_ip: str = _option("", "The Franka's address")
    site: str = _option("", "The site file, which a real robot needs")
    policy: str = _option("pick_cup", "A shipped policy's name, or a bundle's folder")
    camera: str = _option(
        "", "realsense[:SERIAL], a webcam's number, a video, a recording or a URL"
    )
    camera_topic: str = _option("", "An Image or CompressedImage topic, instead of a camera")
    camera_fov: float = _option(0.0, "Degrees across the shorter side; 0 asks CameraInfo")
    camera_rotation: int = _option(0, "Degrees to turn frames clockwise: 0, 90, 180 or 270")
    camera_mirror: bool = _option(False, "Flip frames left to right, before they are turned")
    dry_run: bool = _option(False, "Run everything but the motion")
    arm: str = _option("", "direct (the default in simulation, and only there) or moveit")
    provider: str = _option("auto", "Where the networks run: auto, cpu or cuda")
    record: bool = _option(True, "Record every episode as a bag")
    params: str = _option("", "A ROS parameter file, such as a copy of config/thresholds.yaml")
    namespace: str = _option("", f"By default none for a real robot, and {SIM_NAMESPACE} otherwise")
    views: str = _option("", "In simulation: a level of `mvmwm eval --views`")
    scene: str = _option("plain", "In simulation: plain, random, held_out, or a scene file")
    episodes: int = _option(1, "In simulation: how many to run; with 0, wait for `start`")
    seed: int = _option(0, "In simulation: which episodes")
    time_scale: float = _option(1.0, "In simulation: simulated seconds a second")
    video: str = _option("", "In simulation: an .mp4 file for the first few episodes")

    @classmethod
    def parse(cls, texts: dict[str, str]) -> "Options":
        kinds: dict[str, Any] = {option.name: option.type for option in fields(cls)}
        values: dict[str, Any] = {}
        for name, text in texts.items():
            if name not in kinds:
                raise ConfigError(f"there is no argument {name}; choose from {', '.join(kinds)}")
            try:
                is_flag = kinds[name] is bool
                values[name] = (
                    {"true": True, "false": False}[text.lower()] if is_flag else kinds[name](text)
                )
            except (KeyError, ValueError):
                expected = "true or false" if is_flag else f"a number ({kinds[name].__name__})"
                raise ConfigError(f"{name}:={text} must be {expected}") from None
        return cls(**values)

    def __post_init__(self) -> None:
        if self.robot not in ("sim", "franka"):
            raise ConfigError(f"robot:={self.robot} must be sim or franka")
        if self.simulated and self.robot_ip:
            raise ConfigError("robot_ip is for a real robot; add robot:=franka")
        if not self.simulated and not (self.robot_ip and self.site):
            raise ConfigError("robot:=franka needs robot_ip:=ADDRESS and site:=FILE")
        if not self.simulated and self.arm not in ("", "moveit"):
            raise ConfigError(f"a real robot is driven through MoveIt, not arm:={self.arm}")
        if self.camera and self.camera_topic:
            raise ConfigError("give camera or camera_topic, not both")
        if self.simulated != self.root.startswith(SIM_NAMESPACE):
            raise ConfigError(
                f"namespace:={self.namespace}: those of simulated runs, and only those, "
                f"start with {SIM_NAMESPACE}"
            )
        for name, path in (("site", self.site), ("params", self.params)):
            if path and not Path(path).expanduser().is_file():
                raise ConfigError(f"{name}:={path} is not a file")

    @property
    def simulated(self) -> bool:
        return self.robot == "sim"

    @property
    def root(self) -> str:
        """The namespace of every node."""
        default = SIM_NAMESPACE if self.simulated else ""
        return absolute_namespace(self.namespace or default)


@dataclass(frozen=True)
class NodeSpec:
    arguments: list[str]
    """For `mvmwm_node`; the first is the node's name."""
    environment: dict[str, str]

    @property
    def name(self) -> str:
        return self.arguments[0]

    @property
    def optional(self) -> bool:
        """The run goes on without it; when any other node ends, the run is over."""
        return self.name == "recorder"

    def with_arguments(self, *arguments: str) -> "NodeSpec":
        return replace(self, arguments=[*self.arguments, *arguments])


def nodes(options: Options, result: str = "", typed: Collection[str] = ()) -> list[NodeSpec]:
    """`result` is a file for a simulated run's outcome; `typed` are the options that were named."""

    def given(*keys: str) -> dict[str, object]:
        """Only what was asked for, so that a parameter file can set the rest."""
        values = {key: getattr(options, key) for key in keys}
        return {k: v for k, v in values.items() if k in typed or v != getattr(Options, k)}

    arm = options.arm or ("direct" if options.simulated else "moveit")
    camera = options.camera or ("" if options.simulated or options.camera_topic else "realsense")
    sees = given("policy", "camera_fov", "camera_rotation", "camera_mirror", "provider")
    if options.camera_topic:
        # As typed, these are the user's own topics, outside our namespace.
        topics = (topic.strip().lstrip("/") for topic in options.camera_topic.split(","))
        sees["camera_topic"] = ",".join(f"/{topic}" for topic in topics)
    elif camera:
        sees["camera_topic"] = names.OWN_CAMERA
    else:
        sees["camera_latency"] = 0.0  # The simulator's stamps are exact.
    listed: Launched = {
        "arm": {"robot": options.robot, "arm": arm, **given("policy", "site", "dry_run")},
        "policy": sees,
    }
    if camera:
        listed["camera"] = {"source": camera}
    if options.record:
        listed["recorder"] = {}
    if options.simulated:
        scene = given("policy", "views", "scene", "seed", "time_scale")
        listed["sim_robot"] = scene | {"franka_drivers": arm == "moveit"}
    if options.simulated and options.episodes:
        listed["sim_operator"] = given("policy", "episodes", "video", "time_scale") | {
            "result": result
        }
    return [_spec(name, listed, options) for name in listed]


def parameter_arguments(parameters: dict[str, object]) -> list[str]:
    """ROS reads values as YAML; quoted, text stays text."""
    pairs = (f"{key}:={json.dumps(v, ensure_ascii=False)}" for key, v in parameters.items())
    return [word for pair in pairs for word in ("-p", pair)]


def _spec(name: str, listed: Launched, options: Options) -> NodeSpec:
    arguments = [name, "--ros-args", "-r", f"__ns:={options.root}"]
    arguments += parameter_arguments(listed[name])
    if options.params:
        arguments += ["--params-file", str(Path(options.params).expanduser())]
    if options.simulated:
        arguments.append("--disable-rosout-logs")
    # NumPy's idle threads would spin beside the robot's control loop.
    environment = {"OPENBLAS_NUM_THREADS": "1"} | (SIM_ENVIRONMENT if options.simulated else {})
    environment[LAUNCHED_VARIABLE] = json.dumps(listed)
    return NodeSpec(arguments, environment | dds_environment(frames=name == "camera"))


def dds_environment(frames: bool) -> dict[str, str]:
    """Our Fast DDS profile, unless the user has their own. `frames` is for whoever sends those."""
    variable = "FASTRTPS_DEFAULT_PROFILES_FILE"
    ours = Path(__file__).with_name("fastdds.xml" if frames else "discovery.xml")
    return {variable: os.environ.get(variable) or str(ours)}
