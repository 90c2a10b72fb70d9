"""The recorder: a bag for each episode. In a process of its own, it can't hold up control."""

import math
import re
import time
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from diagnostic_msgs.msg import DiagnosticStatus
from msgspec import Meta
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image, JointState
from std_msgs.msg import String

from mvmwm_ros import messages, names
from mvmwm_ros.archive import MAX_EPISODE_BYTES, Archive, Draft
from mvmwm_ros.nodes.base import BEST_EFFORT, LATCHED, RELIABLE, BaseNode
from mvmwm_ros.recording import default_folder
from mvmwm_ros.safety.protocol import ArmStatus, Reason

_LINGER = 0.2
"""Seconds after an episode's end in which its other topics may still arrive."""
_SILENCE, _RETRY = 3.0, 2.0


class RecorderSettings(msgspec.Struct, frozen=True, kw_only=True):
    folder: Annotated[str, Meta(description="By default ~/.ros/mvmwm/recordings")] = ""
    max_gigabytes: Annotated[
        float, Meta(gt=0, description="Recording stops when the folder holds this much")
    ] = math.inf


@dataclass
class _Episode:
    draft: Draft
    status: ArmStatus = field(default_factory=ArmStatus)
    changed_at: float = field(default_factory=time.monotonic)


class RecorderNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("recorder")
        settings = self.settings(RecorderSettings)
        folder = Path(settings.folder).expanduser() if settings.folder else default_folder()
        self._archive = Archive(folder, settings.max_gigabytes * 1e9)
        self._episodes: dict[str, _Episode] = {}
        self._finished: deque[str] = deque(maxlen=32)
        self._told = ""
        for draft in self._archive.leftovers():
            self._finish(draft, "the recorder was killed")
        kinds = {names.POLICY_INPUT: Image, names.STEP: JointState, names.REPORT: JointState}
        for topic, kind in kinds.items():
            keep = partial(self._on_message, topic, kind)
            self.create_subscription(kind, topic, keep, RELIABLE, raw=True)
        self.create_subscription(DiagnosticStatus, names.STATUS, self._on_status, LATCHED, raw=True)
        self._vetoes = self.create_publisher(String, names.VETO, BEST_EFFORT)
        self.every(_LINGER, self._tick)
        self.every(_RETRY, self._archive.retry)

    def close(self) -> None:
        """The arm node is ending too; its last word is worth a moment."""
        deadline = time.monotonic() + _LINGER
        while self._episodes and time.monotonic() < deadline:
            self._spinner.spin_once(timeout_sec=0.02)
        self._finish_quiet(0, 0)
        self._archive.retry()

    def _on_message(self, topic: str, kind: type, data: bytes) -> None:
        # Topics arrive in any order, so a first step can come before its episode's status.
        episode = self._open(deserialize_message(data, kind).header.frame_id.partition("/")[0])
        if episode and episode.draft.size < MAX_EPISODE_BYTES:
            episode.draft.add(topic, data)

    def _on_status(self, data: bytes) -> None:
        status = _status(data)
        recorded = status.state == "running" or status.job in self._episodes
        if recorded and (episode := self._open(status.job)):
            if status != episode.status:
                episode.draft.add(names.STATUS, data)
            if status != episode.status or status.active:
                episode.status, episode.changed_at = status, time.monotonic()

    def _open(self, name: str) -> _Episode | None:
        """Only names like the arm node's become files."""
        if name in self._finished or not re.fullmatch(r"[\w-]{1,100}", name):
            return None
        if name not in self._episodes:
            self._episodes[name] = _Episode(self._archive.begin(name))
        return self._episodes[name]

    def _tick(self) -> None:
        self._finish_quiet(_LINGER, _SILENCE)
        if self._archive.crowded:
            cause = f"an episode could not be recorded in {self._archive.folder}"
            self._vetoes.publish(
                String(data=f"{cause}; free some space there, or use record:=false")
            )
        problem, fields = self._archive.problem, {"folder": self._archive.folder}
        self.report_health(messages.diagnostic("recorder", bool(problem), problem, fields))

    def _finish_quiet(self, after_end: float, otherwise: float) -> None:
        for name, episode in list(self._episodes.items()):
            ended = episode.status.state in ("done", "halted")
            if time.monotonic() - episode.changed_at > (after_end if ended else otherwise):
                self._finish(self._episodes.pop(name).draft, "the arm node went silent")
        if (problem := self._archive.problem) and problem != self._told:
            self.get_logger().error(problem)
        self._told = problem

    def _finish(self, draft: Draft, why_unended: str) -> None:
        statuses = [entry.data for entry in draft.entries if entry.topic == names.STATUS]
        # The latched statuses also tell of episodes that were over before this node began.
        if len(statuses) in (0, len(draft.entries)):
            draft.discard()
            return
        if (last := _status(statuses[-1])).active:
            lost = ArmStatus("halted", draft.name, Reason.NONE, why_unended, last.steps)
            draft.add(names.STATUS, serialize_message(messages.from_status(lost)))
        self._finished.append(draft.name)
        self._archive.put(draft)


def _status(data: bytes) -> ArmStatus:
    return messages.to_status(deserialize_message(data, DiagnosticStatus), ArmStatus)
