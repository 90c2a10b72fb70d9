"""The methods by name. Each is a config class, with only the settings that the method uses."""

from dataclasses import dataclass
from pkgutil import resolve_name

from mvmwm_core.config import (
    AgentConfig,
    AutoencoderConfig,
    Clip,
    EncoderConfig,
    FrozenConfig,
    PixelModelConfig,
    TcnConfig,
    TokenModelConfig,
    VitConfig,
)
from mvmwm_core.errors import ConfigError

METHODS = {
    "mvmwm": "mvmwm_core.methods:Mvmwm",
    "mwm": "mvmwm_core.methods:Mwm",
    "tcn": "mvmwm_core.methods:Tcn",
    "mae": "mvmwm_core.methods:Mae",
    "clip": "mvmwm_core.methods:OpenAiClip",
    "dreamer": "mvmwm_core.methods:Dreamer",
    "vcd": "mvmwm_core.methods:Vcd",
    "vcd_triplet": "mvmwm_core.methods:VcdTriplet",
    "reward_only": "mvmwm_core.methods:RewardOnly",
}


def method_class(name: str) -> type[AgentConfig]:
    if name not in METHODS:
        raise ConfigError(f"there is no method {name!r}; choose from {', '.join(METHODS)}")
    return resolve_name(METHODS[name])


@dataclass(frozen=True)
class EncoderMethod(AgentConfig):
    """The world model learns on the tokens of an encoder, which learns apart from it."""

    traits = "tokens"

    autoencoder: EncoderConfig = EncoderConfig()
    world_model: TokenModelConfig = TokenModelConfig()

    @property
    def encoder_learns(self) -> bool:
        return True


@dataclass(frozen=True)
class VitMethod(EncoderMethod):
    """The backbone is the paper's vision transformer."""

    autoencoder: VitConfig = VitConfig()

    def problem_with_images(self, size: int, views: int) -> str | None:
        if size % (patch := self.autoencoder.patch):
            return f"the patches ({patch} pixels) must divide env.image_size ({size})"
        return None


@dataclass(frozen=True)
class Mvmwm(VitMethod):
    """The encoder learns to fill in masked clips, with one view of each frame hidden."""

    backbone = "mvmwm_core.models.autoencoder:MaskedAutoencoder"
    traits = "tokens masked"

    autoencoder: AutoencoderConfig = AutoencoderConfig()

    @property
    def clip(self) -> Clip:
        return Clip(self.autoencoder.clip_length)


@dataclass(frozen=True)
class Mwm(Mvmwm):
    """The encoder learns to fill in single masked images."""

    traits = "tokens masked single_frames"

    autoencoder: AutoencoderConfig = AutoencoderConfig(view_masking=False, separate_views=True)


@dataclass(frozen=True)
class Tcn(VitMethod):
    """The encoder learns that two views of a moment are more alike than two moments."""

    backbone = "mvmwm_core.models.time_contrastive:TimeContrastive"

    tcn: TcnConfig = TcnConfig()

    @property
    def clip(self) -> Clip:
        return Clip(2, self.tcn.gap)

    def problem_with_images(self, size: int, views: int) -> str | None:
        if views < 2:
            return "tcn's positives are other views, so it needs two cameras or more"
        return super().problem_with_images(size, views)


@dataclass(frozen=True)
class Mae(EncoderMethod):
    """The backbone is pretrained and frozen, so only its heads can learn."""

    backbone = "mvmwm_core.models.pretrained:Pretrained"
    traits = "tokens frozen"

    frozen: FrozenConfig = FrozenConfig("facebook/vit-mae-base")

    @property
    def encoder_learns(self) -> bool:
        return self.autoencoder.has_heads


@dataclass(frozen=True)
class OpenAiClip(Mae):
    frozen: FrozenConfig = FrozenConfig("openai/clip-vit-base-patch32")


@dataclass(frozen=True)
class Dreamer(AgentConfig):
    """The world model learns end to end, by reconstructing the pixels."""

    backbone = "mvmwm_core.models.backbone:RawPixels"
    traits = "pixels"

    # Half the squared error is a unit normal's log-likelihood.
    world_model: PixelModelConfig = PixelModelConfig(feature_weight=0.5)

    def problem_with_images(self, size: int, views: int) -> str | None:
        if size % 8 or size < 48:
            return f"env.image_size is 48, 56, 64 and so on for {self.method}, not {size}"
        return None


@dataclass(frozen=True)
class Vcd(Dreamer):
    world_model: PixelModelConfig = PixelModelConfig(objective="infonce")


@dataclass(frozen=True)
class VcdTriplet(Dreamer):
    world_model: PixelModelConfig = PixelModelConfig(objective="triplet")


@dataclass(frozen=True)
class RewardOnly(Dreamer):
    world_model: PixelModelConfig = PixelModelConfig(objective="none")
