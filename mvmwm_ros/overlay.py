"""Keypoints drawn on a policy's input, which has its cameras' pictures side by side."""

from collections.abc import Sequence

import cv2
import numpy as np

from mvmwm_core.errors import InputError
from mvmwm_core.policy.keypoints import ROBOT, Keypoints
from mvmwm_core.policy.policy import Policy
from mvmwm_core.video import Picture, enlarge

LEGEND = "magenta: tool, green: grip, white: objects, blue: robot"
_COLOURS = {"tool": (255, 40, 255), "grip": (40, 255, 40)} | dict.fromkeys(ROBOT, (40, 200, 255))
_OBJECTS, _OUTLINE = (255, 255, 255), (0, 0, 0)
_FRACTION_BITS = 4


def look(policy: Policy, seen: Picture) -> list[Keypoints]:
    """Each camera's keypoints, as at the start of an episode: they depend on the picture alone."""
    cameras = policy.manifest.cameras
    if (shown := seen.shape[1] // len(seen)) != len(cameras):
        raise InputError(
            f"this policy takes {len(cameras)} cameras, and the pictures are of {shown}"
        )
    policy.reset()
    policy.step(dict(zip(cameras, np.hsplit(seen, len(cameras)), strict=True)))
    return [policy.keypoints(camera) for camera in cameras]


def with_keypoints(seen: Picture, keypoints: Sequence[Keypoints], zoom: int) -> Picture:
    """`zoom` times as large, with a ring round each point that a camera sees."""
    drawn = enlarge(seen, zoom)
    for camera, points in enumerate(keypoints):
        for name, point in reversed(points.items()):  # The tool goes on top.
            if point is None:
                continue
            centre = (np.add(point, (camera * len(seen), 0)) + 0.5) * zoom - 0.5
            x, y = (round(value * 2**_FRACTION_BITS) for value in centre)
            radius = (zoom + (4 if name == "tool" else 1)) << _FRACTION_BITS
            for colour, width in (_OUTLINE, 3), (_COLOURS.get(name, _OBJECTS), 2):
                cv2.circle(drawn, (x, y), radius, colour, width, cv2.LINE_AA, _FRACTION_BITS)
    return drawn
