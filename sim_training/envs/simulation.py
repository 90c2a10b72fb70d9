"""What an environment needs of a task, whichever simulator it is in."""

from typing import Protocol

import msgspec
import numpy as np

from mvmwm_core.policy.action import Action, ActionSpec, Triple, Vector
from mvmwm_core.policy.frames import Frame
from mvmwm_core.policy.manifest import Ending
from mvmwm_core.policy.poses import Pose
from sim_training.envs.cameras import Camera
from sim_training.envs.views import View
from sim_training.envs.worlds import World


class Brief(msgspec.Struct, frozen=True):
    """What an arm must know of a task. These go into a bundle's manifest, under the same names."""

    action: ActionSpec
    start: Triple
    max_steps: int
    ending: Ending
    lift: float


class Simulation(Protocol):
    """Positions are in the world frame; `action_spec` and poses are in the robot's base frame."""

    action_spec: ActionSpec
    max_steps: int
    world: World | None

    def reset(self, rng: np.random.Generator) -> None: ...

    def redecorate(self, rng: np.random.Generator) -> None:
        """Draw all anew that is only seen."""

    def execute(self, action: Action) -> bool:
        """Clamp, move the arm, then the gripper, each until it rests. False if that fails."""

    def move_to(self, goal: Pose) -> bool:
        """Like `execute`, however far that is."""

    @property
    def pose(self) -> Pose: ...

    def mounted_view(self, name: str) -> View: ...

    def render(self, camera: Camera, size: int) -> Frame: ...

    @property
    def success(self) -> bool: ...

    @property
    def lost(self) -> bool:
        """Success is out of reach, which ends the episode."""

    @property
    def distance(self) -> float:
        """Metres from the tool point to the object."""

    def reward(self) -> float: ...

    def expert(self, miss: Vector | float = 0.0) -> Action:
        """What to do now, if the object were that far from where it is."""

    def key_pose(self) -> Pose:
        """The expert's next."""

    def state(self) -> Vector:
        """What a model may be asked to predict while it trains."""

    def keypoints(self) -> Vector:
        """Points whose image positions a model may be asked to predict; the tool is the first."""

    def close(self) -> None: ...
