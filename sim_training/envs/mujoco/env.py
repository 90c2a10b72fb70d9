"""A MuJoCo task as a Gymnasium environment, stepped by gripper deltas and seen by cameras."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from mvmwm_core.policy.action import Action
from sim_training.envs.cameras import BLINDINGS, Blinding, Camera
from sim_training.envs.mujoco import fr3
from sim_training.envs.mujoco.pick_cup import PickCup
from sim_training.envs.mujoco.scene import UnstablePhysicsError
from sim_training.envs.views import ViewLevel

Images = NDArray[np.uint8]
Info = dict[str, Any]

FAILURE_REWARD = -0.05
BLIND_STEPS = 3
_LATEST_BLINDING = 12
_SETTLE_SECONDS = 0.05
_GRIPPER_CHECKS = 12
_BLIND_STILLS = 0.02


class TaskEnv(gymnasium.Env[Images, NDArray[np.float32]]):
    """Observations are RGB pictures (cameras, size, size, 3); each camera is placed at reset.

    An action is (dx, dy, dz, gripper) in [-1, 1], scaled by the task's `action_spec`. Success
    does not end an episode unless `steps_after_success` is given, and then only by truncation.
    An episode terminates when the task is lost, or when a step fails (no inverse kinematics, or
    diverged physics), which repeats the last observation.

    `info` is what only a simulator knows: `success` (at any step so far), `distance` to the
    object, the `reward`, the `expert`'s next action, the action that a `demo` plays, each
    camera's `angles`, and the training signals `state` and `keypoints`.
    """

    def __init__(
        self,
        task: PickCup,
        views: ViewLevel = "medium",
        cameras: int = 2,
        image_size: int = 96,
        max_steps: int | None = None,
        steps_after_success: int | None = None,
        stills: bool = False,
        blind: Blinding | None = None,
    ) -> None:
        """With `stills`, each step has new cameras and looks, and a few pictures are blind. With
        `blind`, an episode is cut short at random, and its last `BLIND_STEPS` steps are blind."""
        self.task, self._stills, self._blind = task, stills, blind
        self._level, self._cameras, self._size = views, cameras, image_size
        self._max_steps = max_steps or task.max_steps
        self._steps_after_success = steps_after_success
        shape = (cameras, image_size, image_size, 3)
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)
        self.action_space = gymnasium.spaces.Box(-1, 1, (task.action_spec.size,), np.float32)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Images, Info]:
        super().reset(seed=seed)
        self.task.reset(self.np_random)
        rng, world = self.np_random, self.task.world
        self._place_cameras()
        if world:
            self._shortfall, self._drift = rng.uniform(0, [world.arm.shortfall, world.arm.drift])
        self._steps_left = self._max_steps
        if self._blind:
            self._steps_left = BLIND_STEPS + int(rng.integers(_LATEST_BLINDING + 1))
        self._succeeded = False
        self._last = self._observe()
        return self._last

    def step(self, action: NDArray[np.float32]) -> tuple[Images, float, bool, bool, Info]:
        if not self._execute(self.task.action_spec.decode(action)):
            images, info = self._last
            return images.copy(), FAILURE_REWARD, True, False, dict(info)
        self._steps_left -= 1
        for camera in self.cameras:
            camera.step()
        if self._stills:
            self.task.redecorate(self.np_random)
            self._place_cameras()
        if self.task.success and not self._succeeded:
            self._succeeded = True
            if self._steps_after_success is not None and not self._blind:
                self._steps_left = min(self._steps_left, self._steps_after_success)
        self._last = images, info = self._observe()
        return images, info["reward"], self.task.lost, self._steps_left <= 0, info

    def close(self) -> None:
        self.task.scene.close()

    def _place_cameras(self) -> None:
        rng = self.np_random
        self.cameras = [Camera(self._level, self.task.world, rng) for _ in range(self._cameras)]
        for camera in self.cameras:
            if self._stills and rng.random() < _BLIND_STILLS:
                camera.blind(BLINDINGS[rng.integers(len(BLINDINGS))], rng)

    def _execute(self, action: Action) -> bool:
        """Move the arm, then the gripper, each until it rests. False if that fails."""
        scene = self.task.scene
        position = scene.tool - scene.base
        if self.task.world:
            made = (1 - self._shortfall) * action.translation
            action = replace(action, translation=self.np_random.normal(made, self._drift))
        action = self.task.action_spec.clamp(action, position)
        joints = self.task.kinematics.inverse(position + action.translation, scene.joints)
        if joints is None:
            return False
        scene.follow(np.array([fr3.MOVE_SECONDS]), joints[None], np.zeros((1, len(joints))))
        try:
            scene.advance(fr3.MOVE_SECONDS + _SETTLE_SECONDS)
            if action.gripper_open != scene.gripper_open:
                scene.set_gripper(action.gripper_open)
                for _ in range(_GRIPPER_CHECKS):
                    scene.advance(_SETTLE_SECONDS)
                    if scene.fingers_still:
                        break
        except UnstablePhysicsError:
            return False
        return True

    def _observe(self) -> tuple[Images, Info]:
        if self._blind and self._steps_left == BLIND_STEPS:
            self.cameras[0].blind(self._blind, self.np_random)
        task, points = self.task, self.task.keypoints()
        size, views = self._size, [camera.view for camera in self.cameras]
        images = np.stack([c.develop(task.scene.render(c.view, size, size)) for c in self.cameras])
        return images, {
            "success": self._succeeded,
            "distance": task.distance,
            "reward": task.reward(),
            "expert": (expert := task.action_spec.encode(task.expert())),
            "demo": expert,
            "state": task.state().astype(np.float32),
            "keypoints": np.array([camera.locate(points) for camera in self.cameras], np.float32),
            "angles": np.array([view.angles for view in views], np.float32),
        }
