"""Where a camera may stand, told by how the hand's motion then looks in its picture.

A viewpoint is a Jacobian (2, 3): the pixels by which the hand moves right and down in the picture,
for a metre along each axis of the base frame.
"""

import itertools
from typing import NamedTuple

import numpy as np

from mvmwm_core.policy.manifest import Manifest
from mvmwm_ros.vision.comparison import SIZE, Floats
from mvmwm_ros.vision.orientation import ORIENTATIONS, UPRIGHT, Orientation

Span = tuple[float, float]

WRIST = "wrist"
_MOUNTED = {"overhead": (0, 84), "left_shoulder": (138, 65), "right_shoulder": (-138, 65)}
"""The azimuth and elevation of the cameras that have places of their own."""
_HAND_ABOVE_AIM = 0.33
"""Metres from the middle of the workspace up to the hand at the start pose."""
_SCALE_STEP = 1.15


class Viewpoints(NamedTuple):
    """A family of viewpoints, all of which would get the same verdict."""

    jacobians: Floats
    """(viewpoints, 2, 3)."""
    hand: Floats
    """About where they show the hand at the start pose, in pixels from the picture's middle."""
    orientation: Orientation = UPRIGHT
    misplaced: str = ""
    """How they differ from the viewpoints that the policy trained with, if they do."""
    near_miss: bool = False
    """A good camera may score nearly as well with them, and gets the benefit of the doubt."""


class _Ranges(NamedTuple):
    """Degrees, as seen from the hand; and pixels for a metre at the hand."""

    azimuth: Span
    elevation: Span
    roll: Span
    scale: Span

    def jacobians(self) -> Floats:
        def steps(span: Span, step: float) -> Floats:
            return np.linspace(*span, 1 + round((span[1] - span[0]) / step))

        angles = [steps(*pair) for pair in zip(self[:3], (15, 12, 10), strict=True)]
        azimuth, elevation, roll = np.radians(list(itertools.product(*angles))).T[..., None]
        ahead = np.hstack([np.cos(azimuth), np.sin(azimuth), 0 * azimuth])
        right = np.cross([0, 0, 1], ahead)
        down = np.sin(elevation) * ahead - np.cos(elevation) * [0, 0, 1]
        rolled = [
            np.cos(roll) * right - np.sin(roll) * down,
            np.sin(roll) * right + np.cos(roll) * down,
        ]
        scales = np.exp(steps(tuple(np.log(self.scale)), np.log(_SCALE_STEP)))
        return np.multiply.outer(scales, np.stack(rolled, 1)).reshape(-1, 2, 3).astype(np.float32)


_WRIST = _Ranges((-10, 10), (55, 115), (-10, 10), (80, 330))
"""To a wrist camera the table moves as a hand would from overhead. Its picture is halved."""


def candidates(manifest: Manifest, camera: str) -> list[Viewpoints]:
    """First the viewpoints that the policy trained with, then those that would mislead it."""
    trained = _WRIST if camera == WRIST else _trained(manifest, camera)
    if manifest.simulator != "mujoco" and camera in (WRIST, "overhead"):
        trained = trained._replace(azimuth=(-180, 180))  # We don't know which way is up there.
    (left, right), (low, high), (least, most), (far, near) = trained
    up = _HAND_ABOVE_AIM * np.sqrt(far * near) * np.cos(np.radians((low + high) / 2))
    jacobians, hand = trained.jacobians(), np.array([0.0, -min(up, 22)])
    families = [Viewpoints(way.matrix @ jacobians, way.matrix @ hand, way) for way in ORIENTATIONS]
    if camera == WRIST:
        return [
            family._replace(
                hand=family.orientation.matrix @ (0, 24), near_miss=family.orientation != UPRIGHT
            )
            for family in families
        ]
    others: list[tuple[str, dict[str, Span]]] = [
        ("stands too far round the table", {"azimuth": (right + 35, left + 325)}),
        ("looks down too steeply", {"elevation": (high + 30, 90), "roll": (0, 0)}),
        ("is tilted to one side", {"roll": (most + 15, 65)}),
        ("is tilted to one side", {"roll": (-65, least - 15)}),
        ("is too near, or zoomed in", {"scale": (1.1 * near, 2 * near)}),
    ]
    for misplaced, changes in others:
        if all(start <= end for start, end in changes.values()):
            families.append(
                Viewpoints(trained._replace(**changes).jacobians(), hand, UPRIGHT, misplaced)
            )
    # The elbow and any parallax shift as little as a distant hand would.
    distant = trained._replace(scale=(far / 2.2, far / 1.6)).jacobians()
    return [*families, Viewpoints(distant, hand, UPRIGHT, "is too far away", near_miss=True)]


def _trained(manifest: Manifest, camera: str) -> _Ranges:
    """With margins. The hand is nearer than the table, and is seen from less far above."""

    def span(name: str, always: Span) -> Span:
        unions = [u for key, u in manifest.view_ranges.items() if key.split(".")[-1] == name]
        values = [*itertools.chain(*itertools.chain(*unions))]
        return (min(values), max(values)) if values and camera not in _MOUNTED else always

    orbits = any(key.endswith("azimuth") for key in manifest.view_ranges)
    azimuth, elevation = _MOUNTED.get(camera, (0, 35))
    left, right = span("azimuth", (azimuth - 15, azimuth + 15))
    low, high = span("elevation", (elevation - 12, elevation + 12))
    least, most = span("roll", (-15, 15))
    near, far = span("distance", (1.1, 1.6)) if orbits else (1.1, 1.6)
    narrow, wide = span("fov", (manifest.trained_fov(camera),) * 2)
    focal_lengths = SIZE / 2 / np.tan(np.radians([wide, narrow]) / 2)
    scale = focal_lengths / [far + 0.2, max(near - 0.25, 0.3)]
    return _Ranges((left - 15, right + 15), (low - 17, high), (least - 5, most + 5), tuple(scale))
