"""The settings of a training run. The defaults are the paper's viewpoint-robust set-up."""

from dataclasses import asdict, dataclass, make_dataclass
from functools import cache
from typing import Annotated, Literal

import tyro
from msgspec import Meta

from mvmwm_core.config import AgentConfig, Count, Fraction, Size, Weight
from mvmwm_core.methods import method_class
from mvmwm_core.policy.action import ActionSpec
from sim_training.envs.games import SUITES, Suite
from sim_training.envs.randomisation import Randomisation
from sim_training.envs.seeds import Seed
from sim_training.envs.setups import USUAL_CAMERAS, CameraName, Setup
from sim_training.envs.spec import EnvSettings, EnvSpec
from sim_training.envs.views import ViewLevel

Preset = Literal["debug", "cpu", "compare", "keypoint", "robust", "adapt", "gpu", "paper"]
Simulator = Literal["mujoco", "rlbench", Suite]
Interval = Annotated[int, Meta(ge=1, le=10**9)]


@dataclass(frozen=True)
class EnvConfig(EnvSettings):
    """The policy learns in these simulators."""

    count: Annotated[int, Meta(ge=1, le=256)] = 8
    """This many simulators run, each in its own process. Ranks share them out."""
    max_steps: Interval = 150
    """A training episode has at most this many steps. Evaluation has the task's own limit."""


@dataclass(frozen=True)
class DemoConfig:
    """An expert shows how the task is done."""

    episodes: Count = 100
    folder: Annotated[str, tyro.conf.arg(aliases=["--demos"])] = ""
    """Use the first `episodes` of RLBench's stored demos in this folder, instead of live ones."""
    stills: Count = 0
    """This many more demos have new cameras and looks at every step. The encoder learns from these
    alone, and control never does."""
    max_steps: Size = 49
    """The paper's demos fill sequences of 50 rows."""
    noise: Weight = 0.0
    """A demo's motion has noise of up to this deviation. The clean action is what is cloned."""
    gripper_noise: Fraction = 0.0
    """A demo's step does the opposite with the gripper by this chance."""
    aim_noise: Annotated[float, Meta(ge=0, le=0.3)] = 0.0
    """A demo mistakes the object's place, with a deviation of up to this many metres."""
    relabel: bool = False
    """Also clone what the expert would have done in the policy's own episodes."""
    clone: bool = True
    """Without this nothing is cloned, and the demos are episodes like any other."""


@dataclass(frozen=True)
class BatchConfig:
    """The world model learns from batches of sequences."""

    sequences: Size = 36
    """This many are drawn from all episodes."""
    expert_sequences: Count = 12
    """This many more are drawn from the demos alone."""
    length: Size = 50
    reuse: Size = 1
    """Encode a new batch's frozen features only every this many updates."""
    cached: Size = 1
    """Draw each sequence from any of this many newest encoded batches."""
    any_camera: bool = False
    """Learn control through any of the random cameras, not only the first."""


@dataclass(frozen=True)
class ScheduleConfig:
    """A run does this much of each kind of work, in this order."""

    random_episodes: Count = 0
    """This many episodes of random actions are collected after the demos."""
    autoencoder_updates: Count = 10_000
    """The encoder has this many updates before anything else learns."""
    control_updates: Count = 1000
    """The world model, actor and critic have this many updates before the policy first acts."""
    steps: Count = 502_000
    """The policy then takes this many steps, summed over the simulators."""
    steps_per_update: Interval = 16
    freeze_autoencoder: bool = False
    """Stop training the encoder after its first updates."""


@dataclass(frozen=True)
class EvaluationConfig:
    every: Interval = 10_000
    """The policy is evaluated every this many steps."""
    episodes: Size = 24
    final_episodes: Size = 200
    """The exported policy plays this many episodes, and the result goes into its bundle."""


@dataclass(frozen=True)
class TrainConfig(AgentConfig):
    task: str = "pick_cup"
    """Choose pick_cup, phone_on_base, put_rubbish_in_bin, take_umbrella_out, stack_wine, your own
    as my_package:MyTask, or a game such as dmc/cartpole-balance or atari/pong."""
    sim: Simulator = "mujoco"
    """RLBench is the default with --preset paper and with --demos. A game names its own."""
    setup: Setup = "viewpoint_robust"
    """The encoder learns from all cameras. In multi_view the policy sees them all too, and
    otherwise the first."""
    cameras: Annotated[tuple[CameraName, ...], Meta(max_length=8)] = ()
    """These replace the set-up's own cameras, which are two random ones, or front and wrist."""
    preset: Preset = "paper"
    views: ViewLevel = "medium"
    """This says how far the cameras stray from the front view."""
    scene: str = "plain"
    """plain is the paper's one look. random, held_out or a scene file draw one for each episode."""
    init_from: str = ""
    """Start from the networks and weights of a shipped policy, a bundle or a run."""
    seed: Seed = 0
    env: EnvConfig = EnvConfig()
    demos: DemoConfig = DemoConfig()
    batch: BatchConfig = BatchConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    evaluation: EvaluationConfig = EvaluationConfig()

    @property
    def all_cameras(self) -> tuple[CameraName, ...]:
        return self.cameras or USUAL_CAMERAS[self.setup]

    @property
    def control_cameras(self) -> tuple[CameraName, ...]:
        return self.all_cameras if self.setup == "multi_view" else self.all_cameras[:1]

    @property
    def is_game(self) -> bool:
        return self.sim in SUITES

    @property
    def offline(self) -> bool:
        """The run learns from stored demos alone, and starts no simulator."""
        return bool(self.demos.folder) and not self.schedule.steps + self.schedule.random_episodes

    def control_updates(self, steps: int) -> int:
        """Count the updates of control that are due once the policy has taken this many steps."""
        return self.schedule.control_updates + steps // self.schedule.steps_per_update

    def encoder_updates(self, steps: int) -> int:
        """Count those of the encoder. Each is due half a period before one of control, which keeps
        the learner busy during more of the simulators' steps."""
        schedule, period = self.schedule, self.schedule.steps_per_update
        online = min(steps + period // 2, schedule.steps) // period
        due = schedule.autoencoder_updates + (0 if schedule.freeze_autoencoder else online)
        return due if self.encoder_learns else 0

    def env_spec(
        self, randomisation: Randomisation | None = None, action: ActionSpec | None = None
    ) -> EnvSpec:
        """Describe the environment that the run trains in."""
        return EnvSpec(
            **{name: value for name, value in asdict(self.env).items() if name != "count"},
            task=self.task,
            simulator=self.sim,
            action=action,
            randomisation=randomisation,
            views=self.views,
            cameras=self.all_cameras,
            control_views=len(self.control_cameras),
            key_poses="labels" if self.learner == "bc" else None,
        )


@cache
def config_class(method: str) -> type[TrainConfig]:
    """Join a method's settings and a run's in one class, as flags and files have them."""
    return make_dataclass("Config", [], bases=(method_class(method), TrainConfig), frozen=True)
