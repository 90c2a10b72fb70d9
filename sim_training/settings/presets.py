"""Named sizes of a run, as changes to the paper's numbers."""

import functools

from mvmwm_core.config import LearnerName, Method
from mvmwm_core.settings import Tree, as_tree, convert, merge
from sim_training.envs.games import SUITES
from sim_training.envs.setups import Setup
from sim_training.settings.combinations import Combination, require_existing
from sim_training.settings.config import Preset, Simulator, TrainConfig
from sim_training.settings.game_presets import game_layers
from sim_training.settings.recipes import NO_STATE, imitation_layers, method_layers

_SMALL_MLP = {"width": 256, "depth": 2}
_TINY_MLP = {"width": 32, "depth": 1}

SAVINGS: Tree = {
    "autoencoder": {"decoded": 0.25},
    "world_model": {"decoded": 0.25},
    "behaviour": {"starts": 0.25},
    "batch": {"reuse": 4, "cached": 32},
}
"""What makes an update cheaper, and changes only its variance or how fresh its features are."""

_CPU: Tree = {
    "env": {"max_steps": 40, "steps_after_success": 1},
    "demos": {
        "episodes": 3000,
        "max_steps": 30,
        "noise": 0.6,
        "aim_noise": 0.07,
        "gripper_noise": 0.02,
        "relabel": True,
    },
    "batch": {
        "sequences": 24,
        "expert_sequences": 0,
        "length": 16,
        "reuse": 4,
        "cached": 32,
        "any_camera": True,
    },
    "schedule": {
        "autoencoder_updates": 2500,
        "control_updates": 800,
        "steps": 8000,
        "freeze_autoencoder": True,
    },
    "evaluation": {"every": 4000, "episodes": 48},
    "tcn": {"gap": 5},
    "autoencoder": {
        "stem": (16, 32, 48, 96),
        "width": 96,
        "depth": 2,
        "decoder_width": 64,
        "decoder_depth": 1,
        "heads": 4,
        "clip_length": 2,
        "batch": 32,
        "mask_ratio": 0.75,
        "decoded": 0.25,
        "state_weight": 4.0,
        "keypoint_weight": 0.5,
        "optimiser": {
            "lr": 3e-3,
            "warmup": 30,
            "anneal": 0.8,
            "eps": 1e-8,
            "clip": 2.0,
            "muon": True,
        },
    },
    "world_model": {
        "width": 64,
        "depth": 1,
        "heads": 2,
        "channels": 16,
        "deter": 256,
        "hidden": 256,
        "variables": 16,
        "classes": 16,
        "action_padding": 0,
        "mlp": _SMALL_MLP,
        "kl_weight": 0.1,
        "feature_weight": 0.1,
        "decoded": 0.25,
        "reward_weight": 10.0,
        "state_weight": 50.0,
        "optimiser": {"lr": 2e-3, "warmup": 30, "anneal": 0.7, "clip": 20.0, "muon": True},
    },
    "behaviour": {
        "mlp": _SMALL_MLP,
        "horizon": 8,
        "bc_weight": 3.0,
        "starts": 0.125,
        "actor_optimiser": {"lr": 2e-3, "anneal": 0.7, "clip": 10.0, "muon": True},
        "critic_optimiser": {"lr": 5e-4},
    },
}

_COMPARE: Tree = {
    "env": {"count": 4},
    "demos": {"episodes": 1500},
    "batch": {"reuse": 12, "cached": 200},
    "schedule": {"autoencoder_updates": 1200, "control_updates": 1200, "steps": 2000},
    "evaluation": {"every": 500, "episodes": 8, "final_episodes": 4},
    "augment": {"contrast": 0.0, "brightness": 0.0},
    "world_model": {
        "deter": 128,
        "hidden": 128,
        "mlp": {"width": 128},
        "decoded": 0.1,
        "bc_weight": 5.0,
        "bc_logit_weight": 2.0,
    },
    "behaviour": {"mlp": {"width": 128}, "horizon": 5, "bc_weight": 30.0, "bc_logit_weight": 2.0},
}
"""One budget for every method, and no help that only some of them could take."""

_KEYPOINT: Tree = {
    "env": {"count": 16, "steps_after_success": 4},
    "demos": {"episodes": 1000, "gripper_noise": 0.01},
    "batch": {"sequences": 48, "length": 32, "reuse": 10, "cached": 200},
    "schedule": {
        "autoencoder_updates": 2000,
        "control_updates": 600,
        "steps": 14_400,
        "steps_per_update": 48,
    },
    "evaluation": {"every": 14_400, "episodes": 16},
    "augment": {"contrast": 0.15, "brightness": 0.05},
    "autoencoder": {
        "stem": (16, 32, 64, 128),
        "depth": 3,
        "clip_length": 1,
        "batch": 64,
        "state_weight": 10.0,
        "keypoint_weight": 8.0,
        "keypoints": 12,
        "summary": True,
        "optimiser": {"anneal": 0.9, "clip": 10.0, "decay": 1e-4},
    },
    "world_model": {
        "width": 96,
        "decoded": 1.0,
        "bc_logit_weight": 5.0,
        "optimiser": {"decay": 1e-4},
    },
    "behaviour": {"starts": 0.05, "bc_weight": 30.0, "bc_logit_weight": 5.0},
}

_ROBUST: Tree = {
    "views": "mixed",
    "scene": "random",
    "env": {"max_steps": 50, "steps_after_success": 1, "plain": 0.2},
    "demos": {"episodes": 3000, "stills": 6500, "gripper_noise": 0.02},
    "batch": {"sequences": 64},
    "schedule": {"autoencoder_updates": 18_000, "steps": 192_000, "steps_per_update": 64},
    "evaluation": {"every": 32_000, "episodes": 96},
    "world_model": {"bc_logit_weight": 0.0},
    "behaviour": {"bc_weight": 3.0, "bc_logit_weight": 0.0},
}

_GENTLY = {"lr": 5e-4, "warmup": 10}
_ADAPT: Tree = {
    "init_from": "pick_cup",
    "env": {"count": 8, "plain": 0.0},
    "demos": {"stills": 400, "episodes": 300},
    "batch": {"sequences": 24, "reuse": 4},
    "schedule": {"autoencoder_updates": 600, "control_updates": 100, "steps": 6400},
    "evaluation": {"every": 6400, "episodes": 24, "final_episodes": 100},
    "autoencoder": {"batch": 48, "optimiser": {"lr": 1e-3}},
    "world_model": {"optimiser": _GENTLY},
    "behaviour": {"actor_optimiser": _GENTLY},
}

_DEBUG: Tree = {
    "env": {"count": 2, "max_steps": 12},
    "demos": {"episodes": 4, "max_steps": 20},
    "batch": {"sequences": 3, "expert_sequences": 1, "length": 8},
    "schedule": {"autoencoder_updates": 20, "control_updates": 10, "steps": 160},
    "evaluation": {"every": 80, "episodes": 2, "final_episodes": 2},
    "tcn": {"gap": 5},
    "autoencoder": {
        "stem": (4, 4, 8, 8),
        "width": 16,
        "depth": 1,
        "decoder_width": 16,
        "decoder_depth": 1,
        "batch": 2,
        "optimiser": {"lr": 3e-3, "warmup": 2},
    },
    "world_model": {
        "width": 16,
        "depth": 1,
        "channels": 2,
        "deter": 32,
        "hidden": 32,
        "variables": 4,
        "classes": 4,
        "mlp": _TINY_MLP,
    },
    "behaviour": {"mlp": _TINY_MLP, "horizon": 4},
}

# The paper's networks and batches, with the help that makes the `cpu` preset learn quickly.
_GPU: Tree = SAVINGS | {
    "env": _CPU["env"] | {"count": 16},
    "demos": _CPU["demos"],
    "tcn": _CPU["tcn"],
    "schedule": {"steps": 100_000},
    "autoencoder": SAVINGS["autoencoder"] | {"state_weight": 2.0, "keypoint_weight": 0.5},
    "world_model": SAVINGS["world_model"] | {"state_weight": 30.0},
}

_LAYERS: dict[Preset, list[Tree]] = {
    "debug": [_DEBUG],
    "cpu": [_CPU],
    "compare": [_CPU, NO_STATE, _COMPARE],
    "keypoint": [_CPU, _KEYPOINT],
    "robust": [_CPU, _KEYPOINT, _ROBUST],
    "adapt": [_CPU, _KEYPOINT, _ROBUST, _ADAPT],
    "gpu": [_GPU],
    "paper": [],
}

_FIXED_CAMERAS: Tree = {
    "demos": {"episodes": 50},
    "schedule": {"steps": 302_000},
    "augment": {"contrast": 0.0, "brightness": 0.0},
    "autoencoder": {"shared_views": False},
}
"""The paper's single-view and multi-view set-ups."""

_WITHOUT_HELP: Tree = NO_STATE | {
    "env": {"count": 8, "max_steps": 150, "steps_after_success": None},
    "demos": {"episodes": 100, "noise": 0, "aim_noise": 0, "gripper_noise": 0, "relabel": False},
    "batch": {"expert_sequences": 12},
    "tcn": {"gap": 30},
}
"""Takes back what only MuJoCo can give the `cpu`, `compare` and `gpu` presets."""


def preset_config(
    preset: Preset,
    setup: Setup = "viewpoint_robust",
    sim: Simulator = "mujoco",
    task: str = "pick_cup",
    method: Method = "mvmwm",
    learner: LearnerName = "rl",
) -> TrainConfig:
    combination = Combination(sim, setup, method, learner, preset)
    require_existing(combination)
    layers = _LAYERS[preset]
    if sim in SUITES:
        layers = game_layers(preset, sim, task)
    elif setup != "viewpoint_robust":
        layers = [_FIXED_CAMERAS, *layers, {"views": "fixed"}]
    if sim == "rlbench" and preset in ("cpu", "compare", "gpu"):
        layers = [*layers, _WITHOUT_HELP]
    if learner == "bc":
        layers = [*layers, *imitation_layers(preset)]
    if learner == "bc" and sim == "mujoco":  # Its demos are as short as the `cpu` preset's.
        layers = [*layers, {"tcn": _CPU["tcn"]}]
    tree = functools.reduce(merge, layers, as_tree(TrainConfig(task=task)) | combination._asdict())
    tree = functools.reduce(merge, method_layers(combination, tree), tree)
    if sim == "mujoco" and preset != "debug":
        length = _length(task)
        for part in (tree["env"], tree["demos"]):
            part["max_steps"] = min(round(length * part["max_steps"]), 150)
    return convert(tree, TrainConfig, f"preset {preset}")


def _length(task: str) -> float:
    """A task that takes longer than the cup stretches the presets' short episodes."""
    if task == TrainConfig.task:
        return 1
    from sim_training.envs.registry import task_type  # `--help` need not wait for MuJoCo.

    return task_type(task).length
