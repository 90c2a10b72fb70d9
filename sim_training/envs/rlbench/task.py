"""One of RLBench's tasks as a `Simulation`. A process can hold only one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pyrep.objects.proximity_sensor import ProximitySensor
from pyrep.objects.shape import Shape
from pyrep.objects.vision_sensor import VisionSensor
from rlbench.action_modes.action_mode import MoveArmThenGripper
from rlbench.action_modes.arm_action_modes import EndEffectorPoseViaPlanning
from rlbench.action_modes.gripper_action_modes import Discrete
from rlbench.backend.exceptions import InvalidActionError
from rlbench.environment import Environment
from rlbench.observation_config import ObservationConfig

from mvmwm_core.errors import MvmwmError
from mvmwm_core.policy.action import Action
from mvmwm_core.policy.frames import Frame
from mvmwm_core.policy.poses import Pose
from sim_training.envs.cameras import Camera
from sim_training.envs.randomisation import Randomisation
from sim_training.envs.rlbench.catalogue import ENTRIES, MAX_STEPS, Situation
from sim_training.envs.rlbench.demos import Demo
from sim_training.envs.rlbench.frames import to_base, to_world
from sim_training.envs.rlbench.install import HEADLESS
from sim_training.envs.rlbench.variants import dress_scene, make_task
from sim_training.envs.setups import MOUNTED, RANDOM
from sim_training.envs.spec import EnvSpec
from sim_training.envs.views import View

_SENSORS = {
    "wrist": "cam_wrist",
    "left_shoulder": "cam_over_shoulder_left",
    "right_shoulder": "cam_over_shoulder_right",
    "overhead": "cam_overhead",
}


class RLBenchTask:
    max_steps = MAX_STEPS
    randomisation: Randomisation | None = None
    lost = False

    def __init__(self, spec: EnvSpec) -> None:
        """If the first camera is random, this is the viewpoint-robust variant and scene."""
        assert spec.action, "RLBench's tasks have no action bounds of their own"
        self.action_spec, self._entry = spec.action, ENTRIES[spec.task]
        cameras, size = spec.cameras, spec.image_size
        self._easier = cameras[0] == RANDOM
        self._watch: Callable[[], Frame] | None = None
        mounted = [camera for camera in cameras if camera in MOUNTED]
        mode = MoveArmThenGripper(EndEffectorPoseViaPlanning(), Discrete())
        self._simulator = Environment(mode, obs_config=_observed(mounted, size), headless=True)
        self._simulator.launch()
        self._episodes = self._simulator.get_task(self._make_task)
        dress_scene(self._task.pyrep, self._task.robot, recoloured=self._easier)
        self._thing, self._detector = Shape(self._entry.thing), ProximitySensor("success")
        self._sensors = {camera: VisionSensor(_SENSORS[camera]) for camera in mounted}
        self._free_sensor = VisionSensor.create([size, size], explicit_handling=True)

    def reset(self, rng: np.random.Generator) -> None:
        np.random.seed(rng.integers(2**32))  # RLBench draws from NumPy's global generator.
        self._episodes.reset()

    def execute(self, action: Action) -> bool:
        position, orientation, _ = self.pose
        action = self.action_spec.clamp(action, position, orientation)
        aim = self.action_spec.aim(action, orientation)
        return self.move_to(Pose(position + action.translation, aim, action.gripper_open))

    def move_to(self, goal: Pose) -> bool:
        pose = to_world(goal.position, goal.orientation)
        try:
            self._episodes.step(np.append(pose, float(goal.gripper_open)))
        except InvalidActionError:
            return False
        return True

    @property
    def pose(self) -> Pose:
        return Pose(*to_base(self._pose), self._gripper_open)

    def demonstrate(self, watch: Callable[[], Frame]) -> Demo:
        """Record a demo by RLBench's own planner. `watch` takes each row's images."""
        self._watch = watch
        try:
            (demo,) = self._episodes.get_demos(1, live_demos=True)
        finally:
            self._watch = None
        rows = [demo[row].misc["row"] for row in range(len(demo))]
        return {key: np.array([row[key] for row in rows]) for key in rows[0]}

    def mounted_view(self, name: str) -> View:
        sensor = self._sensors[name]
        pose = sensor.get_matrix()
        return View(pose[:3, 3], pose[:3, :3], sensor.get_perspective_angle())

    def render(self, camera: Camera, size: int) -> Frame:
        sensor = self._sensors[camera.name] if camera.mounted else self._free_sensor
        if not camera.mounted:
            view = camera.view
            sensor.set_matrix(np.block([[view.rotation, view.position[:, None]], [0, 0, 0, 1]]))
            sensor.set_perspective_angle(view.fov)
        sensor.handle_explicitly()
        image: Frame = (255 * sensor.capture_rgb()).clip(0, 255).astype(np.uint8)
        # The wrist camera may well look into the dark, and so may one that is turned away.
        if not image.any() and camera.name != "wrist" and not camera.blinded:
            raise MvmwmError(f"RLBench's {camera.name} camera gives all-black frames. {HEADLESS}")
        return image

    @property
    def success(self) -> bool:
        return bool(self._task.success()[0])

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self._now.thing - self._now.tip))

    def reward(self) -> float:
        return self._entry.reward(self._now)

    def close(self) -> None:
        self._simulator.shutdown()

    def _make_task(self, pyrep: Any, robot: Any) -> Any:
        self._task = make_task(
            self._entry, pyrep, robot, self._easier, self._on_placed, self._on_observation
        )
        return self._task

    def _on_placed(self) -> None:
        thing = self._thing.get_position()
        self._now = Situation(thing, self._detector.get_position(), thing, thing)

    def _on_observation(self, observation: Any) -> None:
        self._pose, now = np.array(observation.gripper_pose), self._now
        self._gripper_open = bool(observation.gripper_open > 0.5)
        now.tip, now.thing = self._pose[:3], self._thing.get_position()
        now.sensor = self._detector.get_position()
        now.held = self._thing in self._task.robot.gripper.get_grasped_objects()
        now.detected = self._detector.is_detected(self._thing)
        if self._watch:
            observation.misc["row"] = {
                "pictures": self._watch(),
                "pose": self._pose,
                "gripper_open": self._gripper_open,
                "reward": self.reward(),
            }


def _observed(mounted: Sequence[str], size: int) -> Any:
    config = ObservationConfig()
    config.set_all(False)
    config.gripper_pose = config.gripper_open = True
    for name in mounted:
        camera = getattr(config, f"{name}_camera")
        # RLBench deletes a camera that is asked for nothing, and renders none that is asked only
        # for this. We render, when a picture is wanted.
        camera.point_cloud, camera.image_size = True, (size, size)
    return config
