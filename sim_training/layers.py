"""A run's settings: the paper's numbers, then the set-up, the preset, the start, and a file."""

from dataclasses import dataclass, replace
from pathlib import Path

from mvmwm_core.settings import Tree, convert, overlay, read_yaml
from sim_training.config import Preset, Simulator, TrainConfig
from sim_training.envs.setups import RANDOM, CameraName, Setup
from sim_training.envs.worlds import load_world, usual_level
from sim_training.presets import preset_config


@dataclass(frozen=True)
class _Choices:
    """What picks the layers. None is left to follow from the rest."""

    preset: Preset | None = None
    sim: Simulator | None = None
    setup: Setup | None = None
    cameras: tuple[CameraName, ...] = ()
    task: str = "pick_cup"
    init_from: str = ""


def layered(flags: Tree, file: Path | None, out: Path | None) -> TrainConfig:
    """`flags` are those of `_Choices`, `scene` and `demos`. All flags are laid over the result."""
    changes = read_yaml(file) if file else {}
    stored = flags.get("demos") or (isinstance(d := changes.get("demos"), dict) and d.get("folder"))
    given = convert(changes | flags, _Choices, file)
    start = given.init_from or (preset_config("adapt").init_from if given.preset == "adapt" else "")
    inherited = _settings_of(start, out) if start else {}
    chosen = convert(inherited | changes | flags, _Choices, file)

    sim = chosen.sim or ("rlbench" if stored or chosen.preset == "paper" else "mujoco")
    preset = chosen.preset or ("paper" if sim == "rlbench" else "adapt" if start else "cpu")
    named = stored or set(chosen.cameras) - {RANDOM}
    setup = chosen.setup or ("multi_view" if named else "viewpoint_robust")
    config = preset_config(preset, setup, sim, _length(chosen.task) if sim == "mujoco" else 1)
    picked = {"sim": sim, "setup": setup, "cameras": chosen.cameras}
    config = overlay(overlay(config, inherited | picked, start), changes | picked, file)
    if "views" in changes or setup != "viewpoint_robust":
        return config
    world = load_world(flags.get("scene", config.scene))
    return replace(config, views=usual_level(world, config.views))


# These two import the simulator, which `--help` need not wait for.
def _settings_of(start: str, out: Path | None) -> Tree:
    from sim_training.run import is_run
    from sim_training.starts import start_settings

    # A run that has begun needs its start no more.
    return start_settings(str(out.absolute()) if out and is_run(out) else start)


def _length(task: str) -> float:
    if task == _Choices.task:
        return 1
    from sim_training.envs.registry import task_type

    return task_type(task).length
