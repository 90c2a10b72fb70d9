"""What a policy may ask of the arm, and the clamp that the simulator and the guard share.

Lengths are metres in the robot base frame.
"""

from dataclasses import dataclass, field
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mvmwm_core.errors import InputError
from mvmwm_core.policy.rotations import angle_between, rotated

Vector = NDArray[np.float64]
Triple = tuple[float, float, float]

SLIP = 0.02
GRIPPER = 3
"""This is the gripper's place among a network's values."""


@dataclass(frozen=True, eq=False)
class Action:
    """In one step, the tool moves and rotates, and then the gripper opens or closes."""

    translation: Vector
    gripper_open: bool
    rotation: Vector = field(default_factory=lambda: np.zeros(3))
    """This rotation vector is in radians. It is zeros where the task has no rotation."""

    def __post_init__(self) -> None:
        for name in ("translation", "rotation"):
            value = np.array(getattr(self, name), dtype=np.float64)
            if value.shape != (3,):
                raise InputError(f"an action's {name} has 3 values, not shape {value.shape}")
            object.__setattr__(self, name, value)

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.translation).all() and np.isfinite(self.rotation).all())


class Box(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A box has its sides along the axes."""

    low: Triple
    high: Triple

    def __post_init__(self) -> None:
        if not (np.isfinite([self.low, self.high]).all() and np.less(self.low, self.high).all()):
            raise InputError(f"a box needs low < high on each axis, not {self.low} to {self.high}")

    def contains(self, point: ArrayLike, margin: float = 0.0) -> bool:
        return bool(np.abs(self.clip(point) - np.asarray(point)).max() <= margin)

    def clip(self, point: ArrayLike) -> Vector:
        return np.asarray(np.clip(point, self.low, self.high))

    def from_unit(self, unit: Vector) -> Vector:
        """-1 is `low` and 1 is `high`."""
        return self.clip(self.low + (unit + 1) / 2 * np.subtract(self.high, self.low))

    def to_unit(self, point: Vector) -> Vector:
        return 2 * (self.clip(point) - self.low) / np.subtract(self.high, self.low) - 1

    def intersect(self, other: "Box") -> "Box":
        low, high = np.maximum(self.low, other.low), np.minimum(self.high, other.high)
        return Box(tuple(low.tolist()), tuple(high.tolist()))


class ActionSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Maps a network's (dx, dy, dz, gripper) in [-1, 1] to an `Action` and back.

    Where the tool may turn, a rotation vector follows those four.
    """

    step: Box
    """These bound one step. They need not be symmetric, so 0 need not mean standing still."""
    workspace: Box
    """The tool point may go anywhere in here."""
    turn: Box | None = None
    """These bound one step's rotation. Without them, the tool keeps its `orientation`."""
    orientation: Triple = (0.0, 0.0, 0.0)
    """The tool starts with this rotation from pointing down."""
    max_tilt: Annotated[float, msgspec.Meta(ge=0, le=3.2)] = 0.0
    """The tool may rotate this many radians away from that."""

    def __post_init__(self) -> None:
        for bounds in filter(None, (self.step, self.turn)):
            if not bounds.contains((0.0, 0.0, 0.0)):
                raise InputError(f"step bounds must allow standing still, unlike {bounds}")
        if self.turn and not self.max_tilt:
            raise InputError("a tool that may turn needs a max_tilt")

    @property
    def size(self) -> int:
        return 7 if self.turn else 4

    def decode(self, values: ArrayLike) -> Action:
        """delta = low + (a + 1) / 2 * (high - low); a positive fourth value opens the gripper."""
        unit = np.asarray(values, dtype=np.float64)
        require_values(unit, self.size)
        rotation = self.turn.from_unit(unit[4:]) if self.turn else np.zeros(3)
        return Action(self.step.from_unit(unit[:3]), bool(unit[GRIPPER] > 0), rotation)

    def encode(self, action: Action) -> NDArray[np.float32]:
        _require_finite(action)
        rotation = self.turn.to_unit(action.rotation) if self.turn else ()
        gripper = 1 if action.gripper_open else -1
        return np.array([*self.step.to_unit(action.translation), gripper, *rotation], np.float32)

    def clamp(self, action: Action, position: Vector, orientation: Vector | None = None) -> Action:
        """Shorten a step from the tool's pose to the step bounds, the workspace and `max_tilt`.

        From outside the workspace a step may lead back or stand still, but not further out. A
        tool that has slipped out by at most `SLIP` is led back to the edge: steps start from the
        measured pose, so it could otherwise creep further with each. A turn that would lead past
        `max_tilt`, or further past it, is dropped.
        """
        _require_finite(action)
        low, high = (
            np.subtract(edge, position) for edge in (self.workspace.low, self.workspace.high)
        )
        low, high = np.where(low > SLIP, 0, low), np.where(high < -SLIP, 0, high)
        translation = self.step.clip(np.clip(action.translation, low, high))
        if not self.turn:
            return Action(translation, action.gripper_open)
        if orientation is None:
            raise InputError("clamping a step that may turn needs the tool's orientation")
        rotation = self.turn.clip(action.rotation)
        before, after = (
            angle_between(self.orientation, pose)
            for pose in (orientation, rotated(orientation, rotation))
        )
        return Action(
            translation, action.gripper_open, rotation * (after <= max(before, self.max_tilt))
        )

    def aim(self, clamped: Action, orientation: Vector) -> Vector:
        """Return the orientation that a step from `orientation` is to end in."""
        return rotated(orientation, clamped.rotation) if self.turn else np.array(self.orientation)


def require_values(values: NDArray[np.floating], size: int) -> None:
    if values.shape != (size,) or not np.isfinite(values).all():
        raise InputError(f"an action is {size} finite values, not {values.tolist()}")


def _require_finite(action: Action) -> None:
    if not action.finite:
        raise InputError(f"the action is not finite: {action}")
