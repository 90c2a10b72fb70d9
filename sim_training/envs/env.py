"""A task of either simulator as a Gymnasium environment: gripper deltas in, images out."""

from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray

from mvmwm_core.policy.action import GRIPPER, Action, ActionSpec
from mvmwm_core.policy.poses import Pose, decode_key_pose, encode_key_pose
from mvmwm_core.policy.rotations import rotation_between
from sim_training.envs.cameras import BLINDINGS, Camera
from sim_training.envs.key_poses import MAX_KEY_POSES, step_to
from sim_training.envs.simulation import Privileged, Simulation
from sim_training.envs.spec import EnvSpec

Images = NDArray[np.uint8]
Values = NDArray[np.float32]
Info = dict[str, Any]

FAILURE_REWARD = -0.05
BLIND_STEPS = 3
_LATEST_BLINDING = 12
_BLIND_STILLS = 0.02


def gym_spaces(spec: EnvSpec, action: ActionSpec) -> tuple[Space[Any], Space[Any]]:
    """Return the spaces of observations and of actions."""
    images = len(spec.cameras), spec.image_size, spec.image_size, 3
    return Box(0, 255, images, np.uint8), Box(-1, 1, (action.size,), np.float32)


class TaskEnv(gymnasium.Env[Images, Values]):
    """Observations are RGB images (cameras, size, size, 3), and each camera is placed at reset.

    An action is in [-1, 1], as the task's `action_spec` lays it out and scales it. An episode
    terminates when the task is lost, or when a step fails because there is no way there or the
    physics diverged. A failed step repeats the last observation.

    `info` has the columns of `mvmwm_core.episodes` that the simulator knows, the previous `action`
    among them. It also has `success` at any step so far, the `distance` to the object, each
    camera's `angles`, and the action that a `demo` would take next.
    """

    def __init__(self, task: Simulation, spec: EnvSpec) -> None:
        self.task, self._spec = task, spec
        self._privileged = task if isinstance(task, Privileged) else None
        self.observation_space, self.action_space = gym_spaces(spec, task.action_spec)

    def lay_out(self, seed: int | None) -> None:
        """Place the arm, the objects and the cameras for an episode, without rendering."""
        super().reset(seed=seed)
        self.task.reset(self.np_random)
        self._place_cameras()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Images, Info]:
        self.lay_out(seed)
        spec, rng = self._spec, self.np_random
        if self.task.randomisation:
            arm = self.task.randomisation.arm
            self._shortfall, self._drift = rng.uniform(0, [arm.shortfall, arm.drift])
        own_limit = MAX_KEY_POSES if spec.key_poses == "actions" else self.task.max_steps
        self._steps_left = spec.max_steps or own_limit
        if spec.blind:
            self._steps_left = BLIND_STEPS + int(rng.integers(_LATEST_BLINDING + 1))
        self._succeeded = False
        self._last = self._observe(np.zeros(self.task.action_spec.size, np.float32))
        return self._last

    def step(self, action: Values) -> tuple[Images, float, bool, bool, Info]:
        spec, before = self._spec, self.task.pose
        if not self._execute(action):
            images, info = self._last
            return images.copy(), FAILURE_REWARD, True, False, info | {"action": action}
        self._steps_left -= 1
        for camera in self.cameras:
            camera.step()
        if spec.stills and self._privileged:
            self._privileged.randomise_visuals(self.np_random)
            self._place_cameras()
        if self.task.success and not self._succeeded:
            self._succeeded = True
            if spec.steps_after_success is not None and not spec.blind:
                self._steps_left = min(self._steps_left, spec.steps_after_success)
        if spec.previous_action == "measured" and spec.key_poses != "actions":
            action = self._measured(before, bool(action[GRIPPER] > 0))
        self._last = images, info = self._observe(action)
        return images, info["reward"], self.task.lost, self._steps_left <= 0, info

    def render_cameras(self) -> Images:
        size = self._spec.image_size
        return np.stack([c.add_sensor_noise(self.task.render(c, size)) for c in self.cameras])

    def close(self) -> None:
        self.task.close()

    def _place_cameras(self) -> None:
        spec, rng, task = self._spec, self.np_random, self.task
        self.cameras = [
            Camera(name, spec.views, task.randomisation, rng, task.mounted_view)
            for name in spec.cameras
        ]
        for camera in self.cameras:
            if spec.stills and rng.random() < _BLIND_STILLS:
                camera.blind(BLINDINGS[rng.integers(len(BLINDINGS))], rng)

    def _execute(self, values: Values) -> bool:
        task = self.task
        if self._spec.key_poses == "actions":
            return task.move_to(decode_key_pose(task.action_spec, values))
        action = task.action_spec.decode(values)
        if task.randomisation:  # The arm of a random scene falls short, and drifts.
            shortened = (1 - self._shortfall) * action.translation
            action = replace(action, translation=self.np_random.normal(shortened, self._drift))
        return task.execute(action)

    def _measured(self, before: Pose, gripper_open: bool) -> Values:
        """Describe a step as the arm node does: the tool's motion, and the gripper's command."""
        after = self.task.pose
        rotation = rotation_between(before.orientation, after.orientation)
        motion = Action(after.position - before.position, gripper_open, rotation)
        return self.task.action_spec.encode(motion)

    def _observe(self, action: Values) -> tuple[Images, Info]:
        spec, task = self._spec, self.task
        if spec.blind and self._steps_left == BLIND_STEPS:
            self.cameras[0].blind(spec.blind, self.np_random)
        info = {
            "action": action,
            "reward": task.reward(),
            "success": self._succeeded,
            "distance": task.distance,
            "angles": np.array([camera.view.angles for camera in self.cameras], np.float32),
        }
        if spec.proprioception:
            info["proprioception"] = task.pose.proprioception
        if self._privileged:
            info |= self._labels(self._privileged)
        return self.render_cameras(), info

    def _labels(self, task: Privileged) -> Info:
        bounds, points = self.task.action_spec, task.keypoints()
        if self._spec.key_poses:
            expert = demo = encode_key_pose(bounds, goal := task.key_pose())
            if self._spec.key_poses == "labels":
                demo = bounds.encode(step_to(goal, self.task.pose, bounds)[0])
        else:
            expert = demo = bounds.encode(task.expert())
        return {
            "expert": expert,
            "demo": demo,
            "state": task.state().astype(np.float32),
            "keypoints": np.array([camera.locate(points) for camera in self.cameras], np.float32),
        }
