"""What the policy node does, without ROS: when the arm is at rest, one good frame gives one step.

Times are seconds on the monotonic clock.
"""

import dataclasses
import secrets
import time
from collections.abc import Callable, Sequence
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from mvmwm_core.errors import InputError
from mvmwm_core.policy.action import Action
from mvmwm_core.policy.agent_file import trained_previous_action
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.frames import Frame, preprocess
from mvmwm_core.policy.manifest import drivable
from mvmwm_core.policy.policy import Policy
from mvmwm_core.policy.rotations import rotated
from mvmwm_ros.safety.check_move import LEGS
from mvmwm_ros.safety.protocol import (
    ArmStatus,
    Halt,
    Pause,
    PolicyStatus,
    Reason,
    Report,
    Step,
)
from mvmwm_ros.vision.check import CameraCheck
from mvmwm_ros.vision.feed import Arrival, Feed, FeedLimits
from mvmwm_ros.vision.flaws import has_bars, is_grey
from mvmwm_ros.vision.orientation import Orientation
from mvmwm_ros.vision.viewpoints import WRIST
from mvmwm_ros.vision.watch import SECOND_LOOK
from mvmwm_ros.vision.wrist import WristCheck

_BARS = (
    "its picture has bars on two sides, which the policy never saw; turn the phone, or let the "
    "camera send its own width and height"
)
_GREY = (
    "its picture is grey, and the policy was trained in colour; use the colour image, with the "
    "objects in view"
)


class RunnerSettings(FeedLimits, frozen=True, kw_only=True):
    camera_fov: Annotated[
        float, Meta(ge=0, lt=180, description="Degrees across the shorter side; 0 asks CameraInfo")
    ] = 0.0
    camera_rotation: Annotated[
        Literal[0, 90, 180, 270], Meta(description="Degrees to turn frames clockwise")
    ] = 0
    camera_mirror: Annotated[
        bool, Meta(description="Flip frames left to right, before they are turned")
    ] = False
    surprise_limit: Annotated[
        float, Meta(gt=0, le=1e6, description="Surprise that halts; 1 is as calibrated at export")
    ] = 1.0


@dataclasses.dataclass(frozen=True)
class Seen:
    """The cameras' pictures for a step, side by side."""

    episode: str
    index: int
    picture: Frame


class PolicyRunner:
    def __init__(
        self,
        bundle: Bundle,
        policy: Policy,
        publish: Callable[[Step | Seen], None],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`watch` the cameras next."""
        self._manifest, self._policy = drivable(bundle.manifest), policy
        self._publish, self._clock = publish, clock
        self._fingerprint, self._commander = bundle.fingerprint, secrets.token_hex(4)
        self._told = trained_previous_action(bundle)
        cameras = self._manifest.cameras
        self._in_colour = set(cameras) - {WRIST}  # A wrist camera may see only a grey table.
        for reference in bundle.references():
            views = zip(cameras, np.hsplit(reference, len(cameras)), strict=True)
            self._in_colour -= {name for name, view in views if is_grey(view)}
        self.feeds: dict[str, Feed] = {}
        self._checks: dict[str, CameraCheck] = {}
        self._job, self._checking, self._pauses_seen = "", False, 0
        self._set_episode(None)

    def _set_episode(self, episode: str | None) -> None:
        self.episode, self._next_index = episode, 0
        self._request: Report | None = None
        self._pause: Pause | None = None
        self._fault: Halt | None = None
        self._tool = np.array(self._manifest.action.orientation)
        self._asked_rotation = np.zeros(3)
        self._policy.reset()
        for feed in self.feeds.values():
            feed.end_episode() if episode is None else feed.begin_episode()
        for check in self._checks.values():
            check.end()

    def watch(self, topics: Sequence[str], settings: RunnerSettings) -> None:
        """One topic for each of the policy's cameras. Each is a new camera to its check."""
        self._settings = settings
        self._orientation = Orientation(settings.camera_mirror, settings.camera_rotation)
        cameras = zip(self._manifest.cameras, topics, strict=True)
        self.feeds = {name: Feed(topic, settings) for name, topic in cameras}
        self._checks = {
            name: (WristCheck if name == WRIST else CameraCheck)(
                feed, self._manifest, name, self._orientation
            )
            for name, feed in self.feeds.items()
        }

    def status(self) -> PolicyStatus:
        problems = (self._fault, *(feed.problem(self._clock()) for feed in self.feeds.values()))
        problem = next(filter(None, problems), Halt(Reason.NONE, ""))
        return PolicyStatus(
            self._commander,
            problem.reason,
            problem.detail,
            provider=self._policy.provider,
            job=self._job,
            fingerprint=self._fingerprint,
            checking=self._checking,
            pauses_seen=self._pauses_seen,
            verdict="\n".join(check.verdict for check in self._checks.values()),
        )

    def on_status(self, status: ArmStatus) -> None:
        # An arm node that died in our episode never ended it; its successor has another job.
        if status.job != self.episode or not status.active:
            self._set_episode(None)
        if status.job != self._job:
            self._job, self._checking, self._pauses_seen = status.job, True, 0

    def on_pause(self, pause: Pause) -> None:
        if pause.index == 0:
            self._set_episode(pause.job)
        if pause.job == self.episode:
            self._pause = pause
            for check in self._checks.values():
                check.pause(pause, self._clock())

    def on_report(self, report: Report) -> None:
        if report.index == 0 and report.episode != self.episode:
            self._set_episode(report.episode)
        if report.episode != self.episode or report.last:
            return  # This node has no memory of an episode that began without it.
        if report.index != self._next_index:
            cause = f"the arm asked for step {report.index}, not {self._next_index}"
            self._fault = Halt(Reason.STEP_LOST, cause)
            return
        self._request, self._next_index = report, report.index + 1
        self._tool = rotated(self._tool, report.executed.rotation)
        self._allowances: dict[str, float | None] = dict.fromkeys(self._checks)
        for feed in self.feeds.values():
            feed.want(self._clock(), float(np.linalg.norm(report.executed.translation)))

    def on_frame(self, name: str, arrival: Arrival) -> None:
        manifest, feed = self._manifest, self.feeds[name]
        fov = self._settings.camera_fov or arrival.fov
        try:
            picture = preprocess(
                arrival.frame, manifest.image_size, manifest.trained_fov(name), fov
            )
        except InputError as error:
            feed.reject(str(error), self._clock())
            return
        picture = self._orientation.apply(picture)
        grey = name in self._in_colour and is_grey(picture)
        flaw = _GREY if grey else _BARS if has_bars(picture) else ""
        shot = feed.offer(picture, arrival.source, arrival.age, arrival.arrived, flaw)
        try:
            if shot:
                self._checks[name].see(shot, arrival.source)
            if self._fault:
                return
            if self._pause:
                self._follow_the_check(self._pause)
            elif self._request and all(feed.ready for feed in self.feeds.values()):
                self._act(self._request, arrival.arrived)
        except Halt as halt:
            self._fault = self._fault or halt

    def _follow_the_check(self, pause: Pause) -> None:
        checks = self._checks.values()
        if all(check.passed for check in checks):
            self._pause, self._checking = None, False
        elif pause.index < LEGS and all(check.may_go_on for check in checks):
            self._pauses_seen = pause.index + 1

    def _act(self, request: Report, arrived: float) -> None:
        began, shots = self._clock(), {name: feed.peek() for name, feed in self.feeds.items()}
        frames = {name: shot.picture for name, shot in shots.items()}
        seen = Seen(request.episode, request.index, np.hstack(list(frames.values())))
        try:
            if (allowance := self._allowance(request)) is None:
                return
            self._request = None
            for feed in self.feeds.values():
                feed.take()
            action = self._policy.step(frames, self._previous_action(request))
            if (surprise := self._policy.surprise()) > self._settings.surprise_limit:
                topics = ", ".join(feed.topic for feed in self.feeds.values())
                cause = f"covered, or turned from the table (surprise {surprise:.1f}); see `align`"
                raise Halt(Reason.CAMERA_BLIND, f"{topics}: {cause}")
        except InputError as error:
            raise Halt(Reason.STEP_INVALID, str(error)) from error
        except Halt:
            self._publish(seen)
            raise
        shortening = max(1.0, np.linalg.norm(action.translation) / allowance)
        action = dataclasses.replace(action, translation=action.translation / shortening)
        self._asked_rotation = action.rotation
        now, captured = self._clock(), next(iter(shots.values())).captured
        timings = {"frame_age": now - captured, "latency": now - arrived, "inference": now - began}
        self._publish(Step(request.episode, request.index, self._commander, action, timings))
        self._publish(seen)

    def _previous_action(self, report: Report) -> Action:
        """As in the policy's training: the motion that was made, or else the command that the
        guard let through."""
        if self._told == "measured":
            return report.executed
        return Action(report.clamped, report.executed.gripper_open, self._asked_rotation)

    def _allowance(self, request: Report) -> float | None:
        """The longest step that every camera's check allows; None while one looks again."""
        for name, check in self._checks.items():
            if self._allowances[name] is None:
                shot = self.feeds[name].peek()
                self._allowances[name] = check.allowance(shot, request.position, self._tool)
                if self._allowances[name] is None:
                    self.feeds[name].want(shot.captured + SECOND_LOOK, 0.0)
                    return None
        return min(filter(None, self._allowances.values()))
