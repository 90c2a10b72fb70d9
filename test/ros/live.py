"""A running graph, in separate processes on real DDS, as its tests see it."""

import dataclasses
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node
from sensor_msgs.msg import JointState

from mvmwm_core.policy.action import Action
from mvmwm_ros import messages, names
from mvmwm_ros.graph import Options, nodes
from mvmwm_ros.joining import half_made_ports
from mvmwm_ros.nodes.base import RELIABLE
from mvmwm_ros.processes import end, spawn
from mvmwm_ros.remote import Remote
from mvmwm_ros.safety.protocol import PolicyStatus, Step
from sim_training.envs.mujoco.fr3 import Kinematics

MVMWM = Path(sys.executable).with_name("mvmwm")
DOWN = (0, 0, -0.03)
_numbers = itertools.count()


def mvmwm(*arguments, **options):
    command = [MVMWM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=200, **options)


def new_namespace():
    return f"/sim_test_{os.getpid()}_{next(_numbers)}"


def step(job, index, translation=DOWN, commander="me"):
    return messages.from_step(Step(job, index, commander, Action(translation, True)))


class Graph(Remote):
    def __init__(self, **options):
        options = Options(
            **{"episodes": 0, "time_scale": 3.0, "namespace": new_namespace()} | options
        )
        self.namespace = options.root
        self.specs = {spec.name: spec for spec in nodes(options)}
        self.modules, self.processes = {}, {}
        self.reports, self.joints = [], None
        self._kinematics, self._dead_ports = Kinematics(), half_made_ports()
        super().__init__(Node("test", namespace=self.namespace))
        listen = self.node.create_subscription
        listen(
            JointState, names.REPORT, lambda m: self.reports.append(messages.to_report(m)), RELIABLE
        )
        listen(
            JointState, names.ARM_STATES, lambda m: setattr(self, "joints", np.array(m.position)), 1
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        end(list(self.processes.values()))
        self.node.destroy_node()

    def add_arguments(self, name, *arguments):
        self.specs[name] = self.specs[name].with_arguments(*arguments)

    def spawn(self, *which):
        for name in which or self.specs:
            environment = {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path])}
            spec = self.specs[name]
            spec = dataclasses.replace(spec, environment=spec.environment | environment)
            self.processes[name] = spawn(spec, self.modules.get(name, "mvmwm_ros.nodes"))
        return self

    def kill(self, name, number=signal.SIGKILL):
        process = self.processes.pop(name)
        while number == signal.SIGKILL:  # Not while it makes a port, which hangs the other nodes.
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED)
            if half_made_ports() <= self._dead_ports:
                break
            process.send_signal(signal.SIGCONT)
            time.sleep(0.01)
        process.send_signal(number)
        return process.wait(10)

    def wait(self, condition, seconds):
        def ended():
            return [name for name, process in self.processes.items() if process.poll() is not None]

        met = super().wait(lambda: ended() or condition(), seconds)
        assert not ended()
        return met

    def set(self, node, name, value):
        result = super().set(node, name, value, 30)
        self.pause(0.02)
        return result

    def pause(self, seconds):
        self.wait(lambda: False, seconds)

    def position(self):
        self.pause(0.05)
        return self._kinematics.forward(self.joints)

    def start(self, steps=0, reset=True):
        """Begin an episode, and wait until it has made so many steps."""
        if reset:
            self.call(names.SIM_RESET, 30)
        job = self.begin("start", patience=30)
        assert self.wait(lambda: self.arm and self.arm.job == job and self.arm.state != "busy", 30)
        assert self.wait(lambda: self.arm.steps >= steps or not self.arm.active, 30)
        assert self.arm.steps >= steps, self.arm
        return job

    def stand_in_for_the_policy(self):
        beats = self.node.create_publisher(DiagnosticStatus, names.POLICY_STATUS, 10)

        def beat():
            beats.publish(messages.from_status(PolicyStatus("me", job=self.arm and self.arm.job)))

        self.node.create_timer(0.1, beat)
        self.steps = self.node.create_publisher(JointState, names.STEP, 10)
        self.spawn("arm", "sim_robot")
        assert self.wait(self.steps.get_subscription_count, 60)
        return self

    def command(self, job, index, translation=DOWN):
        """Send a step when it is due, and return the report of what it did."""

        def reported(count):
            return self.reports and (self.reports[-1].episode, self.reports[-1].index) == (
                job,
                count,
            )

        assert self.wait(lambda: reported(index), 10)
        self.steps.publish(step(job, index, translation))
        assert self.wait(lambda: reported(index + 1), 10), self.arm
        return self.reports[-1]

    def does_the_task(self, ending="lifted"):
        status = self.outcome(self.start())
        return (status.state, status.reason) == ("done", ending) and self.call(
            names.SIM_OUTCOME
        ).success

    def assert_halts(self, job, *reasons, within=1):
        """From now, at most `within` more steps finish."""
        self.pause(0.02)
        steps = self.arm.steps
        status = self.outcome(job)
        assert status.state == "halted"
        assert status.reason in reasons, status
        assert status.steps <= steps + within
        return status

    def assert_stands_still(self):
        self.pause(0.3)
        before = self.position()
        self.pause(0.4)
        assert np.abs(self.position() - before).max() < 1e-3

    def assert_starts_again(self):
        """From where the arm stopped, without a reset of the scene."""
        self.run("release", patience=30)
        self.start(steps=2, reset=False)
        self.call(names.service("stop"))
