"""The camera check: a picture must follow the arm, before an episode and throughout it."""

import math
from collections.abc import Hashable

import cv2
import numpy as np

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.frames import Frame
from mvmwm_core.policy.manifest import Manifest
from mvmwm_ros.safety.check_move import LEGS
from mvmwm_ros.safety.protocol import FOLLOWS, Halt, Pause, Reason
from mvmwm_ros.vision.comparison import SIZE, Comparison
from mvmwm_ros.vision.feed import Feed, Shot
from mvmwm_ros.vision.flaws import is_cut, reorientation
from mvmwm_ros.vision.matching import DWELL, STRONG, DelaySearch, Match
from mvmwm_ros.vision.orientation import UPRIGHT, Orientation
from mvmwm_ros.vision.tracking import hand_points
from mvmwm_ros.vision.viewpoints import candidates
from mvmwm_ros.vision.watch import FROZEN, EpisodeWatch

LONGEST_DELAY = 1.3
"""Seconds. With a second look, a later frame would miss the arm node's `step_timeout`."""
_UNCHECKED = "not checked yet; `start` and `mvmwm doctor --move` check that it follows the arm"
_NOT_THIS_ROBOT = (
    Reason.CAMERA_WRONG,
    "its picture does not show this robot's hand moving; choose the live camera that looks at "
    "this robot, and see in `mvmwm align` that the hand is in view",
)
_CUT = (
    Reason.CAMERA_BLIND,
    "its picture jumped to another scene, so it is covered, turned away or no longer of this "
    "robot; look at `mvmwm align`, then start again",
)


class CameraCheck:
    """Of one camera. Its methods raise `Halt`, and the next episode then checks it anew."""

    _MAY_BE_HELD = True

    def __init__(self, feed: Feed, manifest: Manifest, camera: str, settings: Orientation) -> None:
        """`settings` is what has been done to the frames before they come here."""
        self._feed, self._settings = feed, settings
        self._families = candidates(manifest, camera)
        self._orientation = np.array(manifest.action.orientation)
        self._longest = max(LONGEST_DELAY, feed.limits.camera_latency)
        self._previous: tuple[Hashable, Frame] | None = None
        self._known: Match | None = None
        """The match with which the camera passed."""
        self._forget(_UNCHECKED)
        self.end()

    @property
    def may_go_on(self) -> bool:
        """Whether the arm may leave its pause."""
        return not self._recognising and (self._search is None or self._search.may_go_on)

    def end(self) -> None:
        """Of a job. The camera's verdict stands."""
        self._search: DelaySearch | None = None
        self._watch: EpisodeWatch | None = None
        self._recognising = self.passed = False

    def pause(self, pause: Pause, now: float) -> None:
        if pause.index == 0:
            self._search = DelaySearch(self._families, self._longest, self._MAY_BE_HELD)
            latest = self._feed.latest
            self._recognising = bool(not pause.insist and latest and self._is_known(latest))
        self._paused_at, self._pause = now, pause
        self._points = hand_points(pause.position, self._orientation)
        if self._search:
            self._search.pause(pause.position, now)

    def see(self, shot: Shot, source: Hashable) -> None:
        """Every usable frame."""
        previous, picture = self._previous, self._picture(shot)
        self._previous = source, picture
        if previous and previous[0] != source:
            self._forget(_UNCHECKED)  # In an episode, its feed halts the arm.
        elif previous and self._known and (change := self._sudden_change(previous[1], picture)):
            if self._watch:
                raise self._refuse(change)
            self._forget(_UNCHECKED)
        if self._search is None:
            return
        self._search.see(picture, shot.stamped)
        if self._recognising and shot.captured >= self._paused_at:
            self._recognising = False
            if self._known and self._is_known(shot):
                self._accept(self._known._replace(picture=picture))
        elif self._pause.index == LEGS and self._search.search():
            self._conclude(self._search)

    def allowance(self, shot: Shot, position: Vector, orientation: Vector) -> float | None:
        """As `EpisodeWatch.allowance`. In a dry run, the arm makes no move to check."""
        if self._watch is None:
            return math.inf
        try:
            return self._watch.allowance(self._picture(shot), hand_points(position, orientation))
        except Halt as halt:
            raise self._refuse(halt) from None

    def _picture(self, shot: Shot) -> Frame:
        return np.asarray(cv2.resize(shot.picture, (SIZE, SIZE), interpolation=cv2.INTER_AREA))

    def _sudden_change(self, before: Frame, after: Frame) -> Halt | None:
        if (change := reorientation(before, after)) != UPRIGHT:
            return change.fault(self._settings)
        return Halt(*_CUT) if is_cut(before, after) else None

    def _is_known(self, shot: Shot) -> bool:
        """Whether the camera has passed, and stands where it did. In a symmetric scene, a
        picture could have been mirrored since."""
        if self._known is None:
            return False
        then, now = self._known.picture, self._picture(shot)
        mirrored = Orientation(mirror=True).apply(now)
        return Comparison(then, now).same_view and not Comparison(then, mirrored).same_view

    def _conclude(self, search: DelaySearch) -> None:
        best, delay = search.best, search.delay
        suits = best and best.family is self._families[0] and delay <= self._longest
        if best is None or not (suits or best.score >= STRONG / 2):  # Too faint to name a cause.
            raise self._refuse(Halt(*(_NOT_THIS_ROBOT if search.changed else FROZEN)))
        if best.family.orientation != UPRIGHT:
            raise self._refuse(best.family.orientation.fault(self._settings))
        if how := best.family.misplaced:
            cause = f"the camera {how} for this policy; compare its view in `mvmwm align`"
            raise self._refuse(Halt(Reason.CAMERA_MISPLACED, cause))
        if delay > self._longest:
            cause = (
                f"its picture is {delay:.1f} s late, and the most that can be waited for is "
                f"{self._longest} s; lower the stream's size or buffer, or use a cable"
            )
            raise self._refuse(Halt(Reason.CAMERA_LATE, cause))
        self._feed.delay = delay and delay + DWELL / 2
        lag = f"{delay:.1f} s late, which each step waits for" if delay > DWELL else "without delay"
        self.verdict = f"{self._feed.topic}: {FOLLOWS}, {lag}"
        self._accept(best)

    def _accept(self, match: Match) -> None:
        self._known, self._search, self.passed = match, None, True
        self._watch = EpisodeWatch(match, self._points)

    def _forget(self, verdict: str) -> None:
        self._known = None
        self.verdict = f"{self._feed.topic}: {verdict}"

    def _refuse(self, halt: Halt) -> Halt:
        self.end()
        self._forget(halt.detail)
        return Halt(halt.reason, self.verdict)
