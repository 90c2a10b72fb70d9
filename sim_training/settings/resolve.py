"""A run's settings are the defaults, then one preset, then any warm start, then what was typed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from mvmwm_core.config import AutoencoderConfig, LearnerName
from mvmwm_core.errors import ConfigError
from mvmwm_core.settings import Tree, as_tree, convert, overlay, read_yaml, updated
from sim_training.envs.games import SUITES, suite_of
from sim_training.envs.randomisation import load_randomisation, usual_level
from sim_training.envs.setups import RANDOM, CameraName, Setup
from sim_training.settings.checks import require_possible
from sim_training.settings.config import Preset, Simulator, TrainConfig, config_class

PRESETS = Path(__file__).with_name("presets")
_LONGEST_EPISODE = 150

_read = cache(read_yaml)


@dataclass(frozen=True)
class Choices:
    """These settings decide the defaults of the others. None is left to follow from the rest."""

    preset: Preset | None = None
    sim: Simulator | None = None
    setup: Setup | None = None
    method: str | None = None
    learner: LearnerName = "rl"
    cameras: tuple[CameraName, ...] = ()
    task: str = "pick_cup"
    scene: str | None = None
    init_from: str = ""


def default_config(typed: Tree, source: object, inherit: Callable[[str], Tree]) -> TrainConfig:
    """Return the settings that the `typed` ones are to be laid over.

    Only the `Choices` and `demos.folder` are read of those. `inherit` gives the settings that a
    warm start brings along, by its name. Errors name the `source`.
    """
    given = convert(typed, Choices, source)
    start = given.init_from
    if given.preset == "adapt":
        start = start or _read(PRESETS / "arm/adapt.yaml")["all"]["init_from"]
    inherited = inherit(start) if start else {}
    chosen = convert(inherited | typed, Choices, source)
    stored_demos = isinstance(demos := typed.get("demos"), dict) and demos.get("folder")

    suite = suite_of(chosen.task)
    in_rlbench = stored_demos or chosen.preset == "paper"
    sim = chosen.sim or suite or ("rlbench" if in_rlbench else "mujoco")
    if sim != suite and (suite or sim in SUITES):
        raise ConfigError(f"the task {chosen.task} does not run in --sim {sim}")
    method = chosen.method or ("dreamer" if suite else "mvmwm")
    adapts = start and (method, chosen.learner) == ("mvmwm", "rl")
    preset = chosen.preset or ("paper" if sim == "rlbench" else "adapt" if adapts else "cpu")
    named_cameras = stored_demos or set(chosen.cameras) - {RANDOM}
    usual: Setup = "multi_view" if named_cameras else "viewpoint_robust"
    setup = chosen.setup or ("single_view" if suite or chosen.learner == "bc" else usual)

    config = preset_config(preset, setup, sim, chosen.task, method, chosen.learner)
    choices = {"sim": sim, "setup": setup, "method": method, "learner": chosen.learner}
    config = convert(updated(as_tree(config), inherited | choices), type(config), start)
    if config.clip.length > 1:  # Stills make no video.
        config = overlay(config, {"demos": {"stills": 0}}, start)
    if setup != "viewpoint_robust":
        return config
    scene = load_randomisation(chosen.scene or config.scene)
    return replace(config, views=usual_level(scene, config.views))


def preset_config(
    preset: Preset,
    setup: Setup = "viewpoint_robust",
    sim: Simulator = "mujoco",
    task: str = "pick_cup",
    method: str = "mvmwm",
    learner: LearnerName = "rl",
) -> TrainConfig:
    kind = config_class(method)
    config = kind(method, learner, task=task, sim=sim, setup=setup, preset=preset)
    require_possible(config, traits := traits_of(config))
    tree = as_tree(config)
    for file in ("defaults.yaml", f"{'games' if config.is_game else 'arm'}/{preset}.yaml"):
        for section in sections(PRESETS / file, traits):
            tree = updated(tree, section)
    if learner == "bc" or "single_frames" in traits:
        _use_single_frames(tree["autoencoder"], in_pairs=bool(config.clip.gap))
    if sim == "mujoco" and preset != "debug" and task != TrainConfig.task:
        _stretch_episodes(tree)
    return convert(tree, kind, f"preset {preset}")  # This drops the keys that the method lacks.


def traits_of(config: TrainConfig) -> set[str]:
    """Describe a run in the words that `presets/defaults.yaml` explains."""
    cameras = "random_cameras" if config.setup == "viewpoint_robust" else "fixed_cameras"
    choices = config.task, config.sim, config.setup, config.method, config.learner, config.preset
    return {"all", "game" if config.is_game else "arm", cameras, *choices, *config.traits.split()}


def sections(file: Path, traits: set[str]) -> Iterator[Tree]:
    return (section for name, section in _read(file).items() if traits.issuperset(name.split()))


def _use_single_frames(encoder: Tree, in_pairs: bool) -> None:
    """Without video, a batch still has as many frames as the preset's clips would hold."""
    frames = encoder["batch"] * encoder.get("clip_length", AutoencoderConfig.clip_length)
    encoder.update(clip_length=1, batch=frames // 2 if in_pairs else frames)


def _stretch_episodes(tree: Tree) -> None:
    """The presets' short episodes fit the cup, so a task that takes longer gets longer ones."""
    from sim_training.envs.registry import task_type  # `--help` need not wait for MuJoCo.

    factor = task_type(tree["task"]).length
    for section in (tree["env"], tree["demos"]):
        section["max_steps"] = min(round(factor * section["max_steps"]), _LONGEST_EPISODE)
