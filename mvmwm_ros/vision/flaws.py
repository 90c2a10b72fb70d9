"""What is wrong with a picture that can be told without moving the arm."""

import cv2
import numpy as np

from mvmwm_core.policy.frames import Frame
from mvmwm_ros.vision.comparison import Comparison
from mvmwm_ros.vision.orientation import ORIENTATIONS, UPRIGHT, Orientation

_THUMBNAIL = 24
_GREY = 3
"""The most by which the channels of a grey picture differ, after compression."""
_CUT = 20, 32
"""Blocks that vanish or appear, for a camera that stands and one that moves. A whole step of the
arm between two frames hides and uncovers fewer."""
_FLAT, _EDGE = 2.5, 12
"""Levels of 255: the deviation within a bar, and the step from it to the picture."""


def _thumbnail(picture: Frame) -> Frame:
    return np.asarray(cv2.resize(picture, (_THUMBNAIL,) * 2, interpolation=cv2.INTER_AREA))


def is_grey(picture: Frame) -> bool:
    return bool(np.abs(np.diff(_thumbnail(picture).astype(np.int16))).max() <= _GREY)


def has_bars(picture: Frame) -> bool:
    """Whether two opposite sides have equally wide bars of one colour, with straight edges."""
    for turned in (picture, picture.swapaxes(0, 1)):
        if (rim := turned[::4, [0, -1]]).std((0, 1)).max() > _FLAT:
            continue
        differs = (np.abs(turned - rim.mean((0, 1))).max(-1) > _EDGE).mean(0)
        left, right = ((side > 0.02).argmax() for side in (differs, differs[::-1]))
        # The edge may fall within a pixel, so the picture begins with the next.
        sharp = min(left, right) > 1 and min(differs[left + 1], differs[-right - 2]) > 0.2
        if sharp and abs(left - right) <= 2:
            return True
    return False


def reorientation(before: Frame, after: Frame) -> Orientation:
    """How a frame is mirrored or turned against the frame before."""
    before, after = _thumbnail(before), _thumbnail(after)

    def error(orientation: Orientation) -> float:
        return cv2.norm(orientation.apply(before), after, cv2.NORM_L2SQR) / after.size

    if (upright := error(UPRIGHT)) < 10:
        return UPRIGHT
    best = min(ORIENTATIONS, key=error)
    return best if error(best) < upright / 4 else UPRIGHT


def is_cut(before: Frame, after: Frame) -> bool:
    """Whether a frame shows another scene than the frame before. Both are `SIZE` pixels a side."""
    if np.count_nonzero(cv2.absdiff(_thumbnail(before), _thumbnail(after)).max(-1) > 30) < 8:
        return False  # Most frames differ too little to be worth the comparison.
    both_ways = Comparison(before, after), Comparison(after, before)
    return sum(way.vanished() for way in both_ways) >= _CUT[both_ways[0].camera_moved]
