"""What `policy.json` says of a bundle. Its `action_kind` decides which keys it has."""

from typing import Annotated, Literal

import msgspec

from mvmwm_core.errors import BundleError
from mvmwm_core.policy.action import ActionSpec, Triple

NETWORKS = ("encoder.onnx", "rssm.onnx", "actor.onnx", "surprise.onnx")

Weights = Literal["float32", "float16", "int8"]
Ending = Literal["lifted", "placed"]
ArmActions = Literal["delta_position", "key_pose"]
PreviousAction = Literal["commanded", "measured"]
GameActions = Literal["continuous", "discrete"]
USUAL_MOUNT = 0.03
"""By default, a random scene's table top is at most this many metres from the robot's base."""
_Degrees = Annotated[float, msgspec.Meta(gt=1, lt=180)]
_FileName = Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*\Z")]


class Success(msgspec.Struct, frozen=True):
    """This was measured in simulation, on the exported networks."""

    rate: float
    episodes: int
    views: str


class _Shared(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format_version: Literal[1] = 1
    task: str
    simulator: str
    cameras: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    image_size: Annotated[int, msgspec.Meta(ge=1, le=1024)]
    weights: Weights = "float32"
    command: str
    commit: str | None
    checksums: dict[_FileName, str] = {}
    """These are the SHA-256 of every other file."""


class Manifest(_Shared, frozen=True, kw_only=True):
    """This describes a policy for the arm."""

    field_of_view: _Degrees
    field_of_view_by_camera: dict[str, _Degrees] = {}
    """These cameras have another field of view."""
    proprioception: bool = False
    """It also takes the tool's pose."""
    action_kind: ArmActions = "delta_position"
    action: ActionSpec
    start: Triple
    """The tool point is here when an episode starts, in metres in the robot base frame."""
    max_steps: Annotated[int, msgspec.Meta(ge=1)]
    ending: Ending = "lifted"
    """The task is done when the arm holds something high, or when it has put it down."""
    lift: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.1
    """The task wants its object lifted by this many metres."""
    views: str
    view_ranges: dict[str, tuple[tuple[float, float], ...]]
    mount: Annotated[float, msgspec.Meta(ge=0, le=0.5)] | msgspec.UnsetType = msgspec.UNSET
    """This is the training scene's `arm.mount`. It is there only if that is not `USUAL_MOUNT`."""
    surprise_limit: Annotated[float, msgspec.Meta(gt=0)] = 1.0
    """When the output of `surprise.onnx` is above this, the policy can't see."""
    success: Success | None = None

    def __post_init__(self) -> None:
        if not self.action.workspace.contains(self.start):
            raise ValueError(f"the start {self.start} is outside the workspace")

    def trained_fov(self, camera: str) -> float:
        return self.field_of_view_by_camera.get(camera, self.field_of_view)


class GameManifest(_Shared, frozen=True, kw_only=True):
    """This describes a policy for DeepMind Control or Atari."""

    action_kind: GameActions
    action_repeat: Annotated[int, msgspec.Meta(ge=1)]
    mean_return: float | None = None
    """This was measured on the exported networks."""


AnyManifest = Manifest | GameManifest


def networks_of(manifest: AnyManifest) -> tuple[str, ...]:
    """Only a policy that can drive an arm has a surprise to halt it by."""
    return NETWORKS if manifest.action_kind == "delta_position" else NETWORKS[:-1]


def giving_deltas(manifest: AnyManifest) -> Manifest:
    """Return the manifest if its actions are small steps, as the guard can check no others."""
    if isinstance(manifest, GameManifest):
        raise BundleError(f"this policy plays {manifest.task}, and has no actions for an arm")
    if manifest.action_kind != "delta_position":
        raise BundleError(
            "this policy gives key poses: long moves, made blind, that an arm can't run safely. "
            "Test it in simulation with `mvmwm eval`"
        )
    return manifest


def drivable(manifest: AnyManifest) -> Manifest:
    """Return the manifest if the ROS graph can run it."""
    manifest = giving_deltas(manifest)
    if manifest.proprioception:
        raise BundleError(
            "this policy takes the tool's pose, and the ROS graph gives it pictures only. "
            "Test it in simulation with `mvmwm eval`"
        )
    return manifest
