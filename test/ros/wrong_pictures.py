"""Cameras that are set up wrongly. Each takes the true frames, and gives what would be sent."""

from bisect import bisect_right

import cv2
import numpy as np
from matplotlib.cbook import get_sample_data
from PIL import Image

_RNG = np.random.default_rng(0)


def _noisy(frame):
    return (frame + _RNG.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8)


def _each(change):
    return lambda video, since: np.ascontiguousarray(change(video.frames[-1]))


def _warped(frame, degrees=0, zoom=1):
    matrix = cv2.getRotationMatrix2D(((len(frame) - 1) / 2,) * 2, degrees, zoom)
    return cv2.warpAffine(frame, matrix, frame.shape[:2], borderMode=cv2.BORDER_REPLICATE)


def _bars(frame):
    width = round(0.22 * len(frame))  # An upright phone's 9:16 picture in a wide frame.
    return np.pad(frame[:, width:-width], ((0, 0), (width, width), (0, 0)))


class Video:
    """All that a camera has seen."""

    def __init__(self):
        self.times, self.frames = [], []

    def at(self, time):
        return self.frames[max(0, bisect_right(self.times, time) - 1)]


def late(seconds):
    return lambda video, since: video.at(video.times[-1] - seconds)


def playing(frames, rate=15):
    """Other footage, forwards and backwards for ever, from a moment of its own each episode."""
    loop = [*frames, *frames[::-1]]
    return lambda video, since: _noisy(
        loop[int((video.times[-1] + 7.3 * since) * rate) % len(loop)]
    )


def swaying(photograph):
    """A photograph as a hand-held camera would film it."""
    side = min(photograph.shape[:2])
    square = cv2.resize(photograph[:side, :side], (120, 120), interpolation=cv2.INTER_AREA)
    offsets = 11.5 + 6 * np.sin(np.outer(np.arange(150), (0.13, 0.21)))
    return playing([cv2.getRectSubPix(square, (96, 96), tuple(48 + xy)) for xy in offsets])


WRONG = {
    "mirrored": _each(np.fliplr),
    "flipped": _each(np.flipud),
    "turned_90": _each(lambda frame: np.rot90(frame, -1)),
    "turned_180": _each(lambda frame: np.rot90(frame, 2)),
    "turned_270": _each(np.rot90),
    "tilted_45": _each(lambda frame: _warped(frame, degrees=45)),
    "zoomed": _each(lambda frame: _warped(frame, zoom=2)),
    "bars": _each(_bars),
    "grey": _each(lambda frame: frame[..., [1, 1, 1]]),
    "frozen": lambda video, since: _noisy(video.at(since)),
    "late_2s": late(2.0),
    "face": swaying(np.array(Image.open(get_sample_data("grace_hopper.jpg")))),
}
