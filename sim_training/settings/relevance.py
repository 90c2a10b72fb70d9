"""Settings that a run would ignore, or that contradict its method. Both are refused."""

from collections.abc import Iterable, Iterator
from typing import get_args

from mvmwm_core.config import EndToEnd, Frozen, Masked
from mvmwm_core.errors import ConfigError
from sim_training.envs.worlds import World
from sim_training.settings.config import TrainConfig


def _keys(part: str, names: str) -> tuple[str, ...]:
    return tuple(f"{part}.{name}" for name in names.split())


_MASKING = _keys(
    "autoencoder",
    "decode clip_length mask_ratio view_masking shared_views separate_views fine_tune state_weight "
    "keypoint summary",
)
_AUTOENCODER = ("autoencoder.", "schedule.autoencoder_updates", "schedule.freeze_autoencoder")
_DYNAMICS = (
    *_keys("world_model", "latent discount kl_ objective feature_w decoded reward_w bc_ state_w"),
    *_keys("behaviour", "distribution action_noise horizon starts return entropy bc_weight target"),
    *_keys("behaviour", "actor_optimiser critic_optimiser"),
    *_keys("demos", "stills noise gripper_noise aim_noise relabel clone"),
    *_keys("schedule", "random_episodes steps freeze_autoencoder"),
    *_keys("evaluation", "every episodes"),
    *_keys("batch", "expert_sequences length"),
)
_ARM = (
    *("cameras", "views", "demos.", "world_model.bc_", "behaviour.bc_"),
    *_keys("env", "proprioception steps_after_success timeout"),
    *_keys("batch", "expert_sequences any_camera"),
)


def check_relevance(config: TrainConfig, typed: Iterable[str]) -> None:
    """`typed` are the dotted keys that the user set."""
    for key in sorted(typed):
        if reason := why_unused(config, key):
            raise ConfigError(f"{key} would have no effect: {reason}")
    for wrong, reason in _contradictions(config):
        if wrong:
            raise ConfigError(reason)


def why_unused(config: TrainConfig, key: str) -> str | None:
    return next(
        (why for holds, keys, why in _unused(config) if holds and key.startswith(keys)), None
    )


def unused_sections(config: TrainConfig, world: World | None) -> Iterator[str]:
    """Of a scene file. These are told and not refused, as one file serves all of a lab's runs."""
    if world and world.camera != World().camera and config.views not in ("wide", "mixed"):
        yield f"{config.scene}: camera has no effect with --views {config.views}, only with wide"
    if world and world.cups != World().cups and config.task != "pick_cup":
        yield f"{config.scene}: cups has no effect on the objects of {config.task}"


def _unused(config: TrainConfig) -> Iterator[tuple[bool, tuple[str, ...], str]]:
    """Whether a reason holds, and how the keys begin that it leaves unused."""
    method, model = config.method, config.world_model
    on_pixels, frozen = method in get_args(EndToEnd), method in get_args(Frozen)
    yield on_pixels or frozen, _AUTOENCODER, f"{method} trains no autoencoder"
    yield method not in get_args(Masked), (*_MASKING, "demos.stills"), f"{method} masks nothing"
    yield method != "tcn", ("tcn.",), "it is for --method tcn"
    yield not frozen, ("frozen.",), "it is for --method mae and clip"
    yield on_pixels, _keys("world_model", "width depth heads"), f"{method} reads no tokens"
    yield not on_pixels, ("world_model.channels",), f"{method}'s world model reads no pixels"
    yield model.latent != "categorical", ("world_model.classes",), "the latent is Gaussian"
    yield model.objective != "triplet", ("world_model.margin",), "the objective is not triplet"
    yield model.objective != "reconstruction", ("world_model.decoded",), "nothing is decoded"
    yield model.objective == "none", ("world_model.feature_weight",), "the objective is none"
    yield config.learner == "bc", _DYNAMICS, "--learner bc only clones plain demos, frame by frame"
    yield config.is_game, _ARM, f"{config.task} has no arm, no demos and one camera"
    yield not config.is_game, ("env.action_repeat",), "it is for dmc and atari"
    yield config.sim == "atari", ("behaviour.distribution",), "Atari's actions are discrete"


def _contradictions(config: TrainConfig) -> Iterator[tuple[bool, str]]:
    cameras, behaviour = len(config.all_cameras), config.behaviour
    yield (
        config.method == "tcn" and cameras < 2,
        "tcn's positives are other views, so it needs two cameras or more",
    )
    yield (
        config.method == "tcn"
        and config.tcn.gap > max(config.demos.max_steps, config.env.max_steps),
        "tcn.gap is longer than env.max_steps and demos.max_steps allow",
    )
    yield (
        config.augment.copies
        and (config.method not in ("mvmwm", "tcn") or len(config.control_cameras) == cameras),
        "augment.copies replaces cameras that only the autoencoder of mvmwm or tcn sees, and this "
        "run has none",
    )
    yield (
        behaviour.distribution == "tanh_normal" and behaviour.bc_weight > 0,
        "a tanh_normal has no density at the gripper's -1 and 1, so behaviour.bc_weight must be 0",
    )
