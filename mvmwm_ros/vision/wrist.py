"""The camera check for a wrist camera, in whose picture it is the table that moves."""

import cv2
import numpy as np

from mvmwm_core.policy.frames import Frame
from mvmwm_ros.safety.protocol import Halt
from mvmwm_ros.vision.check import CameraCheck
from mvmwm_ros.vision.comparison import SIZE
from mvmwm_ros.vision.feed import Shot
from mvmwm_ros.vision.flaws import reorientation
from mvmwm_ros.vision.matching import STRONG, DelaySearch, Match
from mvmwm_ros.vision.orientation import UPRIGHT

_BORDER = SIZE // 4
_DETAILED = 0.02
"""The part of the pixels above the fingers that must be edges, for the move to have to show."""


class WristCheck(CameraCheck):
    """Only the move before an episode is checked. In an episode, a wrist camera may see nothing
    but a bare table, or what the hand holds, and these look the same from anywhere."""

    _MAY_BE_HELD = False

    def _picture(self, shot: Shot) -> Frame:
        """At half the size, since the table is near and shifts far."""
        small = cv2.resize(shot.picture, (SIZE - 2 * _BORDER,) * 2, interpolation=cv2.INTER_AREA)
        return np.pad(small, [(_BORDER, _BORDER)] * 2 + [(0, 0)])

    def _sudden_change(self, before: Frame, after: Frame) -> Halt | None:
        """Only brings on a new check, as a thing that crosses the middle looks like a flip."""
        change = reorientation(before, after)
        return None if change == UPRIGHT else change.fault(self._settings)

    def _is_known(self, shot: Shot) -> bool:
        return self._known is not None

    def _conclude(self, search: DelaySearch) -> None:
        assert self._feed.latest
        picture = self._picture(self._feed.latest)[_BORDER : SIZE // 2 + 12, _BORDER:-_BORDER]
        bare = np.mean(cv2.Canny(picture, 60, 120) > 0) < _DETAILED
        if bare and not (search.best and search.best.score >= STRONG / 2):
            self.verdict = f"{self._feed.topic}: it sees too little of the table to be checked"
            self._search, self.passed = None, True
        else:
            super()._conclude(search)

    def _accept(self, match: Match) -> None:
        super()._accept(match)
        self._watch = None
