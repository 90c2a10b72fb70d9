"""What a training run is. Defaults are the paper's viewpoint-robust set-up; presets change them."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

import tyro
from msgspec import Meta

from mvmwm_core.config import AgentConfig, Count, EndToEnd, Fraction, Size, Weight
from mvmwm_core.errors import ConfigError
from sim_training.envs.games import SUITES, Suite
from sim_training.envs.rlbench import TIMEOUT
from sim_training.envs.seeds import Seed
from sim_training.envs.setups import RANDOM, USUAL_CAMERAS, CameraName, Setup
from sim_training.envs.views import ViewLevel

Preset = Literal["debug", "cpu", "compare", "keypoint", "robust", "adapt", "gpu", "paper"]
Simulator = Literal["mujoco", "rlbench", Suite]
Interval = Annotated[int, Meta(ge=1, le=10**9)]

_MUJOCO_DEMOS = ("stills", "noise", "gripper_noise", "aim_noise", "relabel")


@dataclass(frozen=True)
class EnvConfig:
    """The simulators that the policy learns in."""

    count: Annotated[int, Meta(ge=1, le=256)] = 8
    """Simulators, each in its own process. Ranks share them out, as they do each batch."""
    image_size: Annotated[int, Meta(ge=16, le=512)] = 96
    proprioception: bool = False
    """The policy also takes the tool's pose. Such a policy runs in simulation only."""
    action_repeat: Annotated[int, Meta(ge=1, le=100)] = 1
    """Steps of a game for each of the policy's."""
    max_steps: Interval = 150
    """Of a training episode. Evaluation always has the task's own limit."""
    steps_after_success: Count | None = None
    """Cut training episodes and demos short, this long after success."""
    plain: Fraction = 0.0
    """The part of the training episodes that are played in the plain scene instead."""
    timeout: Annotated[float, Meta(gt=0, le=10**5)] = TIMEOUT
    """Seconds after which a silent RLBench simulator is restarted."""


@dataclass(frozen=True)
class DemoConfig:
    """The scripted expert's part in training."""

    episodes: Count = 100
    folder: Annotated[str, tyro.conf.arg(aliases=["--demos"])] = ""
    """RLBench's stored demos, of which the first `episodes` are used, instead of live ones."""
    stills: Count = 0
    """More demos, with new cameras and looks at every step. The autoencoder learns from these
    alone, and control never does."""
    max_steps: Size = 49
    """The paper's demos fill sequences of 50 rows."""
    noise: Weight = 0.0
    """Largest deviation of the noise on a demo's motion; the clean action is what is cloned."""
    gripper_noise: Fraction = 0.0
    """Chance that a demo's step does the opposite with the gripper."""
    aim_noise: Annotated[float, Meta(ge=0, le=0.3)] = 0.0
    """Largest deviation, in metres, of where a demo takes the object to be."""
    relabel: bool = False
    """Also clone what the expert would have done in the policy's own episodes."""
    clone: bool = True
    """Without this nothing is cloned, and the demos are episodes like any other."""


@dataclass(frozen=True)
class BatchConfig:
    """The world model's batch."""

    sequences: Size = 36
    """From all episodes."""
    expert_sequences: Count = 12
    """From the demos alone."""
    length: Size = 50
    reuse: Size = 1
    """Encode a new batch's frozen features only every so many updates."""
    cached: Size = 1
    """Draw each sequence from any of this many newest encoded batches."""
    any_camera: bool = False
    """Learn control through any of the random cameras, not only the first."""


@dataclass(frozen=True)
class ScheduleConfig:
    """How much of each kind of work a run does, in this order."""

    random_episodes: Count = 0
    """Episodes of random actions, collected after the demos."""
    autoencoder_updates: Count = 10_000
    """Before anything else learns."""
    control_updates: Count = 1000
    """Of the world model, actor and critic, before the policy first acts."""
    steps: Count = 502_000
    """Of the policy, summed over the simulators."""
    steps_per_update: Interval = 16
    freeze_autoencoder: bool = False
    """Stop training the autoencoder after its first updates."""

    @property
    def online_updates(self) -> int:
        return self.steps // self.steps_per_update

    @property
    def all_autoencoder_updates(self) -> int:
        return self.autoencoder_updates + (0 if self.freeze_autoencoder else self.online_updates)

    @property
    def all_control_updates(self) -> int:
        return self.control_updates + self.online_updates


@dataclass(frozen=True)
class EvaluationConfig:
    every: Interval = 10_000
    """Steps of the policy between evaluations."""
    episodes: Size = 24
    final_episodes: Size = 200
    """Of the exported policy; the result goes into its bundle."""


@dataclass(frozen=True)
class TrainConfig(AgentConfig):
    task: str = "pick_cup"
    """pick_cup, phone_on_base, put_rubbish_in_bin, take_umbrella_out, stack_wine, your own as
    my_package:MyTask, or a game such as dmc/cartpole-balance or atari/pong."""
    sim: Simulator = "mujoco"
    """RLBench is the default with --preset paper and with --demos. A game names its own."""
    setup: Setup = "viewpoint_robust"
    """The autoencoder learns from all cameras. In multi_view the policy sees them all too, and
    otherwise the first."""
    cameras: Annotated[tuple[CameraName, ...], Meta(max_length=8)] = ()
    """Instead of the set-up's own: two random ones, or front and wrist."""
    preset: Preset = "paper"
    views: ViewLevel = "medium"
    """How far the cameras stray from the front view."""
    scene: str = "plain"
    """plain is the paper's one look; random, held_out or a scene file draw one an episode."""
    init_from: str = ""
    """A shipped policy, a bundle or a run, whose networks and weights this run starts from."""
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
        """It learns from stored demos alone, and starts no simulator."""
        return bool(self.demos.folder) and not self.schedule.steps + self.schedule.random_episodes

    def __post_init__(self) -> None:
        self._check_cameras()
        self._check_simulator()
        size, patch = self.env.image_size, self.autoencoder.patch
        if self.method in get_args(EndToEnd):
            if size % 8 or size < 48:
                raise ConfigError(
                    f"env.image_size is 48, 56, 64 and so on for {self.method}, not {size}"
                )
        elif not self.autoencoder.stem or size % patch:
            raise ConfigError(
                f"autoencoder.stem needs a convolution or more, and its patches ({patch} pixels) "
                f"must divide env.image_size ({size})"
            )
        if not self.demos.episodes and not self.schedule.random_episodes:
            raise ConfigError(
                "there is nothing to learn from: set demos.episodes or schedule.random_episodes"
            )
        if not self.demos.episodes and self.batch.expert_sequences:
            raise ConfigError("batch.expert_sequences must be 0 when demos.episodes is 0")
        if self.demos.stills and self.autoencoder.clip_length > 1:
            raise ConfigError("demos.stills make no video, so autoencoder.clip_length must be 1")
        if self.autoencoder.clip_length > 1 + min(self.env.max_steps, self.demos.max_steps):
            raise ConfigError(
                "autoencoder.clip_length is longer than env.max_steps or demos.max_steps allow"
            )

    def _check_cameras(self) -> None:
        named = [camera for camera in self.all_cameras if camera != RANDOM]
        if len(set(named)) < len(named):
            raise ConfigError(f"cameras: only {RANDOM} can be there twice, not one of {named}")
        if named and self.setup == "viewpoint_robust":
            raise ConfigError(
                f"the viewpoint_robust set-up has {RANDOM} cameras only, not {named[0]}; "
                "choose --setup single_view or multi_view"
            )

    def _check_simulator(self) -> None:
        demos, autoencoder = self.demos, self.autoencoder
        if self.sim == "mujoco":
            if demos.folder:
                raise ConfigError("--demos reads RLBench's demos, so it needs --sim rlbench")
            return
        only_mujoco = {
            "scene": self.scene != "plain",
            "env.plain": self.env.plain,
            **{f"demos.{key}": getattr(demos, key) for key in _MUJOCO_DEMOS},
            "autoencoder.state_weight": autoencoder.state_weight,
            "autoencoder.keypoint_weight": autoencoder.keypoint_weight,
            "world_model.state_weight": self.world_model.state_weight,
        }
        if wanted := [key for key, value in only_mujoco.items() if value]:
            raise ConfigError(f"{', '.join(wanted)}: only --sim mujoco can do that")
        if self.is_game:
            return
        if not demos.episodes:
            raise ConfigError(
                "RLBench's action bounds come from demos, so demos.episodes can't be 0"
            )
        if demos.folder and (RANDOM in self.all_cameras or self.views != "fixed"):
            raise ConfigError(
                "stored demos were seen by RLBench's fixed cameras, so --demos needs --setup "
                "single_view or multi_view, and --views fixed"
            )
