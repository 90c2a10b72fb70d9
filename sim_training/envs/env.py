"""A task of either simulator as a Gymnasium environment: gripper deltas in, pictures out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray

from mvmwm_core.policy.action import Action, ActionSpec
from mvmwm_core.policy.poses import decode_key_pose, encode_key_pose
from sim_training.envs.cameras import BLINDINGS, Blinding, Camera
from sim_training.envs.key_poses import MAX_KEY_POSES, step_to
from sim_training.envs.setups import RANDOM
from sim_training.envs.simulation import Simulation
from sim_training.envs.views import ViewLevel

Images = NDArray[np.uint8]
Info = dict[str, Any]

FAILURE_REWARD = -0.05
BLIND_STEPS = 3
_LATEST_BLINDING = 12
_BLIND_STILLS = 0.02


def spaces(cameras: int, size: int, spec: ActionSpec) -> tuple[Space[Any], Space[Any]]:
    """Of observations and of actions."""
    return Box(0, 255, (cameras, size, size, 3), np.uint8), Box(-1, 1, (spec.size,), np.float32)


class TaskEnv(gymnasium.Env[Images, NDArray[np.float32]]):
    """Observations are RGB pictures (cameras, size, size, 3); each camera is placed at reset.

    An action is in [-1, 1], as the task's `action_spec` lays it out and scales it. Success
    does not end an episode unless `steps_after_success` is given, and then only by truncation.
    An episode terminates when the task is lost, or when a step fails (no way there, or
    diverged physics), which repeats the last observation.

    `info` is what only a simulator knows: `success` (at any step so far), `distance` to the
    object, the `reward`, the `expert`'s next action, the action that a `demo` plays, each
    camera's `angles`, and the training signals `state` and `keypoints`.
    """

    def __init__(
        self,
        task: Simulation,
        views: ViewLevel = "medium",
        cameras: int | Sequence[str] = 2,
        image_size: int = 96,
        max_steps: int | None = None,
        steps_after_success: int | None = None,
        stills: bool = False,
        blind: Blinding | None = None,
        proprioception: bool = False,
        key_poses: Literal["labels", "actions"] | None = None,
    ) -> None:
        """`cameras` are names, or a number of random ones.

        With `stills`, each step has new cameras and looks, and a few pictures are blind. With
        `blind`, an episode is cut short at random, and its last `BLIND_STEPS` steps are blind.
        `proprioception` adds that to `info`. With `key_poses`, the `expert` gives the next one,
        and either a `demo` goes there in steps, or each action is one too."""
        self._proprioception, self._key_poses = proprioception, key_poses
        self.task, self._stills, self._blind = task, stills, blind
        self._names = [RANDOM] * cameras if isinstance(cameras, int) else cameras
        self._level, self._size = views, image_size
        self._max_steps = max_steps or (MAX_KEY_POSES if key_poses == "actions" else task.max_steps)
        self._steps_after_success = steps_after_success
        self.observation_space, self.action_space = spaces(
            len(self._names), image_size, task.action_spec
        )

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
        if not self._execute(action):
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

    def photograph(self) -> Images:
        return np.stack([c.develop(self.task.render(c, self._size)) for c in self.cameras])

    def close(self) -> None:
        self.task.close()

    def _place_cameras(self) -> None:
        rng, task = self.np_random, self.task
        self.cameras = [
            Camera(name, self._level, task.world, rng, task.mounted_view) for name in self._names
        ]
        for camera in self.cameras:
            if self._stills and rng.random() < _BLIND_STILLS:
                camera.blind(BLINDINGS[rng.integers(len(BLINDINGS))], rng)

    def _execute(self, action: NDArray[np.float32]) -> bool:
        if self._key_poses == "actions":
            return self.task.move_to(decode_key_pose(self.task.action_spec, action))
        return self.task.execute(self._as_made(self.task.action_spec.decode(action)))

    def _advice(self) -> Info:
        task, spec = self.task, self.task.action_spec
        if not self._key_poses:
            return dict.fromkeys(("expert", "demo"), spec.encode(task.expert()))
        expert = encode_key_pose(spec, goal := task.key_pose())
        step = spec.encode(step_to(goal, task.pose, spec)[0])
        return {"expert": expert, "demo": expert if self._key_poses == "actions" else step}

    def _as_made(self, action: Action) -> Action:
        """The arm of a random world falls short, and drifts."""
        if not self.task.world:
            return action
        made = (1 - self._shortfall) * action.translation
        return replace(action, translation=self.np_random.normal(made, self._drift))

    def _observe(self) -> tuple[Images, Info]:
        if self._blind and self._steps_left == BLIND_STEPS:
            self.cameras[0].blind(self._blind, self.np_random)
        task, points = self.task, self.task.keypoints()
        return self.photograph(), {
            "success": self._succeeded,
            "distance": task.distance,
            "reward": task.reward(),
            **self._advice(),
            **({"proprioception": task.pose.proprioception} if self._proprioception else {}),
            "state": task.state().astype(np.float32),
            "keypoints": np.array([camera.locate(points) for camera in self.cameras], np.float32),
            "angles": np.array([camera.view.angles for camera in self.cameras], np.float32),
        }
