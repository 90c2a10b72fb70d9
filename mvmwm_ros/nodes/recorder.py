"""The recorder: a bag for each episode. In a process of its own, it can't hold up control."""

import re
import shutil
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from diagnostic_msgs.msg import DiagnosticStatus
from msgspec import Meta
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image, JointState

from mvmwm_ros import messages, names
from mvmwm_ros.nodes.base import LATCHED, RELIABLE, BaseNode
from mvmwm_ros.recording import Entry, default_folder, write_recording
from mvmwm_ros.safety.protocol import ArmStatus, Reason

_LINGER = 0.2
"""Seconds after an episode's end in which its other topics may still arrive."""
_SILENCE = 3.0
_MAX_EPISODE_BYTES = 64 * 2**20
_KEEP_FREE = 2**30


class RecorderSettings(msgspec.Struct, frozen=True, kw_only=True):
    folder: Annotated[str, Meta(description="By default ~/.ros/mvmwm/recordings")] = ""
    max_gigabytes: Annotated[
        float, Meta(gt=0, description="Recording stops when the folder holds this much")
    ] = 10.0


@dataclass
class _Episode:
    entries: list[Entry] = field(default_factory=list)
    size: int = 0
    status: ArmStatus = field(default_factory=ArmStatus)
    changed_at: float = field(default_factory=time.monotonic)


class RecorderNode(BaseNode):
    """Nothing is ever deleted: when there is no room, recording stops and says so."""

    def __init__(self) -> None:
        super().__init__("recorder")
        settings = self.settings(RecorderSettings)
        self._folder = Path(settings.folder).expanduser() if settings.folder else default_folder()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._room = settings.max_gigabytes * 1e9 - _size(self._folder)
        self._episodes: dict[str, _Episode] = {}
        self._written: set[str] = set()
        self._problem = ""
        kinds = {names.POLICY_INPUT: Image, names.STEP: JointState, names.REPORT: JointState}
        for topic, kind in kinds.items():
            keep = partial(self._on_message, topic, kind)
            self.create_subscription(kind, topic, keep, RELIABLE, raw=True)
        self.create_subscription(DiagnosticStatus, names.STATUS, self._on_status, LATCHED, raw=True)
        self.every(_LINGER, self._flush)

    def close(self) -> None:
        """The arm node is ending too; its last word is worth a moment."""
        deadline = time.monotonic() + _LINGER
        while self._episodes and time.monotonic() < deadline:
            self._spinner.spin_once(timeout_sec=0.02)
        for name in list(self._episodes):
            self._write(name)

    def _on_message(self, topic: str, kind: type, data: bytes) -> None:
        name = deserialize_message(data, kind).header.frame_id.partition("/")[0]
        # Topics arrive in any order, so a first step can come before its episode's status.
        if name not in self._written and self._open(name).size < _MAX_EPISODE_BYTES:
            self._keep(self._open(name), topic, data)

    def _on_status(self, data: bytes) -> None:
        status = messages.to_status(deserialize_message(data, DiagnosticStatus), ArmStatus)
        if status.job in self._written or not re.fullmatch(r"[\w-]+", status.job):
            return
        if status.state == "running" or status.job in self._episodes:
            episode = self._open(status.job)
            if status != episode.status:
                self._keep(episode, names.STATUS, data)
            if status != episode.status or status.active:
                episode.status, episode.changed_at = status, time.monotonic()

    def _open(self, name: str) -> _Episode:
        return self._episodes.setdefault(name, _Episode())

    def _keep(self, episode: _Episode, topic: str, data: bytes) -> None:
        episode.entries.append(Entry(topic, time.time_ns(), data))
        episode.size += len(data)

    def _flush(self) -> None:
        for name, episode in list(self._episodes.items()):
            ended = episode.status.state in ("done", "halted")
            if time.monotonic() - episode.changed_at > (_LINGER if ended else _SILENCE):
                self._write(name)
        fields = {"folder": self._folder}
        self.report_health(
            messages.diagnostic("recorder", bool(self._problem), self._problem, fields)
        )

    def _write(self, name: str) -> None:
        episode = self._episodes.pop(name)
        # Only the arm node's own names become folders, and only of episodes that were seen live.
        if episode.status.job != name or len(episode.entries) < 2 or (self._folder / name).exists():
            return
        self._written = {*sorted(self._written)[-16:], name}
        if episode.status.active:
            lost = ArmStatus(
                "halted", name, Reason.NONE, "the arm node went silent", episode.status.steps
            )
            self._keep(episode, names.STATUS, serialize_message(messages.from_status(lost)))
        self._problem = ""
        if episode.size > min(self._room, shutil.disk_usage(self._folder).free - _KEEP_FREE):
            self._problem = f"{self._folder} is at max_gigabytes, or its disk is nearly full"
        else:
            try:
                write_recording(self._folder / name, episode.entries)
                self._room -= _size(self._folder / name)
            except Exception as error:  # Whatever the storage says, the episodes must go on.
                self._problem = f"cannot write into {self._folder}: {error}"
        if self._problem:
            self.get_logger().error(f"episode {name} was not recorded: {self._problem}")


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
