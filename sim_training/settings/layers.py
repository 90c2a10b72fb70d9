"""A run's settings: the paper's numbers, then set-up, preset and method, the start, and a file."""

from dataclasses import dataclass, replace
from pathlib import Path

from mvmwm_core.config import LearnerName, Method
from mvmwm_core.errors import ConfigError
from mvmwm_core.settings import Tree, convert, overlay
from sim_training.envs.games import SUITES, suite_of
from sim_training.envs.setups import RANDOM, CameraName, Setup
from sim_training.envs.worlds import load_world, usual_level
from sim_training.settings.config import Preset, Simulator, TrainConfig
from sim_training.settings.presets import preset_config


@dataclass(frozen=True)
class _Choices:
    """What picks the layers. None is left to follow from the rest."""

    preset: Preset | None = None
    sim: Simulator | None = None
    setup: Setup | None = None
    method: Method | None = None
    learner: LearnerName = "rl"
    cameras: tuple[CameraName, ...] = ()
    task: str = "pick_cup"
    init_from: str = ""


def layered(flags: Tree, changes: Tree, file: Path | None, out: Path | None) -> TrainConfig:
    """`changes` are the `file`'s. `flags` are those of `_Choices`, `scene` and `demos`; all flags
    are then laid over the result."""
    stored = flags.get("demos") or (isinstance(d := changes.get("demos"), dict) and d.get("folder"))
    given = convert(changes | flags, _Choices, file)
    start = given.init_from or (preset_config("adapt").init_from if given.preset == "adapt" else "")
    inherited = _settings_of(start, out) if start else {}
    chosen = convert(inherited | changes | flags, _Choices, file)

    suite = suite_of(chosen.task)
    sim = chosen.sim or suite or ("rlbench" if stored or chosen.preset == "paper" else "mujoco")
    if sim != suite and (suite or sim in SUITES):
        raise ConfigError(f"the task {chosen.task} does not run in --sim {sim}")
    method = chosen.method or ("dreamer" if suite else "mvmwm")
    adapts = start and not suite and (method, chosen.learner) == ("mvmwm", "rl")
    preset = chosen.preset or ("paper" if sim == "rlbench" else "adapt" if adapts else "cpu")
    named = stored or set(chosen.cameras) - {RANDOM}
    several: Setup = "multi_view" if named else "viewpoint_robust"
    setup = chosen.setup or ("single_view" if suite or chosen.learner == "bc" else several)
    config = preset_config(preset, setup, sim, chosen.task, method, chosen.learner)
    picked: Tree = {"sim": sim, "setup": setup, "method": method, "learner": chosen.learner}
    picked["cameras"] = chosen.cameras or config.cameras
    config = overlay(overlay(config, inherited | picked, start), changes | picked, file)
    if "views" in changes or setup != "viewpoint_robust":
        return config
    world = load_world(flags.get("scene", config.scene))
    return replace(config, views=usual_level(world, config.views))


def _settings_of(start: str, out: Path | None) -> Tree:
    # These import the simulator, which `--help` need not wait for.
    from sim_training.storage.run import is_run
    from sim_training.storage.starts import start_settings

    # A run that has begun needs its start no more.
    return start_settings(str(out.absolute()) if out and is_run(out) else start)
