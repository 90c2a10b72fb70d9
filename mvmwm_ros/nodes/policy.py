"""The policy node: it connects a `PolicyRunner` to its topics."""

import time
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from msgspec import Meta
from msgspec.structs import replace
from sensor_msgs.msg import Image, JointState

from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.bundle import Bundle, find
from mvmwm_core.policy.policy import Policy
from mvmwm_core.policy.session import Provider
from mvmwm_ros import messages, names
from mvmwm_ros.nodes.base import LATCHED, RELIABLE, BaseNode, PolicyName
from mvmwm_ros.nodes.camera_input import CameraInput, resolve_topic
from mvmwm_ros.runner import PolicyRunner, RunnerSettings, Seen
from mvmwm_ros.safety.protocol import ArmStatus, PolicyStatus, Step

_HEARTBEAT = 0.1


class PolicySettings(RunnerSettings, frozen=True, kw_only=True):
    policy: PolicyName = "pick_cup"
    camera_topic: Annotated[
        str,
        Meta(description="An image topic for each of the policy's cameras, with commas between"),
    ] = ""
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
        self._runner = runner = PolicyRunner(bundle, self._policy, self._publish)
        self._folder = str(find(settings.policy).resolve())
        self._status = PolicyStatus("")

        self._steps = self.create_publisher(JointState, names.STEP, RELIABLE)
        self._inputs = self.create_publisher(Image, names.POLICY_INPUT, RELIABLE)
        self._previews = self.create_publisher(Image, names.PREVIEW, 1)
        self._statuses = self.create_publisher(DiagnosticStatus, names.POLICY_STATUS, RELIABLE)
        self._cameras: list[CameraInput] = []
        self._watch(settings)
        # In this order, so that an arm whose status we hear knows that we want the other two.
        to_status = partial(messages.to_status, kind=ArmStatus)
        for kind, topic, qos, decode, handle in (
            (JointState, names.REPORT, RELIABLE, messages.to_report, runner.on_report),
            (JointState, names.PAUSE, RELIABLE, messages.to_pause, runner.on_pause),
            (DiagnosticStatus, names.STATUS, LATCHED, to_status, runner.on_status),
        ):
            self.create_subscription(kind, topic, self._handler(handle, decode), qos)
        self.every(_HEARTBEAT, self._heartbeat)
        self.get_logger().info(f"running {settings.policy} on {self._policy.provider}")

    def on_change(self, name: str, value: Any) -> None:
        if self._runner.episode is not None:
            raise ConfigError(f"{name} can change only between episodes")
        self._watch(replace(self._settings, **{name: value}))
        self._tell_news()  # At once, or a start could rest on the old camera's health.

    def _watch(self, settings: PolicySettings) -> None:
        wanted, listed = self._policy.manifest.cameras, settings.camera_topic
        topics = (
            [t.strip() for t in listed.split(",")] if listed else list(map(names.camera, wanted))
        )
        if len(topics) != len(wanted):
            raise ConfigError(f"the policy needs one topic for each of {wanted}, not {topics}")
        topics = [resolve_topic(self, topic) for topic in topics]
        self._settings = settings
        self._runner.watch(topics, settings)
        if topics == [camera.topic for camera in self._cameras]:
            return
        for camera in self._cameras:
            camera.close()
        self._cameras = [
            CameraInput(
                self,
                topic,
                self._handler(partial(self._runner.on_frame, name)),
                partial(self._on_error, name),
            )
            for name, topic in zip(wanted, topics, strict=True)
        ]

    def _on_error(self, camera: str, cause: str) -> None:
        self._runner.feeds[camera].reject(cause, time.monotonic())

    def _handler(
        self, handle: Callable[[Any], None], decode: Callable[[Any], Any] = lambda given: given
    ) -> Callable[[Any], None]:
        def on_message(message: Any) -> None:
            handle(decode(message))
            self._tell_news()

        return on_message

    def _publish(self, news: Step | Seen) -> None:
        if isinstance(news, Seen):
            self._inputs.publish(messages.image(news.picture, f"{news.episode}/{news.index}"))
        else:
            keypoints = [self._policy.keypoints(camera) for camera in self._runner.feeds]
            self._steps.publish(messages.from_step(news, keypoints))

    def _tell_news(self) -> None:
        """The arm waits for a changed status, or must halt for it."""
        if self._runner.status() != self._status:
            self._publish_status()

    def _publish_status(self) -> DiagnosticStatus:
        self._status = self._runner.status()
        message = messages.from_status(replace(self._status, policy=self._folder))
        self._statuses.publish(message)
        return message

    def _heartbeat(self) -> None:
        self.report_health(self._publish_status())
        latest = [feed.latest.picture for feed in self._runner.feeds.values() if feed.latest]
        if len(latest) == len(self._runner.feeds) and self._previews.get_subscription_count():
            self._previews.publish(messages.image(np.hstack(latest), ""))
