"""The method's settings. Every default is the paper's number; what we add defaults to off."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from mvmwm_core.errors import ConfigError

Count = Annotated[int, Meta(ge=0, le=10**9)]
Size = Annotated[int, Meta(ge=1, le=16384)]
Depth = Annotated[int, Meta(ge=1, le=64)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Part = Annotated[float, Meta(gt=0, le=1)]

Masked = Literal["mvmwm", "mwm"]
Frozen = Literal["mae", "clip"]
EndToEnd = Literal["dreamer", "vcd", "vcd_triplet", "reward_only"]
Method = Literal[Masked, "tcn", Frozen, EndToEnd]
LearnerName = Literal["rl", "bc"]
Precision = Literal["auto", "bfloat16", "float32"]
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
    """The policy sees the first of the views, this many."""
    action_size: int
    state_size: int = 0
    discrete: bool = False
    """An action is one-hot."""
    proprioception_size: int = 0


@dataclass(frozen=True)
class OptimiserConfig:
    """Adam."""

    lr: Positive = 3e-4
    warmup: Count = 0
    """Updates over which the learning rate rises from 0."""
    anneal: Fraction = 0.0
    """The last part of all updates, over which the learning rate falls to 0."""
    eps: Positive = 1e-5
    clip: Positive = 100.0
    """Largest global gradient norm."""
    decay: Fraction = 1e-6
    """Weights shrink by this part at each update, whatever the learning rate; it anneals too."""
    muon: bool = False
    """Update the weight matrices by Muon (orthogonalised momentum) instead."""


@dataclass(frozen=True)
class MlpConfig:
    """Hidden layers of each head."""

    width: Size = 512
    depth: Depth = 4


@dataclass(frozen=True)
class AutoencoderConfig:
    """The multi-view masked autoencoder. TCN has its encoder alone."""

    stem: tuple[Size, ...] = (16, 32, 64, 128)
    """Channels of the convolutions; each halves the image, so four give 16-pixel patches."""
    patch_size: Literal[2, 4, 8, 16, 32] | None = None
    """Smaller patches than the stem's, by leaving out its first convolutions."""
    width: Size = 256
    depth: Depth = 8
    decoder_width: Size = 256
    decoder_depth: Depth = 6
    heads: Size = 4
    clip_length: Size = 4
    """Consecutive frames in a clip."""
    batch: Size = 256
    """Clips in a batch."""
    mask_ratio: Annotated[float, Meta(ge=0, lt=1)] = 0.9
    """The masked part of the tokens that view masking leaves visible."""
    decoded: Part = 1.0
    """The random part of the masked tokens that is decoded, and stands for them all."""
    view_masking: bool = True
    """Hide one view of every frame."""
    shared_views: bool = True
    """One learned vector for all views, as random cameras have no identity."""
    separate_views: bool = False
    """Each camera's clip is a sample of its own, and control encodes each view alone."""
    fine_tune: Count = 0
    """The world model's loss also trains this many of the encoder's last blocks."""
    state_weight: Weight = 0.0
    """Also predict the simulator's state from each unmasked picture."""
    keypoint_weight: Weight = 0.0
    """Also have each token predict where the task's keypoints are in the picture."""
    keypoints: Size = 2
    """How many of them; the tool and the object come first."""
    summary: bool = False
    """Control sees one token for each view, made from its keypoints and its class token."""
    optimiser: OptimiserConfig = OptimiserConfig(warmup=2500)

    def __post_init__(self) -> None:
        _check_width("autoencoder.width", self.width, self.heads)
        _check_width("autoencoder.decoder_width", self.decoder_width, self.heads)
        if self.summary and not (self.state_weight and self.keypoint_weight):
            raise ConfigError("autoencoder.summary needs a state_weight and a keypoint_weight")
        if self.patch > 1 << len(self.stem):
            raise ConfigError(f"autoencoder.patch_size {self.patch} needs a longer stem")
        if self.fine_tune > self.depth:
            raise ConfigError(f"autoencoder.fine_tune can be at most its depth, {self.depth}")
        if self.fine_tune and (self.summary or self.separate_views):
            raise ConfigError("autoencoder.fine_tune goes with neither summary nor separate_views")

    @property
    def patch(self) -> int:
        """Pixels along a patch's side."""
        return self.patch_size or 1 << len(self.stem)

    @property
    def convolutions(self) -> tuple[int, ...]:
        return self.stem[1 - self.patch.bit_length() :]


@dataclass(frozen=True)
class TcnConfig:
    """The time-contrastive network's triplets."""

    gap: Size = 30
    """A negative is at least this many steps from its anchor."""
    margin: Positive = 0.2
    """On squared distances between embeddings of unit length."""


@dataclass(frozen=True)
class FrozenConfig:
    """The pretrained encoder of the methods mae and clip."""

    name: str = ""
    """A model's name on the Hugging Face hub, or a folder that transformers saved."""
    image_size: Annotated[int, Meta(ge=16, le=1024)] = 224
    """Pictures are enlarged to this."""
    grid: Size = 7
    """Its tokens are averaged down to this many along each side."""


@dataclass(frozen=True)
class WorldModelConfig:
    """The latent dynamics, on the autoencoder's frozen features or on pixels."""

    width: Size = 128
    """Of the token encoder and decoder."""
    depth: Depth = 2
    heads: Size = 4
    channels: Size = 32
    """On pixels, those of the first of four convolutions; each doubles them."""
    deter: Size = 1024
    hidden: Size = 1024
    latent: Literal["categorical", "gaussian"] = "categorical"
    variables: Size = 32
    classes: Size = 32
    """Of each categorical variable."""
    action_padding: Count = 50
    """Actions are padded with zeros to this length."""
    mlp: MlpConfig = MlpConfig()
    discount: Fraction = 0.99
    kl_weight: Weight = 1.0
    kl_balance: Fraction | None = 0.8
    """The prior's part of the KL's gradient. With None, each side has all of it."""
    kl_min: Weight = 0.1
    kl_max: Weight = 100.0
    objective: Literal["reconstruction", "infonce", "triplet", "none"] = "reconstruction"
    """How the state is tied to what it saw."""
    feature_weight: Weight = 1.0
    """Of that objective."""
    margin: Positive = 1.0
    """Of the triplet loss."""
    decoded: Part = 1.0
    """The random part of each step's tokens that is decoded, and stands for them all."""
    reward_weight: Weight = 1.0
    bc_weight: Weight = 1.0
    """Of the cloning head that shapes the state; it never acts."""
    bc_logit_weight: Weight = 0.0
    """Within that loss, of a cross-entropy that keeps rare commands learnable."""
    state_weight: Weight = 0.0
    """Also predict the simulator's state from the model's."""
    optimiser: OptimiserConfig = OptimiserConfig()

    def __post_init__(self) -> None:
        _check_width("world_model.width", self.width, self.heads)
        if self.kl_min >= self.kl_max:
            raise ConfigError(f"world_model.kl_min {self.kl_min} is not below kl_max {self.kl_max}")

    @property
    def stoch_size(self) -> int:
        return self.variables * (self.classes if self.latent == "categorical" else 1)

    @property
    def feature_size(self) -> int:
        return self.stoch_size + self.deter


@dataclass(frozen=True)
class BehaviourConfig:
    """The actor and the critic, trained in imagination."""

    mlp: MlpConfig = MlpConfig()
    distribution: Literal["truncated_normal", "tanh_normal"] = "truncated_normal"
    """Of continuous actions. Discrete ones have a categorical."""
    action_noise: Fraction = 0.0
    """While exploring: the deviation of added noise, or the chance of a random discrete action."""
    horizon: Annotated[int, Meta(ge=2, le=1000)] = 15
    starts: Part = 1.0
    """The part of a batch's states that imagination starts from."""
    return_lambda: Fraction = 0.95
    entropy_weight: Weight = 1e-4
    bc_weight: Weight = 1.0
    """Of cloning the expert's actions."""
    bc_logit_weight: Weight = 0.0
    """Within that loss, of a cross-entropy that keeps rare commands learnable."""
    target_every: Size = 100
    """Updates between copies of the critic into its target."""
    actor_optimiser: OptimiserConfig = OptimiserConfig(lr=1e-4)
    critic_optimiser: OptimiserConfig = OptimiserConfig(lr=1e-4)


@dataclass(frozen=True)
class AugmentConfig:
    """x <- clip(alpha x + 255 b), drawn once for each sequence and camera."""

    contrast: Weight = 0.5
    """alpha is uniform from 1 to 1 plus this."""
    brightness: Fraction = 0.3
    """b is uniform within plus and minus this."""
    copies: bool = False
    """The autoencoder's other views are shifted and turned copies of the first camera's."""


@dataclass(frozen=True)
class AgentConfig:
    method: Method = "mvmwm"
    """A recipe of encoder, latent and losses."""
    learner: LearnerName = "rl"
    """bc only clones the expert's next key pose, from a single frame."""
    autoencoder: AutoencoderConfig = AutoencoderConfig()
    tcn: TcnConfig = TcnConfig()
    frozen: FrozenConfig = FrozenConfig()
    world_model: WorldModelConfig = WorldModelConfig()
    behaviour: BehaviourConfig = BehaviourConfig()
    augment: AugmentConfig = AugmentConfig()
