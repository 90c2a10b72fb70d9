"""In a simulated run, what a person does at a real robot: lay out the table, start, and score."""

import json
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from mvmwm_core.files import write_whole
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.scores import describe
from mvmwm_core.video import VideoWriter
from mvmwm_ros import names
from mvmwm_ros.graph import SIM_FRAME_RATE
from mvmwm_ros.nodes.base import BaseNode, PolicyName
from mvmwm_ros.nodes.camera_input import CameraInput
from mvmwm_ros.remote import Remote
from mvmwm_ros.vision.feed import Arrival

_FILMED = 5
_STARTUP = 60.0
_PATIENCE = 12.0
"""Seconds for the graph to become ready, once its nodes are up."""


class OperatorSettings(msgspec.Struct, frozen=True, kw_only=True):
    policy: PolicyName = "pick_cup"
    episodes: Annotated[int, Meta(ge=1, le=10**6, description="How many to run")] = 1
    video: Annotated[str, Meta(description="An .mp4 file for the first few episodes")] = ""
    result: Annotated[str, Meta(description="A JSON file for the outcome")] = ""
    time_scale: Annotated[float, Meta(gt=0, description="The simulated robot's")] = 1.0


class SimOperatorNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("sim_operator")
        self.require_sim_namespace()
        self._settings = settings = self.settings(OperatorSettings)
        self._filming = False
        self._video = None
        if settings.video:
            self._video = VideoWriter(Path(settings.video), SIM_FRAME_RATE / settings.time_scale)
            camera = Bundle.load(settings.policy).manifest.cameras[0]
            self._camera = CameraInput(self, names.camera(camera), self._on_frame, lambda _: None)

    def run(self) -> None:
        settings, remote, log = self._settings, Remote(self), self.get_logger()
        remote.wait(lambda: remote.arm and remote.policy, _STARTUP)
        successes, reasons = 0, []
        for episode in range(settings.episodes):
            remote.call(names.SIM_RESET, _STARTUP)
            job = remote.begin("start", _PATIENCE)
            self._filming = episode < _FILMED
            status = remote.outcome(job)
            self._filming = False
            if episode == _FILMED and self._video:
                self._camera.close()
            success = remote.call(names.SIM_OUTCOME).success
            successes += success
            reasons.append(str(status.reason))
            log.info(
                f"episode {episode + 1}: {'succeeded' if success else 'failed'}; {status.detail}"
            )
        if settings.result:
            result = {"successes": successes, "reasons": reasons}
            write_whole(Path(settings.result), json.dumps(result).encode())
        else:
            log.info(describe(successes, settings.episodes))

    def close(self) -> None:
        if self._video:
            self._video.close()

    def _on_frame(self, arrival: Arrival) -> None:
        if self._filming and self._video:
            self._video.add(arrival.frame)
