"""The actions, services and state of franka_ros2, on the simulated robot, for MoveIt to drive."""

import math
from collections.abc import Callable
from typing import Any, Protocol

from control_msgs.action import FollowJointTrajectory
from controller_manager_msgs.msg import ControllerState
from controller_manager_msgs.srv import ListControllers, SetHardwareComponentState, SwitchController
from franka_msgs.action import ErrorRecovery, Grasp, Move
from franka_msgs.msg import FrankaRobotState
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.node import Node
from sensor_msgs.msg import JointState

from mvmwm_core.policy.action import Vector
from mvmwm_ros import messages, names
from mvmwm_ros.safety.robot import OPEN_GAP
from sim_training.envs.mujoco.controller import Controller
from sim_training.envs.mujoco.scene import Scene

_WIDTH_TOLERANCE = 0.003
_MONITOR_SECONDS = 0.05
"""The trajectory controller sends results from a timer, which it starts with each goal."""


class Robot(Protocol):
    """The drivers need this much of the simulated robot."""

    scene: Scene
    controller: Controller
    fault: Any
    waiting: Any

    @property
    def mode(self) -> int: ...
    def follow(self, trajectory: Any) -> None: ...
    def recover(self) -> None: ...
    async def until(self, condition: Callable[[], bool]) -> None: ...
    async def grip(self, gripper_open: bool) -> None: ...


class SimDrivers:
    """The hand only opens fully or closes fully, with the scene's own force and speed."""

    def __init__(self, node: Node, robot: Robot) -> None:
        self._robot = robot
        self._merged = node.create_publisher(JointState, names.MERGED_STATES, 1)
        self._states = node.create_publisher(FrankaRobotState, names.ROBOT_STATE, 1)
        self._state = FrankaRobotState()
        self._active = True
        """The controllers. A reflex deactivates them, and clearing it does not bring them back."""
        actions = {
            names.FOLLOW_TRAJECTORY: (FollowJointTrajectory, self._follow),
            f"{names.GRIPPER}/move": (Move, self._move),
            f"{names.GRIPPER}/grasp": (Grasp, self._grasp),
            names.ERROR_RECOVERY: (ErrorRecovery, self._recover),
        }
        for name, (kind, execute) in actions.items():
            ActionServer(
                node,
                kind,
                name,
                execute,
                goal_callback=self._admit,
                cancel_callback=lambda _: CancelResponse.ACCEPT,
                callback_group=robot.waiting,
                result_timeout=10,
            )
        services = {
            names.SET_HARDWARE_STATE: (SetHardwareComponentState, self._set_hardware),
            names.SWITCH_CONTROLLER: (SwitchController, self._switch),
            names.LIST_CONTROLLERS: (ListControllers, self._list),
        }
        for name, (kind, answer) in services.items():
            node.create_service(kind, name, answer)

    def publish(self, positions: Vector, velocities: Vector) -> None:
        self._active &= self._robot.fault != "reflex"
        joints = names.ARM_JOINTS + names.FINGER_JOINTS
        self._merged.publish(messages.joint_state(joints, positions, velocities))
        self._state.header, self._state.robot_mode = messages.header(), self._robot.mode
        force = self._state.o_f_ext_hat_k.wrench.force
        force.x, force.y, force.z = self._robot.controller.force.tolist()
        self._states.publish(self._state)

    def activate(self) -> None:
        """As with BEST_EFFORT, it is no error if they stay inactive."""
        self._active = self._robot.fault != "reflex"

    def _admit(self, request: Any) -> Any:
        refused = isinstance(request, FollowJointTrajectory.Goal) and not self._active
        return GoalResponse.REJECT if refused else GoalResponse.ACCEPT

    def _set_hardware(self, *_: object) -> Any:
        return SetHardwareComponentState.Response(ok=True)

    def _switch(self, *_: object) -> Any:
        self.activate()
        return SwitchController.Response(ok=True)

    def _list(self, *_: object) -> Any:
        state = "active" if self._active else "inactive"
        loaded = *names.BROADCASTERS, names.CONTROLLER
        return ListControllers.Response(
            controller=[ControllerState(name=name, state=state) for name in loaded]
        )

    async def _follow(self, goal: Any) -> Any:
        """Like Franka's controller, it succeeds once the arm has stopped, there or not."""
        robot, data = self._robot, self._robot.scene.data
        robot.follow(goal.request.trajectory)
        began = data.time
        await robot.until(lambda: goal.is_cancel_requested or robot.controller.finished)
        due = began + math.ceil((data.time - began) / _MONITOR_SECONDS) * _MONITOR_SECONDS
        await robot.until(lambda: goal.is_cancel_requested or data.time >= due)
        if goal.is_cancel_requested:
            robot.controller.hold()
            goal.canceled()
        else:
            goal.succeed()
        return FollowJointTrajectory.Result()

    async def _move(self, goal: Any) -> Any:
        """Like the real hand, it hangs while an object is in its way."""
        scene, width = self._robot.scene, goal.request.width
        await self._robot.grip(width > min(scene.gap, OPEN_GAP))
        await self._robot.until(lambda: scene.gap < width + _WIDTH_TOLERANCE)
        goal.succeed()
        return Move.Result(success=True)

    async def _grasp(self, goal: Any) -> Any:
        await self._robot.grip(False)
        request = goal.request
        success = (
            -request.epsilon.inner <= self._robot.scene.gap - request.width <= request.epsilon.outer
        )
        goal.succeed() if success else goal.abort()
        return Grasp.Result(success=success)

    def _recover(self, goal: Any) -> Any:
        self._robot.recover()
        goal.succeed()
        return ErrorRecovery.Result()
