"""Random camera poses, at the paper's levels, in RLBench's world frame."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from mvmwm_core.policy.action import Vector

ViewLevel = Literal["fixed", "weak", "medium", "strong"]
Ranges = tuple[tuple[float, float], ...]
"""A union of equally long intervals."""

FIELD_OF_VIEW = 40.0
"""Degrees, across the square image."""


def _level(angle: Ranges, pitch: Ranges, distance: Ranges, height: Ranges) -> dict[str, Ranges]:
    return {"theta": angle, "psi": angle, "phi": pitch, "distance": distance, "height": height}


VIEW_RANGES: dict[ViewLevel, dict[str, Ranges]] = {
    "fixed": _level(((0, 0),), ((25, 25),), ((1.35, 1.35),), ((1.58, 1.58),)),
    "weak": _level(((-5, 5),), ((26, 28),), ((1.25, 1.45),), ((1.5, 1.7),)),
    "medium": _level(((-7.5, 7.5),), ((25.5, 28.5),), ((1.2, 1.5),), ((1.45, 1.75),)),
    "strong": _level(
        ((-10, -7.5), (7.5, 10)),
        ((25, 25.5), (28.5, 29)),
        ((1.15, 1.2), (1.5, 1.55)),
        ((1.4, 1.45), (1.75, 1.8)),
    ),
}
"""Angles in degrees, lengths in metres."""


@dataclass(frozen=True)
class View:
    """A camera's pose. Its frame has +z forward, +y up and +x to the image's left."""

    position: Vector
    rotation: Vector
    """Camera to world, 3 x 3."""

    def project(self, points: Vector) -> Vector:
        """World points (N, 3) to image positions (N, 2): right and down, -1 to 1 when in view."""
        local = (points - self.position) @ self.rotation
        return np.asarray(-local[:, :2] / local[:, 2:] / np.tan(np.radians(FIELD_OF_VIEW / 2)))


def paper_view(theta: float, psi: float, phi: float, distance: float, height: float) -> View:
    """R = Rx(psi) Ry(-90) Rz(-90) Rx(phi) Ry(-theta), at (d cos theta, -d sin theta, h)."""
    mount = Rotation.from_euler("XYZ", [psi, -90, -90], degrees=True)
    aim = Rotation.from_euler("XYZ", [phi, -theta, 0], degrees=True)
    angle = np.radians(theta)
    position = np.array([distance * np.cos(angle), -distance * np.sin(angle), height])
    return View(position, (mount * aim).as_matrix())


def sample_view(level: ViewLevel, rng: np.random.Generator) -> View:
    ranges = VIEW_RANGES[level]
    return paper_view(**{name: rng.uniform(*rng.choice(union)) for name, union in ranges.items()})
