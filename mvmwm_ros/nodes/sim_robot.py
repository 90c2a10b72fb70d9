"""A simulated Franka with cameras. It takes trajectories and publishes as the real drivers do."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from std_srvs.srv import SetBool, Trigger
from trajectory_msgs.msg import JointTrajectory

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.manifest import drivable
from mvmwm_ros import messages, names
from mvmwm_ros.graph import SIM_FRAME_RATE
from mvmwm_ros.nodes.base import LATCHED, BaseNode, PolicyName
from mvmwm_ros.nodes.sim_state import SimState
from mvmwm_ros.safety.robot import MODES
from sim_training.envs.env import TaskEnv
from sim_training.envs.mujoco.controller import Controller, Gains
from sim_training.envs.mujoco.scene import UnstablePhysicsError
from sim_training.envs.randomisation import load_randomisation
from sim_training.envs.registry import make_task
from sim_training.envs.seeds import Seed, Split, episode_seed
from sim_training.envs.setups import level_for
from sim_training.envs.spec import EnvSpec
from sim_training.envs.views import FIELD_OF_VIEW, ViewLevel

Fault = Literal["none", "reflex", "silent", "stuck", "hung_gripper"]

_TICK = 0.01
_MAX_CATCH_UP = 0.25
_FINGER_TICKS = 3
_GRIP_STARTS = 0.05
_STEP_SECONDS = 0.4
"""About one step of the arm, by which a hand-held camera's motion is reckoned."""
_WIDER = 42.5 / FIELD_OF_VIEW
"""The view is this much wider than in training, as a D435's is from top to bottom."""


class SimSettings(msgspec.Struct, frozen=True, kw_only=True):
    policy: PolicyName = "pick_cup"
    views: Annotated[
        ViewLevel | Literal[""], Meta(description="Where cameras are; by default as the scene says")
    ] = ""
    scene: Annotated[str, Meta(description="plain, random, held_out, or a scene file")] = "plain"
    seed: Annotated[Seed, Meta(description="Episodes are those of `mvmwm eval` with this seed")] = 0
    time_scale: Annotated[float, Meta(gt=0, le=10, description="Simulated seconds a second")] = 1.0
    width: Annotated[int, Meta(ge=16, le=1920, description="Of the cameras' frames")] = 320
    height: Annotated[int, Meta(ge=16, le=1080, description="Of the cameras' frames")] = 240
    franka_drivers: Annotated[bool, Meta(description="Offer franka_ros2's actions too")] = False
    gains: Annotated[
        Gains, Meta(description="franka, with joint friction, or the stiffer ones of training")
    ] = "franka"
    payload: Annotated[
        float, Meta(ge=-1, le=5, description="Kilograms at the hand that the robot is not told of")
    ] = 0.0
    fault: Annotated[
        Fault, Meta(description="A fault to rehearse: none, reflex, silent, stuck or hung_gripper")
    ] = "none"


class SimRobotNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("sim_robot")
        self.require_sim_namespace()
        self._settings = settings = self.settings(SimSettings, live=("fault", "payload"))
        bundle, scene = Bundle.load(settings.policy), load_randomisation(settings.scene)
        self._manifest = manifest = drivable(bundle.manifest)
        views = settings.views or level_for(manifest, scene)
        # The arm node applies the bundle's action bounds, so the task keeps its own start pose.
        spec = replace(EnvSpec.of(bundle), randomisation=scene, views=views, action=None)
        self._task = make_task(spec)
        self._env = TaskEnv(self._task, spec)
        self.scene = self._task.scene
        self.controller = Controller(self.scene, settings.gains)
        self.fault, self.controller.payload = settings.fault, settings.payload
        self._trajectory: str | None = None
        """The name of the one under way."""
        self._forces: list[Vector] = []
        self.waiting = ReentrantCallbackGroup()
        """For callbacks that wait for the simulation."""
        self._waits: list[tuple[Callable[[], bool], Future]] = []
        self._episode = self._ticks = 0

        self._state = SimState(self)
        self._finished = self.create_publisher(String, names.SIM_FINISHED, LATCHED)
        self._cameras = {
            name: (
                self.create_publisher(Image, names.camera(name), 1),
                self.create_publisher(CameraInfo, names.camera_info(names.camera(name)), 1),
            )
            for name in manifest.cameras
        }
        self._drivers = None
        if settings.franka_drivers:
            from mvmwm_ros.backends.requirements import require_packages

            require_packages()
            from mvmwm_ros.nodes.sim_drivers import SimDrivers

            self._drivers = SimDrivers(node=self, robot=self)
        self._place()
        self._photograph()  # The first picture is slow.
        self._advanced_at = time.monotonic()
        self.create_subscription(JointTrajectory, names.TRAJECTORY, self.follow, 1)
        self.create_service(
            SetBool, names.SIM_GRIPPER, self._on_gripper, callback_group=self.waiting
        )
        self.create_service(Trigger, names.SIM_RESET, self._on_reset)
        self.create_service(Trigger, names.SIM_RECOVER, self._on_recover)
        self.create_service(Trigger, names.SIM_OUTCOME, self._on_outcome)
        self.every(_TICK, self._tick)
        self.every(1 / SIM_FRAME_RATE, self._photograph)

    @property
    def mode(self) -> int:
        return MODES.index("reflex" if self.fault == "reflex" else "move")

    def on_change(self, name: str, value: Any) -> None:
        if name == "payload":
            self.controller.payload = value
            return
        self.fault = value
        if value in ("reflex", "stuck"):
            self.controller.hold()

    def follow(self, trajectory: JointTrajectory) -> None:
        self._advance()
        if points := [p for p in trajectory.points if messages.to_seconds(p.time_from_start) > 0]:
            times = np.array([messages.to_seconds(point.time_from_start) for point in points])
            order = [trajectory.joint_names.index(joint) for joint in names.ARM_JOINTS]
            positions = np.array([point.positions for point in points])
            velocities = np.array([point.velocities or [0.0] * len(order) for point in points])
            self.controller.stuck = self.fault in ("reflex", "stuck")
            self.controller.follow(times, positions[:, order], velocities[:, order])
            self._trajectory = trajectory.header.frame_id

    def recover(self) -> None:
        if self.fault == "reflex":
            self.fault = "none"

    async def until(self, condition: Callable[[], bool]) -> None:
        future = Future(executor=self.executor)
        self._waits.append((condition, future))
        await future

    async def grip(self, gripper_open: bool) -> None:
        await self.until(lambda: self.fault != "hung_gripper")
        self.scene.set_gripper(gripper_open)
        moving_by = self.scene.data.time + _GRIP_STARTS
        await self.until(lambda: self.scene.data.time >= moving_by and self.scene.fingers_still)

    def _place(self) -> None:
        now = self.scene.data.time
        self._env.lay_out(episode_seed(Split.TEST, self._settings.seed, self._episode))
        self.scene.data.time = now
        self.controller.force, self._forces = np.zeros(3), []
        self._shaken_at, self._succeeded = now, False

    def _advance(self) -> None:
        step, scale = self.scene.model.opt.timestep, self._settings.time_scale
        now = time.monotonic()
        self._advanced_at = max(self._advanced_at, now - _MAX_CATCH_UP)
        ticks = int((now - self._advanced_at) * scale // step)
        self._advanced_at += ticks * step / scale
        try:
            self._forces += self.controller.advance(ticks)
        except UnstablePhysicsError as error:
            self.get_logger().error(
                f"{error}; the robot stays in a reflex until a reset", once=True
            )
            self.fault = "reflex"
        self._succeeded |= self._task.success

    def _tick(self) -> None:
        self._advance()
        self._ticks += 1
        self._publish_state(fingers=self._ticks % _FINGER_TICKS == 0)
        if self._trajectory is not None and self.controller.finished:
            self._finished.publish(String(data=self._trajectory))
            self._trajectory = None
        waits, self._waits = self._waits, []
        for condition, future in waits:
            future.set_result(None) if condition() else self._waits.append((condition, future))

    def _publish_state(self, fingers: bool) -> None:
        forces, self._forces = [*self._forces, self.controller.force], []
        if self.fault == "silent":
            return
        positions, velocities = self.scene.data.qpos[:9], self.scene.data.qvel[:9]
        self._state.publish_arm(positions[:7], velocities[:7], forces)
        if fingers:
            self._state.publish_hand(positions[7:], velocities[7:], self.mode)
            if self._drivers:
                self._drivers.publish(positions, velocities)

    def _photograph(self) -> None:
        height, width = self._settings.height, self._settings.width
        if self.scene.data.time - self._shaken_at >= _STEP_SECONDS:
            self._shaken_at = self.scene.data.time
            for camera in self._env.cameras:
                camera.step()
        rigs = self._env.cameras
        for (name, (images, infos)), camera in zip(self._cameras.items(), rigs, strict=True):
            taken = messages.header(name)
            # A view with another field of view is a camera whose CameraInfo is wrong by as much.
            view = replace(camera.view, fov=_WIDER * camera.view.fov)
            focal = (
                height / 2 / math.tan(math.radians(_WIDER * self._manifest.trained_fov(name) / 2))
            )
            image = camera.add_sensor_noise(self.scene.render(view, height, width))
            picture = messages.image(image, name)
            picture.header = taken
            infos.publish(messages.camera_info(picture, focal, focal, width / 2, height / 2))
            images.publish(picture)

    async def _on_gripper(self, request: SetBool.Request, _: object) -> SetBool.Response:
        await self.grip(request.data)
        return SetBool.Response(success=True)

    def _on_reset(self, *_: object) -> Trigger.Response:
        """The first call lays out episode 0."""
        self._place()
        self.recover()
        if self._drivers:
            self._drivers.activate()
        self._episode += 1
        self._publish_state(fingers=True)
        return Trigger.Response(success=True, message=f"episode {self._episode - 1}")

    def _on_recover(self, *_: object) -> Trigger.Response:
        self.recover()
        return Trigger.Response(success=True)

    def _on_outcome(self, *_: object) -> Trigger.Response:
        """Whether the task's own condition of success has held since the last reset."""
        return Trigger.Response(success=self._succeeded)
