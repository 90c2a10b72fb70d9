"""The papers' experiments, each as the runs that it compares."""

from typing import NamedTuple

from sim_training.envs.views import ViewLevel


class Study(NamedTuple):
    tasks: tuple[str, ...]
    arms: dict[str, str]
    """These flags of `mvmwm train` tell the runs apart, each set under its name."""
    flags: str = ""
    """All of the runs share these flags."""
    seeds: int = 4
    tests: tuple[ViewLevel, ...] = ()
    """The exported policies are then tested from these views."""
    fewer_seeds: tuple[tuple[str, int], ...] = ()


def _methods(names: str) -> dict[str, str]:
    return {name: f"--method {name}" for name in names.split()}


def _values(flag: str, *values: object) -> dict[str, str]:
    return {str(value): f"{flag} {value}" for value in values}


def _ablation(arms: dict[str, str]) -> Study:
    return Study(_FIVE, {"mvmwm": ""} | arms, "--setup single_view")


def _games(suite: str, names: str) -> Study:
    tasks = tuple(f"{suite}/{name}" for name in names.split())
    methods = _methods("vcd vcd_triplet dreamer reward_only")
    return Study(tasks, methods, seeds=5, fewer_seeds=(("reward_only", 2),))


_FIVE = ("phone_on_base", "pick_cup", "put_rubbish_in_bin", "take_umbrella_out", "stack_wine")
_BASELINES = _methods("mvmwm mwm tcn mae clip")
_UNMASKED = {"no_view_masking": "--autoencoder.no-view-masking"}
_ROBUST = "--setup viewpoint_robust"

STUDIES = {
    "multi_view": Study(_FIVE, _BASELINES, "--setup multi_view"),
    "single_view": Study(_FIVE, _BASELINES, "--setup single_view"),
    "weak_views": Study(_FIVE, _BASELINES, f"{_ROBUST} --views weak", tests=("weak", "strong")),
    "medium_views": Study(_FIVE, _BASELINES, _ROBUST, tests=("medium", "strong")),
    "cup": Study(
        ("pick_cup",),
        _methods("mvmwm mwm tcn mae") | _UNMASKED,
        _ROBUST,
        seeds=3,
        tests=("medium", "strong"),
        fewer_seeds=(("mae", 1),),
    ),
    "imitation": Study(_FIVE, _methods("mvmwm mwm") | _UNMASKED, "--learner bc"),
    "view_masking": _ablation(_UNMASKED),
    "video_length": _ablation(
        {
            "one_frame": "--autoencoder.clip-length 1 --autoencoder.batch 1024",
            "one_frame_no_view_masking": "--autoencoder.clip-length 1 --autoencoder.batch 1024 "
            "--autoencoder.no-view-masking",
        }
    ),
    "mask_ratio": _ablation(_values("--autoencoder.mask-ratio", 0.5, 0.8)),
    "train_ratio": _ablation(_values("--schedule.steps-per-update", 8, 32)),
    "patch_size": _ablation(_values("--autoencoder.patch-size", 8)),
    "proprioception": _ablation({"proprioception": "--env.proprioception"}),
    "fine_tuning": _ablation(_values("--autoencoder.fine-tune", 1)),
    "cloning": _ablation({"no_cloning": "--demos.no-clone"}),
    "third_camera": _ablation({"three": "--cameras front wrist left_shoulder"}),
    "copies": _ablation({"copies": "--augment.copies"}),
    "vcd_control": _games(
        "dmc",
        "acrobot-swingup ball_in_cup-catch cartpole-balance cartpole-balance_sparse "
        "cartpole-swingup cartpole-swingup_sparse cheetah-run finger-spin finger-turn_easy "
        "finger-turn_hard hopper-hop hopper-stand pendulum-swingup quadruped-run quadruped-walk "
        "reacher-easy reacher-hard walker-run walker-stand walker-walk",
    ),
    "vcd_atari": _games(
        "atari",
        "alien amidar assault asterix bank_heist battle_zone boxing breakout chopper_command "
        "crazy_climber demon_attack freeway frostbite gopher hero kangaroo krull ms_pacman pong "
        "seaquest",
    ),
}
