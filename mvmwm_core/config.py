"""The method's settings. Every default is the paper's number; what we add defaults to off."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from mvmwm_core.errors import ConfigError

Count = Annotated[int, Meta(ge=0, le=10**9)]
Size = Annotated[int, Meta(ge=1, le=16384)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Part = Annotated[float, Meta(gt=0, le=1)]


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
    depth: Size = 4


@dataclass(frozen=True)
class AutoencoderConfig:
    """The multi-view masked autoencoder."""

    stem: tuple[Size, ...] = (16, 32, 64, 128)
    """Channels of the convolutions; each halves the image, so four give 16-pixel patches."""
    width: Size = 256
    depth: Size = 8
    decoder_width: Size = 256
    decoder_depth: Size = 6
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

    @property
    def patch_size(self) -> int:
        return 1 << len(self.stem)


@dataclass(frozen=True)
class WorldModelConfig:
    """The latent dynamics on the autoencoder's frozen features."""

    width: Size = 128
    """Of the token encoder and decoder."""
    depth: Size = 2
    heads: Size = 4
    deter: Size = 1024
    hidden: Size = 1024
    variables: Size = 32
    classes: Size = 32
    action_padding: Count = 50
    """Actions are padded with zeros to this length."""
    mlp: MlpConfig = MlpConfig()
    discount: Fraction = 0.99
    kl_weight: Weight = 1.0
    kl_balance: Fraction = 0.8
    kl_min: Weight = 0.1
    kl_max: Weight = 100.0
    feature_weight: Weight = 1.0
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
    def feature_size(self) -> int:
        return self.variables * self.classes + self.deter


@dataclass(frozen=True)
class BehaviourConfig:
    """The actor and the critic, trained in imagination."""

    mlp: MlpConfig = MlpConfig()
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


@dataclass(frozen=True)
class AgentConfig:
    autoencoder: AutoencoderConfig = AutoencoderConfig()
    world_model: WorldModelConfig = WorldModelConfig()
    behaviour: BehaviourConfig = BehaviourConfig()
    augment: AugmentConfig = AugmentConfig()
