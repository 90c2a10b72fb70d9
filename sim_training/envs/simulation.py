"""What an environment needs of a task, whichever simulator the task is in."""

from typing import Protocol, runtime_checkable

import msgspec
import numpy as np

from mvmwm_core.policy.action import Action, ActionSpec, Triple, Vector
from mvmwm_core.policy.frames import Frame
from mvmwm_core.policy.manifest import Ending
from mvmwm_core.policy.poses import Pose
from sim_training.envs.cameras import Camera
from sim_training.envs.randomisation import Randomisation
from sim_training.envs.views import View


class TaskSpec(msgspec.Struct, frozen=True):
    """An arm must know these of a task. They go into a bundle's manifest, under the same names."""

    action: ActionSpec
    start: Triple
    max_steps: int
    ending: Ending
    lift: float


class Simulation(Protocol):
    """Positions are in the world frame; `action_spec` and poses are in the robot's base frame."""

    action_spec: ActionSpec
    max_steps: int
    randomisation: Randomisation | None

    def reset(self, rng: np.random.Generator) -> None: ...

    def execute(self, action: Action) -> bool:
        """Clamp the action, move the arm and then the gripper, and return whether that worked."""

    def move_to(self, goal: Pose) -> bool:
        """Do as `execute` does, however far away the goal is."""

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
        """The tool point is this many metres from the object."""

    def reward(self) -> float: ...

    def close(self) -> None: ...


@runtime_checkable
class Privileged(Protocol):
    """What a simulation may offer besides, to help training. MuJoCo's tasks do; RLBench's don't."""

    def expert(self, miss: Vector | float = 0.0) -> Action:
        """Return what the expert would do now, if the object were `miss` away from its place."""

    def key_pose(self) -> Pose:
        """Return the expert's next key pose."""

    def state(self) -> Vector:
        """Return the numbers that a model may be asked to predict while it trains."""

    def keypoints(self) -> Vector:
        """Return the points that a model may be asked to find in images, the tool point first."""

    def randomise_visuals(self, rng: np.random.Generator) -> None:
        """Draw anew all that is only seen."""
