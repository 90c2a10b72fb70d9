"""The settings of the networks and their losses. `mvmwm_core.methods` says which a method has.

Every default is the paper's number, and what we add defaults to off. A stored run that predates a
setting gets its default too, so a new setting's default must be what happened before it existed.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

from msgspec import Meta

from mvmwm_core.errors import ConfigError

Count = Annotated[int, Meta(ge=0, le=10**9)]
Size = Annotated[int, Meta(ge=1, le=16384)]
Depth = Annotated[int, Meta(ge=1, le=64)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Part = Annotated[float, Meta(gt=0, le=1)]

LearnerName = Literal["rl", "bc"]
Precision = Literal["auto", "bfloat16", "float32"]
Compile = Literal["auto", "on", "off"]
DeviceName = Literal["auto", "cpu", "cuda"]


def _check_width(name: str, width: int, heads: int) -> None:
    if width % 4 or width % heads:
        raise ConfigError(f"{name} {width} must be a multiple of 4 and of its {heads} heads")


@dataclass(frozen=True)
class Spaces:
    """The shapes that an environment gives the models."""

    image_size: int
    views: int
    control_views: int
    """The policy sees the first this many of the views."""
    action_size: int
    state_size: int = 0
    discrete: bool = False
    """An action is one-hot."""
    proprioception_size: int = 0
    keypoints: int = 0


@dataclass(frozen=True)
class OptimiserConfig:
    """The optimiser is Adam."""

    lr: Positive = 3e-4
    warmup: Count = 0
    """The learning rate rises from 0 over this many updates."""
    anneal: Fraction = 0.0
    """The learning rate falls to 0 over this last fraction of all updates."""
    eps: Positive = 1e-5
    clip: Positive = 100.0
    """The global norm of the gradient is clipped to this."""
    decay: Fraction = 1e-6
    """Weights shrink by this fraction at each update, whatever the learning rate. It anneals."""
    muon: bool = False
    """Update the weight matrices by Muon (orthogonalised momentum) instead."""


@dataclass(frozen=True)
class MlpConfig:
    """Each head has these hidden layers."""

    width: Size = 512
    depth: Depth = 4


@dataclass(frozen=True)
class EncoderConfig:
    """These say how the encoder learns, and which heads its backbone has."""

    batch: Size = 256
    """A batch has this many clips."""
    state_weight: Weight = 0.0
    """Also predict the simulator's state from each unmasked image."""
    keypoint_weight: Weight = 0.0
    """Also have each token predict where the task's keypoints are in the image."""
    keypoints: Size = 2
    """This many keypoints are predicted. The tool and the object come first."""
    summary: bool = False
    """Control sees one token for each view, made from its keypoints and its class token."""
    optimiser: OptimiserConfig = OptimiserConfig(warmup=2500)

    def __post_init__(self) -> None:
        if self.summary and not (self.state_weight and self.keypoint_weight):
            raise ConfigError("autoencoder.summary needs a state_weight and a keypoint_weight")

    @property
    def has_heads(self) -> bool:
        return bool(self.state_weight or self.keypoint_weight)


@dataclass(frozen=True)
class VitConfig(EncoderConfig):
    """The encoder is a vision transformer with a convolutional stem."""

    stem: Annotated[tuple[Size, ...], Meta(min_length=1)] = (16, 32, 64, 128)
    """These are the convolutions' channels. Each halves the image: four give 16-pixel patches."""
    patch_size: Literal[2, 4, 8, 16, 32] | None = None
    """Make smaller patches than the stem's, by leaving out its first convolutions."""
    width: Size = 256
    depth: Depth = 8
    heads: Size = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_width("autoencoder.width", self.width, self.heads)
        if self.patch > 1 << len(self.stem):
            raise ConfigError(f"autoencoder.patch_size {self.patch} needs a longer stem")

    @property
    def patch(self) -> int:
        """A patch has this many pixels along its side."""
        return self.patch_size or 1 << len(self.stem)

    @property
    def convolutions(self) -> tuple[int, ...]:
        return self.stem[1 - self.patch.bit_length() :]


@dataclass(frozen=True)
class AutoencoderConfig(VitConfig):
    """The encoder is part of a multi-view masked autoencoder."""

    decoder_width: Size = 256
    decoder_depth: Depth = 6
    clip_length: Size = 4
    """A clip has this many consecutive frames."""
    mask_ratio: Annotated[float, Meta(ge=0, lt=1)] = 0.9
    """This fraction is masked of the tokens that view masking leaves visible."""
    decoded: Part = 1.0
    """This random fraction of the masked tokens is decoded, and stands for them all."""
    view_masking: bool = True
    """Hide one view of every frame."""
    shared_views: bool = True
    """Learn one vector for all views, as random cameras have no identity."""
    separate_views: bool = False
    """Each camera's clip is a sample of its own, and control encodes each view alone."""
    fine_tune: Count = 0
    """The world model's loss also trains this many of the encoder's last blocks."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_width("autoencoder.decoder_width", self.decoder_width, self.heads)
        if self.fine_tune > self.depth:
            raise ConfigError(f"autoencoder.fine_tune can be at most its depth, {self.depth}")
        if self.fine_tune and (self.summary or self.separate_views):
            raise ConfigError("autoencoder.fine_tune goes with neither summary nor separate_views")


@dataclass(frozen=True)
class TcnConfig:
    """The time-contrastive network learns from triplets."""

    gap: Size = 30
    """A negative is at least this many steps from its anchor."""
    margin: Positive = 0.2
    """The margin is on squared distances between embeddings of unit length."""


@dataclass(frozen=True)
class FrozenConfig:
    """The backbone is pretrained, and stays as it is."""

    name: str = ""
    """This is a model's name on the Hugging Face hub, or a folder that transformers saved."""
    image_size: Annotated[int, Meta(ge=16, le=1024)] = 224
    """Images are enlarged to this size."""
    grid: Size = 7
    """The model's tokens are averaged down to this many along each side."""


@dataclass(frozen=True)
class WorldModelConfig:
    """The world model learns the latent dynamics."""

    deter: Size = 1024
    hidden: Size = 1024
    latent: Literal["categorical", "gaussian"] = "categorical"
    variables: Size = 32
    classes: Size = 32
    """Each categorical variable has this many classes."""
    action_padding: Count = 50
    """Actions are padded with zeros to this length."""
    mlp: MlpConfig = MlpConfig()
    discount: Fraction = 0.99
    kl_weight: Weight = 1.0
    kl_balance: Fraction | None = 0.8
    """The prior gets this fraction of the KL's gradient. With None, each side gets all of it."""
    kl_min: Weight = 0.1
    kl_max: Weight = 100.0
    objective: Literal["reconstruction", "infonce", "triplet", "none"] = "reconstruction"
    """This loss ties the state to what it saw."""
    feature_weight: Weight = 1.0
    """This is the weight of that objective."""
    margin: Positive = 1.0
    """This is the margin of the triplet objective."""
    decoded: Part = 1.0
    """This random fraction of each step's tokens is decoded, and stands for them all."""
    reward_weight: Weight = 1.0
    bc_weight: Weight = 1.0
    """This is the weight of a cloning head, which shapes the state but never acts."""
    bc_logit_weight: Weight = 0.0
    """Within that loss, a cross-entropy with this weight keeps rare commands learnable."""
    state_weight: Weight = 0.0
    """Also predict the simulator's state from the model's."""
    optimiser: OptimiserConfig = OptimiserConfig()

    def __post_init__(self) -> None:
        if self.kl_min >= self.kl_max:
            raise ConfigError(f"world_model.kl_min {self.kl_min} is not below kl_max {self.kl_max}")

    @property
    def stoch_size(self) -> int:
        return self.variables * (self.classes if self.latent == "categorical" else 1)

    @property
    def feature_size(self) -> int:
        return self.stoch_size + self.deter


@dataclass(frozen=True)
class TokenModelConfig(WorldModelConfig):
    """The world model reads and predicts the encoder's tokens, through transformers this size."""

    width: Size = 128
    depth: Depth = 2
    heads: Size = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_width("world_model.width", self.width, self.heads)


@dataclass(frozen=True)
class PixelModelConfig(WorldModelConfig):
    """The world model reads pixels, through convolutions that learn with it."""

    latent: Literal["categorical", "gaussian"] = "gaussian"
    channels: Size = 32
    """The first of four convolutions has this many channels, and each doubles them."""


@dataclass(frozen=True)
class BehaviourConfig:
    """The actor and the critic learn in imagination."""

    mlp: MlpConfig = MlpConfig()
    distribution: Literal["truncated_normal", "tanh_normal"] = "truncated_normal"
    """Continuous actions have this distribution. Discrete ones have a categorical."""
    action_noise: Fraction = 0.0
    """Exploring adds noise of this deviation, or takes a random discrete action by this chance."""
    horizon: Annotated[int, Meta(ge=2, le=1000)] = 15
    starts: Part = 1.0
    """Imagination starts from this fraction of a batch's states."""
    return_lambda: Fraction = 0.95
    entropy_weight: Weight = 1e-4
    bc_weight: Weight = 1.0
    """This is the weight of cloning the expert's actions."""
    bc_logit_weight: Weight = 0.0
    """Within that loss, a cross-entropy with this weight keeps rare commands learnable."""
    target_every: Size = 100
    """The critic is copied into its target every this many updates."""
    actor_optimiser: OptimiserConfig = OptimiserConfig(lr=1e-4)
    critic_optimiser: OptimiserConfig = OptimiserConfig(lr=1e-4)


@dataclass(frozen=True)
class AugmentConfig:
    """Each pixel x becomes clip(alpha x + 255 b), with one draw for each sequence and camera."""

    contrast: Weight = 0.5
    """alpha is uniform from 1 to 1 plus this."""
    brightness: Fraction = 0.3
    """b is uniform within plus and minus this."""
    copies: bool = False
    """The encoder's other views are shifted and rotated copies of the first camera's."""


class Clip(NamedTuple):
    """The frames of one episode that make one sample for the encoder."""

    length: int = 1
    gap: int = 0
    """With a gap, they are two frames at least this many steps apart. Otherwise they adjoin."""


@dataclass(frozen=True)
class AgentConfig:
    """All methods have these settings. Each method is a subclass, which adds its own."""

    backbone: ClassVar[str]
    """This names its `Backbone` as `module:Class`, so that `--help` need not wait for PyTorch."""
    traits: ClassVar[str] = ""
    """The sections of a preset that are named by these words apply to the method."""

    method: str = "mvmwm"
    """Each method has settings of its own, which `--method NAME --help` shows."""
    learner: LearnerName = "rl"
    """bc only clones the expert's next key pose, from a single frame."""
    world_model: WorldModelConfig = WorldModelConfig()
    behaviour: BehaviourConfig = BehaviourConfig()
    augment: AugmentConfig = AugmentConfig()

    @property
    def encoder(self) -> EncoderConfig:
        """These are the settings under `autoencoder`. A method without them has no heads."""
        return getattr(self, "autoencoder", EncoderConfig())

    @property
    def encoder_learns(self) -> bool:
        """The encoder has updates of its own, apart from the world model's."""
        return False

    @property
    def clip(self) -> Clip:
        return Clip()

    def problem_with_images(self, size: int, views: int) -> str | None:
        """Say why the method can't learn from such images, if it can't."""
        return None
