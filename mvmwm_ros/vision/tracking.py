"""Checks that the hand moves in the picture as the robot says that it has moved."""

from enum import Enum, auto

import numpy as np

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.frames import Frame
from mvmwm_core.policy.rotations import tool_axes
from mvmwm_ros.vision.comparison import BLOCKS, SHIFTS, SIZE, Comparison, Floats
from mvmwm_ros.vision.matching import STRONG, Match

VISIBLE_MOTION = 0.015
"""Metres; a shorter motion is judged together with the steps that follow it."""
_HAND_RADIUS = 0.2
"""Metres around the hand's place in the picture in which it, its wrist and its load are sought."""
_BLOCKS_TRIED = 40
_CHANCE = 0.7
"""A block counts as far as the logarithm of its error falls by more than this."""
_EVIDENCE = 1.5
_VISIBLE_SHIFT = 2.5
"""Pixels. A hand that moves along the line of sight shifts by less, and only has to stir."""
_RIM = 8
"""Pixels from the picture's edge within which the hand may be out of view."""
_SIGHTINGS = 3
"""After a faint match, so many steps must show the hand plainly, wherever they lead."""


class Finding(Enum):
    TOO_EARLY = auto()
    AGREES = auto()
    DISAGREES = auto()
    STILL = auto()
    """Nothing in the picture has moved."""


def hand_points(position: Vector, orientation: Vector) -> Vector:
    """(3, 3): the hand's middle, the tool point and the wrist, which part ways when it turns."""
    return np.asarray(position - np.outer([0.08, 0, 0.2], tool_axes(orientation)[:, 2]))


class Tracker:
    """Each picture is compared with the last one that agreed. A camera that moves would soon be
    too far from that, so its pictures are compared with the one before."""

    camera_moved = False
    """In the last comparison."""

    def __init__(self, match: Match, points: Vector) -> None:
        """The `match` has a picture of the hand at these `hand_points`."""
        self._jacobian = match.jacobian.astype(float)
        self._scale = float(np.linalg.norm(match.jacobian) / np.sqrt(2))
        self._go_on(match.hand, match.picture, points)
        self._sightings_owed = 0 if match.score >= STRONG / 2 else _SIGHTINGS

    @property
    def patience(self) -> int:
        """How many pictures in a row may disagree by bad luck. In a bare room, a held camera's
        own motion is now and then mistaken for the arm's."""
        return 2 if self.camera_moved and not self._sightings_owed else 1

    def judge(self, picture: Frame, points: Vector) -> Finding:
        comparison, motions = Comparison(self._picture, picture, self._hand), points - self._points
        hand = self._hand + self._jacobian @ motions[0]
        if np.linalg.norm(motions, axis=1).max() < VISIBLE_MOTION:
            finding = Finding.TOO_EARLY
        elif comparison.still:
            finding = Finding.STILL
        else:
            finding, correction = self._find_the_hand(comparison, motions)
            hand += correction
        self.camera_moved = comparison.camera_moved
        if finding == Finding.AGREES or self.camera_moved:
            self._go_on(comparison.carry(hand), picture, points)
        return finding

    def _find_the_hand(self, comparison: Comparison, motions: Vector) -> tuple[Finding, Floats]:
        """Whether what is near the hand has shifted as it should, and how far off its place was."""
        nearness = np.exp(-np.square((BLOCKS - self._hand) / (_HAND_RADIUS * self._scale)).sum(1))
        unmoved = comparison.errors + comparison.noise
        blocks = np.argsort(nearness * (1.5 - np.log(unmoved / comparison.noise)))[:_BLOCKS_TRIED]
        errors = comparison.errors_when_shifted(blocks) + comparison.noise
        votes = nearness[blocks] * (np.log(unmoved[blocks] / errors) - _CHANCE).clip(0, 2.5)

        expected, distance = motions @ self._jacobian.T, np.linalg.norm(motions, axis=1).max()
        parallax = comparison.camera_moved * (1 + 0.15 * comparison.drift)
        misses = np.linalg.norm(SHIFTS - expected[:, None], axis=-1).min(0)
        misses /= 1 + parallax + 0.25 * self._scale * distance
        scores = votes.sum(1)
        inside, outside = (scores[part].max(initial=0) for part in (misses <= 1, misses > 1))
        out_of_view = np.abs(comparison.carry(self._hand) - SIZE / 2).max() > SIZE / 2 - _RIM
        if self._sightings_owed and not out_of_view:
            agrees = inside > max(outside, _EVIDENCE)
            self._sightings_owed -= int(agrees)
        else:
            subtle = np.linalg.norm(expected, axis=1).min() < _VISIBLE_SHIFT + parallax
            shown = inside > _EVIDENCE or subtle or out_of_view
            agrees = shown and outside < (2 if parallax else 1.3) * inside + 2 * _EVIDENCE
        if not agrees or inside <= _EVIDENCE:
            return Finding.AGREES if agrees else Finding.DISAGREES, np.zeros(2)

        # The view of the hand changes as it descends, and as a held camera drifts.
        best = (scores * np.exp(-0.5 * misses**2) * (misses <= 1)).argmax()
        part = np.linalg.norm(SHIFTS[best] - expected, axis=1).argmin()
        miss = SHIFTS[best] - expected[part]
        self._jacobian += 0.25 * np.outer(miss, motions[part]) / (distance**2 + 4e-4)
        return Finding.AGREES, 0.3 * (np.average(BLOCKS[blocks], 0, votes[best]) - self._hand)

    def _go_on(self, hand: Floats, picture: Frame, points: Vector) -> None:
        self._hand, self._picture, self._points = hand, picture, points
