"""What a policy may ask of the arm, and the clamp that the simulator and the guard share.

Lengths are metres in the robot base frame.
"""

from dataclasses import dataclass, field

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mvmwm_core.errors import InputError

Vector = NDArray[np.float64]
Triple = tuple[float, float, float]

SLIP = 0.02


@dataclass(frozen=True, eq=False)
class Action:
    """One step: move the tool point, then open or close the gripper."""

    translation: Vector
    gripper_open: bool
    rotation: Vector = field(default_factory=lambda: np.zeros(3))
    """Rotation vector in radians; zeros where the task has none."""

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
    """An axis-aligned box."""

    low: Triple
    high: Triple

    def __post_init__(self) -> None:
        if not (np.isfinite([self.low, self.high]).all() and np.less(self.low, self.high).all()):
            raise InputError(f"a box needs low < high on each axis, not {self.low} to {self.high}")

    def contains(self, point: ArrayLike, margin: float = 0.0) -> bool:
        return bool(np.abs(np.clip(point, self.low, self.high) - point).max() <= margin)

    def intersect(self, other: "Box") -> "Box":
        low, high = np.maximum(self.low, other.low), np.minimum(self.high, other.high)
        return Box(tuple(low.tolist()), tuple(high.tolist()))


class ActionSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Maps a network's (dx, dy, dz, gripper) in [-1, 1] to an `Action` and back."""

    step: Box
    """Bounds of one step. They need not be symmetric, so 0 need not mean standing still."""
    workspace: Box
    """Where the tool point may go."""

    def __post_init__(self) -> None:
        if not self.step.contains((0.0, 0.0, 0.0)):
            raise InputError(f"step bounds must allow standing still, unlike {self.step}")

    @property
    def size(self) -> int:
        return 4

    def decode(self, values: ArrayLike) -> Action:
        """delta = low + (a + 1) / 2 * (high - low); a positive last value opens the gripper."""
        unit = np.asarray(values, dtype=np.float64)
        if unit.shape != (self.size,) or not np.isfinite(unit).all():
            raise InputError(f"an action is {self.size} finite values, not {unit.tolist()}")
        low, high = np.array(self.step.low), np.array(self.step.high)
        translation = np.clip(low + (unit[:3] + 1) / 2 * (high - low), low, high)
        return Action(translation, bool(unit[3] > 0))

    def encode(self, action: Action) -> NDArray[np.float32]:
        _require_finite(action)
        low, high = np.array(self.step.low), np.array(self.step.high)
        unit = 2 * (np.clip(action.translation, low, high) - low) / (high - low) - 1
        return np.array([*unit, 1 if action.gripper_open else -1], dtype=np.float32)

    def clamp(self, action: Action, position: Vector) -> Action:
        """Shorten a step from `position` to the step bounds and the workspace.

        From outside the workspace a step may lead back or stand still, but not further out. A
        tool that has slipped out by at most `SLIP` is led back to the edge: steps start from the
        measured pose, so it could otherwise creep further with each. Rotation is dropped.
        """
        _require_finite(action)
        low, high = (
            np.subtract(edge, position) for edge in (self.workspace.low, self.workspace.high)
        )
        low, high = np.where(low > SLIP, 0, low), np.where(high < -SLIP, 0, high)
        inside = np.clip(action.translation, low, high)
        return Action(np.clip(inside, self.step.low, self.step.high), action.gripper_open)


def _require_finite(action: Action) -> None:
    if not action.finite:
        raise InputError(f"the action is not finite: {action}")
