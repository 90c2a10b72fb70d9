"""A supervisor with an ideal robot and a clock that the test turns. No ROS."""

import numpy as np
from msgspec.structs import replace

from mvmwm_core.policy.action import Action
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.rotations import rotated
from mvmwm_ros.safety.limits import Limits
from mvmwm_ros.safety.protocol import PolicyStatus, Report, Step
from mvmwm_ros.safety.robot import NoPath, Reading
from mvmwm_ros.safety.supervisor import Supervisor

MANIFEST = Bundle.load("pick_cup").manifest


class Bench:
    def __init__(self, spec=MANIFEST.action, position=MANIFEST.start, dry_run=False, **changes):
        self.now, self.wall_offset = 100.0, 0.0
        self.position, self.gap, self.mode = np.array(position), 0.08, "move"
        self.object_width, self.follows, self.reachable = 0.0, 1.0, True
        self.heard_at, self.sag = None, 0.0
        self.force, self.spike = np.zeros(3), np.zeros(3)
        self.orientation, self.twist = np.array(spec.orientation), np.zeros(3)
        self.policies, self.policy_hears = [PolicyStatus("me")], True
        self.targets, self.grips, self.holds, self.reports = [], [], 0, []
        clocks = (lambda: self.now), (lambda: self.wall_offset)
        self.supervisor = Supervisor(
            self, replace(MANIFEST, **changes), spec, Limits(), self._publish, dry_run, *clocks
        )
        self.run(0.01)

    @property
    def status(self):
        return self.supervisor.status

    def run(self, seconds):
        for _ in range(round(seconds / 0.01)):
            self.now += 0.01
            job = self.status.job if self.policy_hears else ""
            for status in self.policies:
                self.supervisor.guard.hear(replace(status, job=job), self.now)
            self.supervisor.tick()

    def start(self):
        self.supervisor.start()
        while self.status.state == "busy":
            self.run(0.01)
        return self

    def send(self, translation, gripper_open=True, wait=0.1, rotation=(0, 0, 0), **identity):
        identity = {
            "episode": self.status.job,
            "index": self.status.steps,
            "commander": "me",
        } | identity
        self.supervisor.receive(
            Step(action=Action(translation, gripper_open, rotation), **identity)
        )
        self.run(wait)

    def read(self):
        at = self.heard_at or self.now
        pose, felt = (self.position, self.orientation), (self.force, self.force + self.spike, at)
        return Reading(np.zeros(7), *pose, 0.0, self.gap, self.mode, at, at, at, *felt)

    def check_ready(self):
        pass

    def move(self, target, orientation):
        if not self.reachable:
            raise NoPath("the table is in the way")
        self.targets.append(target)
        yield
        self.position = self.position + self.follows * (target - self.position) + self.sag
        self.orientation = rotated(orientation, self.twist)

    def hold(self):
        self.holds += 1

    def grip(self, gripper_open):
        self.grips.append(gripper_open)
        yield
        self.gap = 0.08 if gripper_open else self.object_width

    def recover(self):
        yield
        self.mode = "move"

    def _publish(self, news):
        if isinstance(news, Report):
            self.reports.append(news)
