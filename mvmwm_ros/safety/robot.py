"""What the supervisor needs of a robot. Back ends provide it."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np

from mvmwm_core.policy.action import Vector

T = TypeVar("T")
Job = Generator[None, None, T]
"""Work that never blocks: it yields whenever it has to wait, and is resumed at the next tick."""

MODES = ("other", "idle", "move", "guiding", "reflex", "user stopped", "automatic recovery")
"""A Franka's robot modes, by number."""
OPEN_GAP = 0.07
"""Metres between the fingers beyond which the gripper is open."""


@dataclass(frozen=True)
class Reading:
    """The latest measurements. Times are when they arrived, on the monotonic clock."""

    joints: Vector
    position: Vector
    """The tool point, in the base frame."""
    orientation: Vector
    """The tool's, as a turn from pointing down."""
    speed: float
    """Of the fastest joint."""
    gap: float
    mode: str
    arm_at: float
    gap_at: float
    mode_at: float
    force: Vector
    """Newtons that the tool exerts, in the base frame, by the robot's own estimate."""
    peak_force: Vector
    """The largest of late, so that none is missed between two readings."""
    force_at: float


def strongest(forces: Sequence[Vector]) -> Vector:
    return forces[int(np.linalg.norm(forces, axis=1).argmax())]


class NoPath(Exception):
    """The arm can't go there safely, and has not moved."""


class Robot(Protocol):
    def read(self) -> Reading:
        """Raises `Halt` until the robot has been heard."""

    def check_ready(self) -> None:
        """Raises `Halt` if a command could not be delivered now."""

    def move(self, target: Vector, orientation: Vector) -> Job[None]:
        """Take the tool to a nearby pose."""

    def hold(self) -> None:
        """Stop the arm where it is."""

    def grip(self, gripper_open: bool) -> Job[None]:
        """Open or close the gripper, within its own deadline."""

    def recover(self) -> Job[None]:
        """Clear a reflex and bring the controllers back."""
