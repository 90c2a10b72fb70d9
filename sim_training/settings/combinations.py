"""Which simulators, set-ups, methods, learners and presets go together."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple, get_args

from mvmwm_core.config import EndToEnd, LearnerName, Masked, Method
from mvmwm_core.errors import ConfigError
from sim_training.envs.games import SUITES
from sim_training.envs.setups import Setup
from sim_training.settings.config import Preset, Simulator


class Combination(NamedTuple):
    sim: Simulator
    setup: Setup
    method: Method
    learner: LearnerName
    preset: Preset


_ON_PIXELS = get_args(EndToEnd)
_ON_FEATURES = tuple(method for method in get_args(Method) if method not in _ON_PIXELS)
_UNMASKED = tuple(method for method in get_args(Method) if method not in get_args(Masked))
_KEYPOINTS = ("keypoint", "robust", "adapt")

_REFUSED: list[tuple[dict[str, tuple[str, ...]], str]] = [
    ({"sim": SUITES, "learner": ("bc",)}, "--learner bc clones demos, and {sim} has none"),
    (
        {"sim": SUITES, "method": _ON_FEATURES},
        "--method {method} is for the arm's cameras and demos, which {sim} lacks; choose from "
        + ", ".join(_ON_PIXELS),
    ),
    (
        {"sim": SUITES, "setup": ("viewpoint_robust", "multi_view")},
        "--setup {setup} needs several cameras, and {sim} has one",
    ),
    (
        {"sim": SUITES, "preset": ("compare", *_KEYPOINTS)},
        "the preset {preset} is for the arm's tasks; {sim} has debug, cpu, gpu and paper",
    ),
    (
        {"sim": ("rlbench",), "preset": _KEYPOINTS},
        "the preset {preset} needs --sim mujoco; RLBench has no keypoints",
    ),
    (
        {"method": _UNMASKED, "preset": _KEYPOINTS},
        "the preset {preset} has the masked autoencoder find keypoints, and {method} has none",
    ),
    (
        {"learner": ("bc",), "preset": _KEYPOINTS},
        "the preset {preset} needs thousands of demos, and --learner bc is the paper's experiment "
        "with 100",
    ),
    (
        {"learner": ("bc",), "method": _ON_PIXELS},
        "{method} is a way to train a world model, and --learner bc trains none; choose from "
        + ", ".join(_ON_FEATURES),
    ),
]
"""A combination is refused if a row holds each of its values that the row has a key for."""


def refusal(combination: Combination) -> str | None:
    values = combination._asdict()
    for row, reason in _REFUSED:
        if all(values[key] in among for key, among in row.items()):
            return reason.format_map(values)
    return None


def require_existing(combination: Combination) -> None:
    if reason := refusal(combination):
        raise ConfigError(reason)


def existing() -> Iterator[Combination]:
    choices = map(get_args, Combination.__annotations__.values())
    return (c for c in map(Combination._make, itertools.product(*choices)) if not refusal(c))
