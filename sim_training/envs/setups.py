"""The cameras by name, and the paper's three ways of using them."""

from collections.abc import Sequence
from typing import Final, Literal, cast, get_args

from mvmwm_core.policy.manifest import Manifest
from sim_training.envs.randomisation import Randomisation, usual_level
from sim_training.envs.views import ViewLevel

Mounted = Literal["wrist", "left_shoulder", "right_shoulder", "overhead"]
CameraName = Literal["random", "front", Mounted]
Setup = Literal["viewpoint_robust", "single_view", "multi_view"]

RANDOM: Final = "random"
MOUNTED: tuple[str, ...] = get_args(Mounted)
"""These have places of their own. The view level places `front` and the `random` ones."""
USUAL_CAMERAS: dict[Setup, tuple[CameraName, ...]] = {
    "viewpoint_robust": (RANDOM, RANDOM),
    "single_view": ("front", "wrist"),
    "multi_view": ("front", "wrist"),
}
_ANY = "camera"


def bundle_names(cameras: Sequence[str]) -> tuple[str, ...]:
    """Name cameras as a bundle and its topics do: `random` ones are `camera`, `camera_2`, ..."""
    anonymous = (_ANY if n == 1 else f"{_ANY}_{n}" for n in range(1, len(cameras) + 1))
    return tuple(next(anonymous) if name == RANDOM else name for name in cameras)


def cameras_of(manifest: Manifest) -> tuple[str, ...]:
    """This is the inverse of `bundle_names`."""
    return tuple(RANDOM if name.startswith(_ANY) else name for name in manifest.cameras)


def level_for(manifest: Manifest, randomisation: Randomisation | None) -> ViewLevel:
    """Choose the views where none are asked for. Named cameras are placed as in training."""
    if RANDOM in cameras_of(manifest):
        return usual_level(randomisation)
    return cast(ViewLevel, manifest.views)
