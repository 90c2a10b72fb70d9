"""The one description of an environment, for training, evaluation and the simulated robot.

A spec is plain data, so another process can build its environment from it.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple, Self

from msgspec import Meta

from mvmwm_core.config import Count, Fraction
from mvmwm_core.policy.action import ActionSpec
from mvmwm_core.policy.agent_file import trained_previous_action
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.manifest import GameManifest, PreviousAction
from sim_training.envs.cameras import Blinding
from sim_training.envs.games import SUITES
from sim_training.envs.randomisation import Randomisation
from sim_training.envs.setups import RANDOM, cameras_of
from sim_training.envs.views import ViewLevel

Metric = Literal["success_rate", "mean_return"]


class DemoNoise(NamedTuple):
    """A demonstrator errs by this much. The run's settings under `demos` describe the three."""

    motion: float = 0.0
    gripper: float = 0.0
    aim: float = 0.0


@dataclass(frozen=True)
class EnvSettings:
    """This part of a spec comes straight from a run's settings under `env`."""

    image_size: Annotated[int, Meta(ge=16, le=512)] = 96
    proprioception: bool = False
    """The policy also takes the tool's pose. Such a policy runs in simulation only."""
    previous_action: PreviousAction = "commanded"
    """The policy is told of the motion that the arm made, as at a robot, or of its own command."""
    action_repeat: Annotated[int, Meta(ge=1, le=100)] = 1
    """A game takes this many steps for each of the policy's."""
    steps_after_success: Count | None = None
    """Cut training episodes and demos short, this long after success."""
    plain: Fraction = 0.0
    """This fraction of the training episodes is played in the plain scene instead."""
    timeout: Annotated[float, Meta(gt=0, le=10**5)] = 120.0
    """An RLBench simulator that is silent for this many seconds is restarted."""


@dataclass(frozen=True, kw_only=True)
class EnvSpec(EnvSettings):
    task: str = "pick_cup"
    simulator: str = "mujoco"
    max_steps: int | None = None
    """Without this, an episode has the task's own limit."""
    action: ActionSpec | None = None
    """These bounds replace the task's own. RLBench's tasks have none of their own."""
    randomisation: Randomisation | None = None
    """Each episode's scene is drawn from this. Without it, the scene is the plain one."""
    views: ViewLevel = "medium"
    cameras: tuple[str, ...] = (RANDOM, RANDOM)
    control_views: int = 1
    """The policy sees the first this many of the cameras."""
    key_poses: Literal["labels", "actions"] | None = None
    """The expert gives its next key pose. Demos go there in steps, or the actions are key poses."""
    demo_noise: DemoNoise | None = None
    stills: bool = False
    """Every step has new cameras and looks, and a few of its images are blind."""
    blind: Blinding | None = None
    """Each episode is cut short at random, and the first camera is blind for its last steps."""

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        """Describe the environment that an exported policy is tested in."""
        manifest = bundle.manifest
        spec = cls(image_size=manifest.image_size, task=manifest.task, simulator=manifest.simulator)
        if isinstance(manifest, GameManifest):
            return replace(spec, action_repeat=manifest.action_repeat)
        return replace(
            spec,
            action=manifest.action,
            cameras=cameras_of(manifest),
            control_views=len(manifest.cameras),
            previous_action=trained_previous_action(bundle),
            proprioception=manifest.proprioception,
            key_poses="actions" if manifest.action_kind == "key_pose" else None,
        ).for_evaluation()

    @property
    def metric(self) -> Metric:
        return "mean_return" if self.simulator in SUITES else "success_rate"

    def for_evaluation(self) -> Self:
        """Render only the policy's cameras, and play until success or the task's own limit."""
        cameras = self.cameras[: self.control_views]
        return replace(self, cameras=cameras, max_steps=None, steps_after_success=0)
