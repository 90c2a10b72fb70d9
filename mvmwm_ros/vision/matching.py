"""Finds the viewpoint and the delay with which a camera's video shows the check's move."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mvmwm_core.policy.action import Vector
from mvmwm_core.policy.frames import Frame
from mvmwm_ros.vision.comparison import BLOCKS, SIZE, Comparison, Floats, block_means, shift_index
from mvmwm_ros.vision.viewpoints import Viewpoints

DWELL = 0.06
"""The least seconds that the arm rests after each leg, and so the spacing of the delays to try."""
_SETTLED = 0.05
"""Seconds for which the arm has already been still when it says so."""
_LEG_SECONDS = 0.6
_SEARCHED_BEYOND = 2.0
"""Seconds past the longest delay in which a picture is still recognised as late."""
_BLOCKS_TRIED, _SHORTLIST = 128, 120
_CHANCE = 0.5
"""A block counts as far as the logarithm of its error falls by more than this."""
_WEAK, STRONG = 2.0, 12.0
"""Scores. One block counts for 3 at the most."""


class Match(NamedTuple):
    score: float
    family: Viewpoints
    jacobian: Floats
    hand: Floats
    """Where the blocks that moved like the hand are, in `picture`."""
    picture: Frame
    """The last, with the arm back at the start pose."""


def match(
    pictures: Sequence[Frame],
    positions: Sequence[Vector],
    families: Sequence[Viewpoints],
    may_be_held: bool = True,
) -> Match | None:
    """The viewpoint that best explains the pictures of the pauses; None if nothing moves in them.

    A block of one picture counts for a viewpoint if the others show it where that viewpoint puts
    the hand, more exactly than they show it in its old place.
    """
    # The first picture has the most of the hand in view, but a camera that is held has drifted
    # least from the middle one, and its parallax leaves some change over in any case.
    held = may_be_held and any(Comparison(pictures[0], p).camera_moved for p in pictures[:0:-2])
    reference, least = (len(pictures) // 2, 0.5) if held else (0, 0.1)
    others = [
        Comparison(pictures[reference], p, stabilise=held)
        for i, p in enumerate(pictures)
        if i != reference
    ]
    moves = (np.delete(positions, reference, axis=0) - positions[reference]).astype(np.float32)
    first, last = others[0].after if held else others[0].before, others[-1]
    if all(other.still for other in others):
        return None
    noise = np.mean([other.noise for other in others])
    unmoved = np.mean([other.errors for other in others], axis=0) + noise
    left_over = block_means(np.square(first - last.after).mean(-1))
    changes = np.log1p(np.square(np.array([left_over, unmoved]) / unmoved.mean()))
    blocks = np.argsort(-unmoved)[:_BLOCKS_TRIED]
    shifted = np.array([other.errors_when_shifted(blocks) for other in others])
    # The arm's shadow moves much like the hand, but changes only the brightness of the table.
    hue = np.mean([other.hue_errors() for other in others], axis=0) / unmoved
    solidity = 0.4 + 0.6 * (hue[blocks] / 0.02).clip(0, 1)

    def evidence(errors: Floats) -> Floats:
        return np.asarray((np.log(unmoved[blocks] / (errors + noise)) - _CHANCE).clip(0, 3))

    by_pause, pauses = evidence(shifted), np.arange(len(others))

    def best_of(family: Viewpoints) -> Match:
        nearness = _near_the_hand(BLOCKS, family)
        weights = solidity * nearness[blocks]
        shifts = shift_index((family.jacobians @ moves.T).swapaxes(1, 2))
        shortlist = np.argsort(-(by_pause @ weights)[pauses, shifts].sum(1))[:_SHORTLIST]
        votes = weights * evidence(shifted[pauses, shifts[shortlist]].mean(1))
        best = votes.sum(1).argmax()
        # With the wrong delay, or the wrong robot, the last picture does not show the hand back.
        score = votes[best].sum() * np.clip(1.2 - np.divide(*changes @ nearness), least, 1)
        if family.near_miss:
            score = (0.6 if held else 0.8) * score - 2
        elif family is not families[0]:
            score -= 1.5 if held else 0.5  # Noise and parallax score a little with any viewpoint.
        jacobian = family.jacobians[shortlist[best]]
        hand = np.average(BLOCKS[blocks], 0, votes[best] + 1e-9) + jacobian @ moves[-1]
        return Match(score, family, jacobian, last.carry(hand), pictures[-1])

    return max(map(best_of, families), key=lambda each: each.score)


def _near_the_hand(points: Floats, family: Viewpoints) -> Floats:
    """From 0.2 to 1. Above the hand is its arm, which counts fully."""
    across, below = ((points - SIZE / 2 - family.hand) @ family.orientation.matrix).T
    return np.asarray(0.2 + 0.8 * np.exp(-((across / 35) ** 2) - (below.clip(0) / 23) ** 2))


class DelaySearch:
    """Tries ever longer delays as the frames for them arrive. Times are on the monotonic clock."""

    def __init__(self, families: Sequence[Viewpoints], longest: float, may_be_held: bool) -> None:
        """Past the `longest` delay that can be waited for, one is sought only roughly."""
        self._families, self._may_be_held = families, may_be_held
        self._waited_for, self._longest = longest, longest + _SEARCHED_BEYOND
        self._pauses: list[tuple[float, Vector]] = []
        self._times: list[float] = []
        self._pictures: list[Frame] = []
        self._tried: list[int] = []
        self._next_delay = 0.0
        self.best: Match | None = None
        self.delay = 0.0
        """Of the best match."""
        self.changed = False

    def pause(self, position: Vector, now: float) -> None:
        self._pauses.append((now - _SETTLED, position))

    def see(self, picture: Frame, stamped: float) -> None:
        if not self._times or stamped > self._times[-1]:
            self._times.append(stamped)
            self._pictures.append(picture)

    @property
    def may_go_on(self) -> bool:
        """The pause has outlasted the time between two frames, so one of them will show it."""
        since = self._times[bisect_left(self._times, self._pauses[-1][0]) :]
        return len(since) >= 2 and since[-1] >= self._pauses[-1][0] + DWELL

    def search(self) -> bool:
        """After the last pause: try one more delay if its frames are here. True once it is over."""
        times, positions = zip(*self._pauses, strict=True)
        frames = self._tried
        while frames == self._tried:  # With few frames a second, several delays pick the same ones.
            delay = self._next_delay
            frames = [bisect_left(self._times, time + delay) for time in times]
            if frames[-1] == len(self._times):
                return False
            self._next_delay += DWELL if delay < self._waited_for else 3 * DWELL
        self._tried, pictures = frames, [self._pictures[i] for i in frames]
        found = match(pictures, positions, self._families, self._may_be_held)
        self.changed |= found is not None
        if found and found.score > self._score_to_beat(delay):
            self.best, self.delay = found, delay
        return delay >= min(self.delay + self._patience(), self._longest) - 1e-6

    def _score_to_beat(self, delay: float) -> float:
        """Among so many delays some score by chance, so a distant one must be clearly better."""
        if self.best is None:
            return _WEAK
        if delay >= self.delay + _LEG_SECONDS:
            return 1.6 * self.best.score
        # For a camera that is late at all, too long a wait is better than too short a one.
        return (1.0 if self.delay else 1.15) * self.best.score

    def _patience(self) -> float:
        """How much further a better match is looked for. A delay that is wrong by a leg or two
        can look, faintly, like any viewpoint."""
        score = self.best.score if self.best else 0.0
        if self.best and self.best.family is not self._families[0]:
            return _LEG_SECONDS if score >= 2 * STRONG else self._longest
        if score >= STRONG:
            return 3 * DWELL if self.delay else DWELL
        return _LEG_SECONDS if score >= STRONG / 2 else self._longest
