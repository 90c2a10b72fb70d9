"""How far the arm may go in an episode on pictures that don't confirm its motion."""

import math

import numpy as np

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.frames import Frame
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.vision.comparison import Comparison
from mvmwm_ros.vision.matching import Match
from mvmwm_ros.vision.tracking import VISIBLE_MOTION, Finding, Tracker

SECOND_LOOK = 0.4
"""Seconds after a picture that disagrees at which another is judged, with the arm at rest."""
_UNCONFIRMED_HALT, _UNCONFIRMED_MOST = 0.06, 0.075
"""Metres of travel that the picture has not confirmed."""
FROZEN = (
    Reason.CAMERA_FROZEN,
    "the arm moved and its picture stood still, so it is frozen, very late or not of this robot; "
    "restart the camera, and see in `mvmwm align` that the hand is in view",
)
_LATE = (
    Reason.CAMERA_LATE,
    "its picture comes later than it did; start again, which measures its delay anew",
)
_ASTRAY = (
    Reason.CAMERA_WRONG,
    "its picture no longer follows the arm, so it is late, not of this robot, or the hand is "
    "hidden; look at `mvmwm align`, then start again",
)


class EpisodeWatch:
    """One picture that disagrees may be bad luck, so it only shortens the steps that follow."""

    def __init__(self, match: Match, points: Vector) -> None:
        self._tracker, self._points = Tracker(match, points), points
        self._unconfirmed, self._doubts, self._was_late = 0.0, 0, False
        self._first_look: tuple[Frame, Finding] | None = None

    def allowance(self, picture: Frame, points: Vector) -> float | None:
        """Judge the picture for a step, which may then be so many metres long.

        `points` are the `hand_points`. None asks for a `SECOND_LOOK`, which tells a picture that
        was only late.
        """
        self._unconfirmed += float(np.linalg.norm(points - self._points, axis=1).max())
        self._points, finding = points, self._tracker.judge(picture, points)
        first, self._first_look = self._first_look, None
        doubtful = finding in (Finding.DISAGREES, Finding.STILL)
        if not first and (doubtful or self._was_late) and not self._tracker.camera_moved:
            self._first_look = picture, finding
            return None
        late = bool(first and first[1] in (Finding.DISAGREES, Finding.STILL) and not doubtful)
        if first and self._was_late:
            if not Comparison(first[0], picture).still:
                raise Halt(*_LATE)
            finding = finding if doubtful else first[1]
        if finding == Finding.STILL:
            raise Halt(*FROZEN)
        self._was_late = late
        if doubtful or late:
            self._doubts += 1
            if self._doubts > self._tracker.patience and self._unconfirmed >= _UNCONFIRMED_HALT:
                raise Halt(*(_LATE if late else _ASTRAY))
        elif finding == Finding.AGREES:
            self._unconfirmed, self._doubts = 0.0, 0
        elif not self._doubts:
            self._unconfirmed = min(self._unconfirmed, VISIBLE_MOTION)
        if not self._doubts:
            return math.inf
        return max(_UNCONFIRMED_MOST - self._unconfirmed, VISIBLE_MOTION)
