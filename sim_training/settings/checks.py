"""Refuses runs that can't exist, settings that contradict each other, and those with no effect."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from mvmwm_core.errors import ConfigError
from mvmwm_core.methods import METHODS, method_class
from mvmwm_core.settings import Tree, as_tree, flatten
from sim_training.envs.setups import RANDOM
from sim_training.settings.config import TrainConfig, config_class

_IMPOSSIBLE = {
    "game bc": "--learner bc clones demos, and {sim} has none",
    "game tokens": "--method {method} is for the arm's cameras and demos, which {sim} lacks; "
    "choose from {on_pixels}",
    "game viewpoint_robust": "--setup {setup} needs several cameras, and {sim} has one",
    "game multi_view": "--setup {setup} needs several cameras, and {sim} has one",
    "game compare": "the preset {preset} is for the arm; {sim} has debug, cpu, gpu and paper",
    "game keypoints": "the preset {preset} is for the arm; {sim} has debug, cpu, gpu and paper",
    "rlbench keypoints": "the preset {preset} needs --sim mujoco, as RLBench has no keypoints",
    "pixels keypoints": "the preset {preset} has an encoder find keypoints, and {method} has none",
    "bc keypoints": "the preset {preset} needs thousands of demos, and --learner bc has 100",
    "bc pixels": "{method} is a way to train a world model, and --learner bc trains none",
}
"""These say why there is no run that has all the traits of their key."""

_NEEDS_DYNAMICS = """
    env.previous_action batch.expert_sequences batch.length evaluation.every evaluation.episodes
    demos.stills demos.noise demos.gripper_noise demos.aim_noise demos.relabel demos.clone
    schedule.random_episodes schedule.steps schedule.steps_per_update schedule.freeze_autoencoder
    world_model.latent world_model.discount world_model.objective world_model.reward_weight
    world_model.kl_weight world_model.kl_balance world_model.kl_min world_model.kl_max
    world_model.bc_weight world_model.bc_logit_weight world_model.state_weight
    behaviour.distribution behaviour.action_noise behaviour.horizon behaviour.starts
    behaviour.return_lambda behaviour.entropy_weight behaviour.bc_weight behaviour.target_every
    behaviour.actor_optimiser behaviour.critic_optimiser"""
_NEEDS_ARM = """
    cameras views demos env.proprioception env.previous_action env.steps_after_success
    batch.expert_sequences batch.any_camera
    world_model.bc_weight world_model.bc_logit_weight
    behaviour.bc_weight behaviour.bc_logit_weight"""
_NEEDS_MUJOCO = "scene demos.stills demos.noise demos.gripper_noise demos.aim_noise demos.relabel"
_NEEDS_ENCODER_UPDATES = """
    autoencoder.batch autoencoder.optimiser augment.copies demos.stills
    schedule.autoencoder_updates schedule.freeze_autoencoder"""


def require_possible(config: TrainConfig, traits: set[str]) -> None:
    if config.preset in ("keypoint", "robust", "adapt"):
        traits = traits | {"keypoints"}
    for together, reason in _IMPOSSIBLE.items():
        if traits.issuperset(together.split()):
            on_pixels = ", ".join(name for name in METHODS if method_class(name).traits == "pixels")
            raise ConfigError(reason.format(on_pixels=on_pixels, **vars(config)))


def require_methods_own(config: TrainConfig, keys: Iterable[str]) -> None:
    """Name the methods that have a setting, if this one lacks it."""
    for key in sorted(set(keys) - flatten(as_tree(config)).keys()):
        if owners := [name for name in METHODS if key in flatten(as_tree(config_class(name)()))]:
            raise ConfigError(
                f"--method {config.method} has no setting {key}; it is for {', '.join(owners)}"
            )


def why_unused(config: TrainConfig, key: str) -> str | None:
    """Say why a setting that the method has makes no difference in this run, if it makes none."""
    method, model = config.method, config.world_model
    for holds, names, reason in (
        (config.learner == "bc", _NEEDS_DYNAMICS, "--learner bc only clones, frame by frame"),
        (config.is_game, _NEEDS_ARM, f"{config.task} has no arm, no demos and one camera"),
        (not config.is_game, "env.action_repeat", "it is for dmc and atari"),
        (config.sim == "atari", "behaviour.distribution", "Atari's actions are discrete"),
        (config.sim != "mujoco", _NEEDS_MUJOCO, "only --sim mujoco can do that"),
        (config.sim != "rlbench", "env.timeout", "it is for --sim rlbench"),
        (config.scene == "plain", "env.plain", "every episode is in the plain scene"),
        (not config.encoder_learns, _NEEDS_ENCODER_UPDATES, f"{method} trains no encoder"),
        (not config.encoder.keypoint_weight, "autoencoder.keypoints", "its keypoint_weight is 0"),
        (model.latent != "categorical", "world_model.classes", "the latent is Gaussian"),
        (model.objective != "triplet", "world_model.margin", "the objective is not triplet"),
        (model.objective != "reconstruction", "world_model.decoded", "nothing is decoded"),
        (model.objective == "none", "world_model.feature_weight", "the objective is none"),
    ):
        if holds and any(f"{key}.".startswith(f"{name}.") for name in names.split()):
            return reason
    return None


def used_settings(config: TrainConfig) -> Tree:
    """Return the settings that have an effect, by their dotted keys."""
    return {k: v for k, v in flatten(as_tree(config)).items() if not why_unused(config, k)}


def require_effect(config: TrainConfig, defaults: TrainConfig) -> None:
    """Refuse a setting that was changed from its default to no effect."""
    before = flatten(as_tree(defaults))
    for key, value in flatten(as_tree(config)).items():
        if value != before[key] and (reason := why_unused(config, key)):
            raise ConfigError(f"{key} would have no effect: {reason}")


def require_consistent(config: TrainConfig, file: Path | None) -> None:
    """Refuse settings that contradict each other. The error names their `file`, if there is one."""
    images = config.problem_with_images(config.env.image_size, len(config.all_cameras))
    if problem := images or next(_contradictions(config), None):
        raise ConfigError(f"{file}: {problem}" if file else problem)


def _contradictions(config: TrainConfig) -> Iterator[str]:
    demos, clip, cameras = config.demos, config.clip, config.all_cameras
    named = [camera for camera in cameras if camera != RANDOM]
    if len(set(named)) < len(named):
        yield f"cameras: only {RANDOM} can be there twice, not one of {named}"
    if named and config.setup == "viewpoint_robust":
        yield f"viewpoint_robust has {RANDOM} cameras only, not {named[0]}; choose another --setup"
    if demos.folder and config.sim != "rlbench":
        yield "--demos reads RLBench's demos, so it needs --sim rlbench"
    if demos.folder and (RANDOM in cameras or config.views != "fixed"):
        yield (
            "stored demos were seen by RLBench's fixed cameras, so --demos needs --setup "
            "single_view or multi_view, and --views fixed"
        )
    if config.sim != "mujoco" and (config.encoder.has_heads or config.world_model.state_weight):
        yield "a state_weight or keypoint_weight needs labels that only --sim mujoco has"
    if not demos.episodes and config.sim == "rlbench":
        yield "RLBench's action bounds come from demos, so demos.episodes can't be 0"
    if not demos.episodes and not config.schedule.random_episodes:
        yield "there is nothing to learn from: set demos.episodes or schedule.random_episodes"
    if not demos.episodes and config.batch.expert_sequences:
        yield "batch.expert_sequences must be 0 when demos.episodes is 0"
    if demos.stills and clip.length > 1:
        yield "demos.stills make no video, so autoencoder.clip_length must be 1"
    if clip.length > 1 + min(config.env.max_steps, demos.max_steps):
        yield "autoencoder.clip_length is longer than env.max_steps or demos.max_steps allow"
    if clip.gap > max(config.env.max_steps, demos.max_steps):
        yield "tcn.gap is longer than env.max_steps and demos.max_steps allow"
    if config.augment.copies and (config.method == "mwm" or config.control_cameras == cameras):
        yield "augment.copies replaces views that only the encoder compares, and this run has none"
    if config.behaviour.distribution == "tanh_normal" and config.behaviour.bc_weight:
        yield "a tanh_normal has no density at -1 and 1, so behaviour.bc_weight must be 0"
