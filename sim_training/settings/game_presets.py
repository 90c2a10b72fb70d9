"""The presets for DeepMind Control and Atari, as changes to Dreamer's numbers."""

from mvmwm_core.settings import Tree
from sim_training.settings.config import Preset
from sim_training.settings.recipes import DREAMER

_PAPER: Tree = {
    "cameras": ("front",),
    "views": "fixed",
    "env": {"count": 1, "image_size": 64, "max_steps": 27_000},
    "demos": {"episodes": 0},
    "batch": {"sequences": 50, "expert_sequences": 0, "length": 50},
    "schedule": {"random_episodes": 5, "control_updates": 100},
    "evaluation": {"episodes": 10, "final_episodes": 10},
    "augment": {"contrast": 0, "brightness": 0},
    "world_model": {"bc_weight": 0},
    "behaviour": {"bc_weight": 0},
}
_SUITES: dict[str, Tree] = {
    "dmc": {
        "env": {"action_repeat": 2},
        "schedule": {"steps": 2_500_000, "steps_per_update": 5},
        "evaluation": {"every": 50_000},
        "behaviour": {"distribution": "tanh_normal", "action_noise": 0.3},
    },
    "atari": {
        "env": {"action_repeat": 4},
        "schedule": {"steps": 1_250_000, "steps_per_update": 3},
        "evaluation": {"every": 50_000},
        "world_model": {"kl_weight": 0.1, "kl_min": 0.3},
        "behaviour": {"horizon": 10, "action_noise": 0.1},
    },
}

_SMALL_MLP = {"width": 128, "depth": 2}
_CPU: Tree = {
    "env": {"action_repeat": 4},
    "batch": {"sequences": 24, "length": 12},
    "schedule": {"control_updates": 200, "steps": 7500, "steps_per_update": 3},
    "evaluation": {"every": 1500, "episodes": 2, "final_episodes": 4},
    "world_model": {
        "channels": 8,
        "deter": 128,
        "hidden": 128,
        "variables": 16,
        "mlp": _SMALL_MLP,
        "discount": 0.97,
        "kl_weight": 0.1,
        "kl_balance": 0.8,
        "kl_min": 0.01,
        "reward_weight": 50.0,
        "optimiser": {"lr": 2e-3, "warmup": 30, "anneal": 0.5, "muon": True},
    },
    "behaviour": {
        "mlp": _SMALL_MLP,
        "distribution": "truncated_normal",
        "action_noise": 0.1,
        "horizon": 12,
        "starts": 0.4,
        "entropy_weight": 1e-3,
        "actor_optimiser": {"lr": 1e-3, "anneal": 0.5, "muon": True},
        "critic_optimiser": {"lr": 1e-3, "muon": True},
    },
}
_BALANCING: Tree = {"env": {"max_steps": 60}, "schedule": {"random_episodes": 20}}
"""For a task that starts at its goal: most of a long episode would show a pole that has fallen."""

_TINY_MLP = {"width": 32, "depth": 1}
_DEBUG: Tree = {
    "env": {"max_steps": 20},
    "batch": {"sequences": 4, "length": 8},
    "schedule": {"random_episodes": 2, "control_updates": 10, "steps": 80},
    "evaluation": {"every": 80, "episodes": 1, "final_episodes": 1},
    "world_model": {"channels": 2, "deter": 32, "hidden": 32, "variables": 4, "mlp": _TINY_MLP},
    "behaviour": {"mlp": _TINY_MLP, "horizon": 4},
}


def game_layers(preset: Preset, suite: str, task: str) -> list[Tree]:
    small = [_CPU, _BALANCING if task.startswith("dmc/cartpole-balance") else {}]
    return [DREAMER, _PAPER, _SUITES[suite], *{"cpu": small, "debug": [_DEBUG]}.get(preset, [])]
