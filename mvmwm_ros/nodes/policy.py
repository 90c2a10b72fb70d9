"""The policy node: when the arm is at rest, one fresh frame gives one step."""

import secrets
import time
from functools import partial
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from msgspec import Meta
from msgspec.structs import replace
from sensor_msgs.msg import Image, JointState

from mvmwm_core.errors import ConfigError, InputError
from mvmwm_core.policy.action import Action
from mvmwm_core.policy.bundle import Bundle, find
from mvmwm_core.policy.frames import preprocess
from mvmwm_core.policy.manifest import drivable
from mvmwm_core.policy.policy import Policy
from mvmwm_core.policy.session import Provider
from mvmwm_ros import messages, names
from mvmwm_ros.nodes.base import LATCHED, RELIABLE, BaseNode, PolicyName
from mvmwm_ros.nodes.camera_input import Arrival, CameraInput, resolve_topic
from mvmwm_ros.safety.protocol import ArmStatus, Halt, PolicyStatus, Reason, Report, Step
from mvmwm_ros.vision.feed import Feed, FeedLimits

_HEARTBEAT = 0.1


class PolicySettings(FeedLimits, frozen=True, kw_only=True):
    policy: PolicyName = "pick_cup"
    camera_topic: Annotated[
        str,
        Meta(description="An image topic for each of the policy's cameras, with commas between"),
    ] = ""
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
    provider: Annotated[
        Provider, Meta(description="Where ONNX Runtime runs: auto, cpu or cuda")
    ] = "auto"
    threads: Annotated[int, Meta(ge=1, le=16, description="Threads for inference")] = 1


class PolicyNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("policy")
        live = ("camera_topic", "camera_fov", "camera_rotation", "camera_mirror")
        self._settings = settings = self.settings(PolicySettings, live)
        cv2.setNumThreads(settings.threads)
        bundle = Bundle.load(settings.policy)
        self._policy = Policy(bundle, settings.threads, settings.provider)
        self._fingerprint = bundle.fingerprint
        self._manifest = drivable(self._policy.manifest)
        self._folder = str(find(settings.policy).resolve())
        self._commander = secrets.token_hex(4)
        self._episode: str | None = None
        self._request: Report | None = None
        self._next_index = 0
        self._fault: Halt | None = None
        self._job = ""

        self._steps = self.create_publisher(JointState, names.STEP, RELIABLE)
        self._inputs = self.create_publisher(Image, names.POLICY_INPUT, RELIABLE)
        self._previews = self.create_publisher(Image, names.PREVIEW, 1)
        self._statuses = self.create_publisher(DiagnosticStatus, names.POLICY_STATUS, RELIABLE)
        self._cameras: list[CameraInput] = []
        self._feeds: list[Feed] = []
        self._watch(settings.camera_topic)
        # In this order, so that an arm whose status we hear knows that we want its reports.
        self.create_subscription(JointState, names.REPORT, self._on_report, RELIABLE)
        self.create_subscription(DiagnosticStatus, names.STATUS, self._on_status, LATCHED)
        self.every(_HEARTBEAT, self._heartbeat)
        self.get_logger().info(f"running {settings.policy} on {self._policy.provider}")

    def on_change(self, name: str, value: Any) -> None:
        if self._episode is not None:
            raise ConfigError(f"{name} can change only between episodes")
        if name == "camera_topic":
            self._watch(value)
            self._heartbeat()  # At once, or a start could rest on the old camera's health.
        self._settings = replace(self._settings, **{name: value})

    def _watch(self, listed: str) -> None:
        wanted = self._manifest.cameras
        topics = (
            [t.strip() for t in listed.split(",")] if listed else list(map(names.camera, wanted))
        )
        if len(topics) != len(wanted):
            raise ConfigError(f"the policy needs one topic for each of {wanted}, not {topics}")
        self._feeds = [Feed(resolve_topic(self, topic), self._settings) for topic in topics]
        for camera in self._cameras:
            camera.close()
        self._cameras = [
            CameraInput(
                self, feed.topic, partial(self._on_frame, name, feed), partial(self._on_error, feed)
            )
            for name, feed in zip(wanted, self._feeds, strict=True)
        ]

    def _on_error(self, feed: Feed, cause: str) -> None:
        feed.reject(cause, time.monotonic())

    def _on_frame(self, name: str, feed: Feed, arrival: Arrival) -> None:
        settings, manifest = self._settings, self._manifest
        fov = settings.camera_fov or arrival.fov
        try:
            picture = preprocess(
                arrival.frame, manifest.image_size, manifest.trained_fov(name), fov
            )
        except InputError as error:
            self._on_error(feed, str(error))
            return
        picture = picture[:, ::-1] if settings.camera_mirror else picture
        picture = np.rot90(picture, -settings.camera_rotation // 90)
        feed.offer(picture, arrival.source, arrival.age, arrival.arrived)
        if self._request is not None and all(feed.ready for feed in self._feeds):
            self._act(self._request, arrival.arrived)

    def _act(self, request: Report, arrived: float) -> None:
        self._request, began = None, time.monotonic()
        shots = [feed.take() for feed in self._feeds]
        frames = {k: shot.picture for k, shot in zip(self._manifest.cameras, shots, strict=True)}
        try:
            action = self._policy.step(frames, request.executed)
        except InputError as error:
            self._fault = Halt(Reason.STEP_INVALID, str(error))
            return
        if (surprise := self._policy.surprise()) <= self._settings.surprise_limit:
            self._send(request, action, shots[0].captured, arrived, began)
        else:
            topics = ", ".join(feed.topic for feed in self._feeds)
            cause = f"covered, or turned from the table (surprise {surprise:.1f}); see `align`"
            self._fault = Halt(Reason.CAMERA_BLIND, f"{topics}: {cause}")
        seen = np.hstack(list(frames.values()))
        self._inputs.publish(messages.image(seen, f"{request.episode}/{request.index}"))

    def _send(
        self, request: Report, action: Action, captured: float, arrived: float, began: float
    ) -> None:
        keypoints = [self._policy.keypoints(camera) for camera in self._manifest.cameras]
        now = time.monotonic()
        timings = {
            "frame_age": now - captured,
            "latency": now - arrived,
            "inference": now - began,
        }
        step = Step(request.episode, request.index, self._commander, action, timings)
        self._steps.publish(messages.from_step(step, keypoints))

    def _on_report(self, message: JointState) -> None:
        report = messages.to_report(message)
        if report.index == 0 and report.episode != self._episode:
            self._set_episode(report.episode)
        if report.episode != self._episode or report.last:
            return  # This node has no memory of an episode that began without it.
        if report.index != self._next_index:
            cause = f"the arm asked for step {report.index}, not {self._next_index}"
            self._fault = Halt(Reason.STEP_LOST, cause)
            return
        self._request, self._next_index = report, report.index + 1
        for feed in self._feeds:
            feed.want(time.monotonic(), float(np.linalg.norm(report.executed.translation)))

    def _on_status(self, message: DiagnosticStatus) -> None:
        status = messages.to_status(message, ArmStatus)
        # An arm node that died in our episode never ended it; its successor has another job.
        if status.job != self._episode or not status.active:
            self._set_episode(None)
        if status.job != self._job:
            self._job = status.job
            self._heartbeat()  # At once, as an episode waits for it.

    def _set_episode(self, episode: str | None) -> None:
        self._episode, self._request, self._fault, self._next_index = episode, None, None, 0
        self._policy.reset()
        for feed in self._feeds:
            feed.end_episode() if episode is None else feed.begin_episode()

    def _heartbeat(self) -> None:
        problems = (self._fault, *(feed.problem(time.monotonic()) for feed in self._feeds))
        problem = next(filter(None, problems), Halt(Reason.NONE, ""))
        running = self._folder, self._policy.provider, self._job, self._fingerprint
        status = PolicyStatus(self._commander, problem.reason, problem.detail, *running)
        message = messages.from_status(status)
        self._statuses.publish(message)
        self.report_health(message)
        latest = [feed.latest.picture for feed in self._feeds if feed.latest]
        if len(latest) == len(self._feeds) and self._previews.get_subscription_count():
            self._previews.publish(messages.image(np.hstack(latest), ""))
