"""The simulated robot's franka_ros2 interface, with plain objects for its messages and servers."""

import runpy
import sys
from types import SimpleNamespace, coroutine

import numpy as np
import pytest
import rclpy.action
from physical_bench import PhysicalBench
from rclpy.action import GoalResponse

from mvmwm_ros import names


class Message(SimpleNamespace):
    def __getattr__(self, name):
        return vars(self).setdefault(name, Message())


def interface():
    parts = {part: type(part, (Message,), {}) for part in ("Goal", "Result", "Response")}
    return SimpleNamespace(**parts)


class Robot:
    fault, mode, waiting = "none", 2, None

    def __init__(self):
        bench = PhysicalBench()
        self.scene, self.controller = bench.scene, bench.controller
        self.services, self.actions, self.published = {}, {}, {}

    def create_publisher(self, kind, topic, depth):
        return SimpleNamespace(publish=lambda message: self.published.update({topic: message}))

    def create_service(self, kind, name, answer):
        self.services[name] = answer

    def serve(self, node, kind, name, execute, goal_callback, **_):
        self.actions[name] = SimpleNamespace(
            execute=execute, admits=lambda: goal_callback(kind.Goal()) == GoalResponse.ACCEPT
        )

    def follow(self, joints):
        self.controller.follow(np.array([0.2]), joints[None], np.zeros((1, 7)))

    def recover(self):
        self.fault = "none"

    @coroutine
    def until(self, condition):
        while not condition():
            yield


@pytest.fixture
def robot(monkeypatch):
    robot = Robot()
    for module, members in {
        "control_msgs.action": ["FollowJointTrajectory"],
        "controller_manager_msgs.srv": [
            "ListControllers",
            "SetHardwareComponentState",
            "SwitchController",
        ],
        "franka_msgs.action": ["ErrorRecovery", "Grasp", "Move"],
    }.items():
        monkeypatch.setitem(sys.modules, module, Message(**{m: interface() for m in members}))
    plain = SimpleNamespace(ControllerState=Message, FrankaRobotState=Message)
    for module in ("controller_manager_msgs.msg", "franka_msgs.msg"):
        monkeypatch.setitem(sys.modules, module, plain)
    monkeypatch.setattr(rclpy.action, "ActionServer", robot.serve)
    drivers = runpy.run_module("mvmwm_ros.nodes.sim_drivers")["SimDrivers"](robot, robot)
    robot.publish = lambda: drivers.publish(np.zeros(9), np.zeros(9))
    return robot


def test_a_trajectory_succeeds_late_once_the_arm_has_stopped(robot):
    data, succeeded, stopped = robot.scene.data, [], []
    goal = SimpleNamespace(
        request=SimpleNamespace(trajectory=robot.scene.joints + 0.05),
        is_cancel_requested=False,
        succeed=lambda: succeeded.append(data.time),
    )
    for _ in robot.actions[names.FOLLOW_TRAJECTORY].execute(goal).__await__():
        robot.controller.advance(1)
        if data.time >= 0.2 and np.abs(data.qvel[:7]).max() < 0.01:
            stopped.append(data.time)
    assert 0.25 < stopped[0] < succeeded[0] <= stopped[0] + 0.051


def test_after_a_reflex_the_controllers_need_both_the_recovery_and_the_switch(robot):
    def active():
        states = {each.state for each in robot.services[names.LIST_CONTROLLERS]().controller}
        assert robot.actions[names.FOLLOW_TRAJECTORY].admits() == (states == {"active"})
        return states == {"active"}

    robot.fault = "reflex"
    robot.publish()
    assert robot.services[names.SWITCH_CONTROLLER]().ok
    assert not active()
    assert robot.actions[names.ERROR_RECOVERY].admits()
    robot.actions[names.ERROR_RECOVERY].execute(SimpleNamespace(succeed=lambda: None))
    assert not active()
    assert robot.services[names.SWITCH_CONTROLLER]().ok
    assert active()


def test_the_robots_state_has_the_force(robot):
    robot.controller.payload = 1.0
    robot.controller.advance(100)
    robot.publish()
    assert robot.published[names.ROBOT_STATE].o_f_ext_hat_k.wrench.force.z == pytest.approx(9.81)
