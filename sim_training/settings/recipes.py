"""The methods and the imitation learner, as changes to a preset."""

from typing import get_args

from mvmwm_core.config import EndToEnd, Method
from mvmwm_core.settings import Tree
from sim_training.envs.games import SUITES
from sim_training.settings.combinations import Combination
from sim_training.settings.config import Preset

DREAMER: Tree = {
    "world_model": {
        "deter": 200,
        "hidden": 200,
        "variables": 30,
        "action_padding": 0,
        "mlp": {"width": 400, "depth": 2},
        "kl_balance": None,
        "kl_min": 3.0,
        "kl_max": 1e6,
        "optimiser": {"lr": 6e-4, "eps": 1e-7, "decay": 0},
    },
    "behaviour": {
        "mlp": {"width": 400, "depth": 3},
        "entropy_weight": 0,
        "target_every": 1,
        "actor_optimiser": {"lr": 8e-5, "eps": 1e-7, "decay": 0},
        "critic_optimiser": {"lr": 8e-5, "eps": 1e-7, "decay": 0},
    },
}
"""Its networks and optimisers, which VCD takes unchanged."""

_NO_HINTS: Tree = {"state_weight": 0, "keypoint_weight": 0}
NO_STATE: Tree = {"autoencoder": _NO_HINTS, "world_model": {"state_weight": 0}}
_NO_AUTOENCODER: Tree = {
    "autoencoder": _NO_HINTS,
    "schedule": {"autoencoder_updates": 0, "freeze_autoencoder": True},
}
_END_TO_END: Tree = _NO_AUTOENCODER | {
    "batch": {"reuse": 1, "cached": 1},
    "world_model": {"latent": "gaussian", "decoded": 1.0, "feature_weight": 1.0},
}

_METHODS: dict[Method, list[Tree]] = {
    "mvmwm": [],
    "mwm": [{"autoencoder": {"clip_length": 1, "view_masking": False, "separate_views": True}}],
    "tcn": [{"autoencoder": _NO_HINTS | {"clip_length": 1}}],
    "mae": [_NO_AUTOENCODER, {"frozen": {"name": "facebook/vit-mae-base"}}],
    "clip": [_NO_AUTOENCODER, {"frozen": {"name": "openai/clip-vit-base-patch32"}}],
    # Half the squared error is a unit normal's log-likelihood.
    "dreamer": [_END_TO_END, {"world_model": {"feature_weight": 0.5}}],
    "vcd": [_END_TO_END, {"world_model": {"objective": "infonce"}}],
    "vcd_triplet": [_END_TO_END, {"world_model": {"objective": "triplet"}}],
    "reward_only": [_END_TO_END, {"world_model": {"objective": "none"}}],
}

_STRONG_DECAY = {"optimiser": {"decay": 1e-4}}
_IMITATION: Tree = {
    "env": {"steps_after_success": 0},
    "demos": {"noise": 0, "gripper_noise": 0, "aim_noise": 0, "relabel": False},
    "batch": {"expert_sequences": 0, "length": 1},
    "schedule": {"steps": 0},
    "autoencoder": _NO_HINTS | _STRONG_DECAY,
    "world_model": _STRONG_DECAY | {"latent": "gaussian", "objective": "none", "state_weight": 0},
}
_EXPERIMENT: Tree = {
    "demos": {"episodes": 100, "max_steps": 75},
    "evaluation": {"final_episodes": 500},
}
_LARGE: Tree = {"batch": {"sequences": 256}, "schedule": {"control_updates": 10_000}}
_SMALL: Tree = {
    "batch": {"sequences": 64, "reuse": 8, "cached": 200},
    "schedule": {"autoencoder_updates": 1500, "control_updates": 3000},
}


def imitation_layers(preset: Preset) -> list[Tree]:
    if preset == "debug":
        return [_IMITATION]
    return [_IMITATION, _EXPERIMENT, _LARGE if preset in ("gpu", "paper") else _SMALL]


def method_layers(combination: Combination, preset: Tree) -> list[Tree]:
    """`preset` has the settings so far."""
    method, layers = combination.method, _METHODS[combination.method]
    if method == "mwm" or combination.learner == "bc":
        # Single frames, and as many of them as a batch of clips had. TCN's come in pairs.
        frames = preset["autoencoder"]["batch"] * preset["autoencoder"]["clip_length"]
        batch = frames // 2 if method == "tcn" else frames
        return [*layers, {"autoencoder": {"batch": batch, "clip_length": 1}}]
    full_size = combination.preset in ("gpu", "paper")
    if method == "mae" and not full_size:
        return [*layers, {"frozen": {"image_size": 112}}]  # A quarter of the work, and still 7 x 7.
    if method in get_args(EndToEnd) and full_size and combination.sim not in SUITES:
        return [DREAMER, *layers]
    return layers
