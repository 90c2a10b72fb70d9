"""Random camera poses, at the paper's levels and at ours, in RLBench's world frame."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from mvmwm_core.errors import InputError
from mvmwm_core.policy.action import Vector

ViewLevel = Literal["fixed", "weak", "medium", "strong", "wide", "handheld", "mixed"]
Ranges = tuple[tuple[float, float], ...]
"""This is a union of equally long intervals."""

FIELD_OF_VIEW = 40.0
"""This is in degrees, across the square image."""
WRIST_FOV = 60.0
AIM = np.array([0.215, 0.0, 0.852])
"""This is the middle of the workspace."""

_MIXED: tuple[ViewLevel, ...] = ("wide", "wide", "wide", "handheld", "medium", "strong")
_DRIFT, _SHAKE = np.array([[0.15], [np.radians(15)]]), np.array([[0.01], [np.radians(1.5)]])
"""A hand-held camera drifts and shakes by at most these metres and radians."""
_DRIFT_STEPS = 12
_ROUGHLY = 0.7
"""A hand-held camera lets `AIM` stray this far from the image's middle towards its edge."""


def _level(angle: Ranges, pitch: Ranges, distance: Ranges, height: Ranges) -> dict[str, Ranges]:
    return {"theta": angle, "psi": angle, "phi": pitch, "distance": distance, "height": height}


_PAPER_RANGES: dict[ViewLevel, dict[str, Ranges]] = {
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
"""Angles are in degrees, and lengths in metres."""


_Turn = Annotated[float, Meta(ge=-180, le=180)]
_Elevation = Annotated[float, Meta(ge=5, le=85)]
_Distance = Annotated[float, Meta(ge=0.5, le=3)]
_Angle = Annotated[float, Meta(ge=10, le=120)]


@dataclass(frozen=True)
class Spans:
    """In these settings, a pair of numbers is the lowest and the highest to draw."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            match value:
                case (int() | float() as low, high) if low > high:
                    raise InputError(f"{name} goes from {low} down to {high}; put the lowest first")


@dataclass(frozen=True)
class Orbit(Spans):
    """These cameras look at `AIM`. Azimuth 0 faces the robot; positive is towards +y."""

    azimuth: tuple[_Turn, _Turn] = (-60.0, 60.0)
    elevation: tuple[_Elevation, _Elevation] = (20.0, 50.0)
    distance: tuple[_Distance, _Distance] = (1.0, 1.6)
    roll: tuple[_Turn, _Turn] = (-15.0, 15.0)
    fov: tuple[_Angle, _Angle] = (35.0, 50.0)
    aim_error: Annotated[float, Meta(ge=0, le=0.3)] = 0.08
    """The aim misses by at most this many metres along each axis."""


@dataclass(frozen=True)
class View:
    """This is a camera's pose. Its frame has +z forward, +y up and +x to the image's left."""

    position: Vector
    rotation: Vector
    """This 3 x 3 matrix rotates from the camera's frame to the world's."""
    fov: float = FIELD_OF_VIEW
    near: float = 0.2
    """The camera sees nothing within this many metres."""

    @property
    def angles(self) -> Vector:
        """These are the camera's azimuth and elevation seen from `AIM`, in degrees."""
        x, y, z = self.position - AIM
        return np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])

    def moved(self, change: Vector) -> "View":
        """Apply `change` (2, 3): a shift in the world, and a rotation vector in its own frame."""
        turn = Rotation.from_rotvec(change[1]).as_matrix()
        return replace(self, position=self.position + change[0], rotation=self.rotation @ turn)

    def project(self, points: Vector) -> Vector:
        """Project world points (N, 3) into the image, right and down, -1 to 1 when in view."""
        local = (points - self.position) @ self.rotation
        depth = local[:, 2:].clip(min=1e-6)  # What is behind the camera lands far out of view.
        return np.asarray(-local[:, :2] / depth / np.tan(np.radians(self.fov / 2)))


def paper_view(theta: float, psi: float, phi: float, distance: float, height: float) -> View:
    """R = Rx(psi) Ry(-90) Rz(-90) Rx(phi) Ry(-theta), at (d cos theta, -d sin theta, h)."""
    mount = Rotation.from_euler("XYZ", [psi, -90, -90], degrees=True)
    aim = Rotation.from_euler("XYZ", [phi, -theta, 0], degrees=True)
    angle = np.radians(theta)
    position = np.array([distance * np.cos(angle), -distance * np.sin(angle), height])
    return View(position, (mount * aim).as_matrix())


def aimed_from(position: Vector) -> View:
    """Return an upright view that looks at `AIM`."""
    forward = AIM - position
    left = np.cross([0, 0, 1], forward)
    axes = np.column_stack([left, np.cross(forward, left), forward])
    return View(position, axes / np.linalg.norm(axes, axis=0))


def camera_path(level: ViewLevel, orbit: Orbit, rng: Generator) -> Iterator[View]:
    """Yield one camera's view at each step of an episode."""
    if level == "mixed":
        level = _MIXED[rng.integers(len(_MIXED))]
    if level == "wide":
        return itertools.repeat(_orbit_view(orbit, rng))
    ranges = view_ranges(level, orbit)
    view = paper_view(**{name: rng.uniform(*rng.choice(union)) for name, union in ranges.items()})
    return _in_hand(view, rng.spawn(1)[0]) if level == "handheld" else itertools.repeat(view)


def turned_away(view: View, rng: Generator) -> View:
    """Turn the view in any direction, by one to three times its field of view."""
    direction, angle = rng.uniform(0, 2 * np.pi), np.radians(view.fov) * rng.uniform(1, 3)
    return view.moved(angle * np.array([[0, 0, 0], [np.cos(direction), np.sin(direction), 0]]))


def view_ranges(level: ViewLevel, orbit: Orbit) -> dict[str, Ranges]:
    """Return where a level's cameras start."""
    if level == "mixed":
        parts = {part: view_ranges(part, orbit) for part in _MIXED}
        return {f"{part}.{name}": union for part in parts for name, union in parts[part].items()}
    if level == "wide":
        error = orbit.aim_error
        return {k: (v,) for k, v in (asdict(orbit) | {"aim_error": (-error, error)}).items()}
    return _PAPER_RANGES["medium" if level == "handheld" else level]


def _orbit_view(orbit: Orbit, rng: Generator) -> View:
    spans = orbit.azimuth, orbit.elevation, orbit.roll, orbit.distance, orbit.fov
    azimuth, elevation, roll, distance, fov = rng.uniform(*np.transpose(spans))
    turn = Rotation.from_euler("ZYX", [azimuth, -elevation, roll], degrees=True)
    rotation = turn.as_matrix() @ [[0, 0, -1], [-1, 0, 0], [0, 1, 0]]
    aim = AIM + rng.uniform(-orbit.aim_error, orbit.aim_error, 3)
    return View(aim - distance * rotation[:, 2], rotation, fov)


def _in_hand(start: View, rng: Generator) -> Iterator[View]:
    """Drift from one random pose to the next, each with the workspace in view, and shake."""
    yield start
    drift = np.zeros((2, 3))
    while True:
        goal = _DRIFT * _in_balls(rng)
        if np.abs(start.moved(goal).project(AIM[None])).max() < _ROUGHLY:
            for between in np.linspace(drift, goal, _DRIFT_STEPS + 1)[1:]:
                yield start.moved(between + _SHAKE * _in_balls(rng))
            drift = goal


def _in_balls(rng: Generator) -> Vector:
    """Draw two points, uniformly in the unit ball."""
    directions = rng.normal(size=(2, 3))
    radii = rng.random((2, 1)) ** (1 / 3)
    return np.asarray(radii * directions / np.linalg.norm(directions, axis=1, keepdims=True))
