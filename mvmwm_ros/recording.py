"""A recorded episode: a standard ROS 2 bag of the messages that made it."""

import functools
import os
import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.rosbag2 import Reader, ReaderError, Writer
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from mvmwm_core.errors import MvmwmError, too_new
from mvmwm_core.files import PARTIAL
from mvmwm_core.settings import read_yaml
from mvmwm_ros import names

FORMAT_VERSION = 1
TOPICS = {
    names.POLICY_INPUT: "sensor_msgs/msg/Image",
    names.STEP: "sensor_msgs/msg/JointState",
    names.REPORT: "sensor_msgs/msg/JointState",
    names.STATUS: "diagnostic_msgs/msg/DiagnosticStatus",
}
PREFIX = "/recorded/"
"""Before every topic in a bag, so that `ros2 bag play` can't command an arm."""
_VERSION_KEY = "mvmwm_format_version"


class Entry(NamedTuple):
    topic: str
    time_ns: int
    data: bytes
    """CDR."""


def default_folder() -> Path:
    return Path(os.environ.get("ROS_HOME") or Path.home() / ".ros", "mvmwm", "recordings")


def write_recording(path: Path, entries: list[Entry]) -> None:
    """The bag appears whole or not at all."""
    partial = path.with_name(f".{path.name}{PARTIAL}")
    shutil.rmtree(partial, ignore_errors=True)  # What a killed recorder left.
    try:
        partial.mkdir(parents=True)
        with Writer(partial / path.name, version=8) as writer:
            writer.set_custom_data(_VERSION_KEY, str(FORMAT_VERSION))
            connections = {
                topic: writer.add_connection(PREFIX + topic, kind, typestore=_types())
                for topic, kind in TOPICS.items()
            }
            for topic, time_ns, data in entries:
                writer.write(connections[topic], time_ns, data)
        (partial / path.name).rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def read_recording(path: Path) -> dict[str, list[Any]]:
    """Each topic's messages, in order."""
    found = defaultdict(list)
    try:
        with Reader(path) as reader:
            _check_version(path)
            for connection, _, data in reader.messages():
                message = _types().deserialize_cdr(data, connection.msgtype)
                found[connection.topic.removeprefix(PREFIX)].append(message)
    except (ReaderError, SerdeError, FileNotFoundError) as error:
        raise MvmwmError(f"cannot read the recording {path}: {error}") from error
    return found


@functools.cache
def _types() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


def _check_version(path: Path) -> None:
    information = read_yaml(path / "metadata.yaml")["rosbag2_bagfile_information"]
    version = str((information.get("custom_data") or {}).get(_VERSION_KEY))
    if not version.isdecimal():
        raise MvmwmError(f"the bag {path} is not a recording of an episode")
    if int(version) > FORMAT_VERSION:
        raise MvmwmError(too_new(f"the recording {path}", int(version), FORMAT_VERSION))
