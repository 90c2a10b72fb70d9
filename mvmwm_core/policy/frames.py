"""From a camera's frame to the square picture that a policy was trained on."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from mvmwm_core.errors import InputError

Frame = NDArray[np.uint8]
Point = tuple[float, float]
"""(x, y) runs right and down, in pixels. As in OpenCV, (0, 0) is the top left pixel's middle."""

MAX_SIDE = 8192


class Crop(NamedTuple):
    """A policy sees this square of a frame, which is given in pixels."""

    top: int
    left: int
    side: int

    def cut(self, frame: Frame, size: int) -> Frame:
        """Cut the square out, and resize it to `size` with antialiasing."""
        top, left, side = self
        square = frame[top : top + side, left : left + side]
        method = cv2.INTER_AREA if side >= size else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(square, (size, size), interpolation=method), np.uint8)

    def to_frame(self, x: float, y: float) -> Point:
        """Convert a place in the square, whose edges are at -1 and 1, to the frame's pixels."""
        half = self.side / 2
        return self.left + (x + 1) * half - 0.5, self.top + (y + 1) * half - 0.5


def preprocess(frame: Frame, size: int, trained_fov: float, fov: float | None = None) -> Frame:
    """Return the image that a policy sees of a frame; see `crop_of`."""
    return crop_of(frame, trained_fov, fov).cut(frame, size)


def crop_of(frame: Frame, trained_fov: float, fov: float | None = None) -> Crop:
    """Find the centre square of an RGB frame.

    `fov` is the camera's field of view across its shorter side, in degrees. Where it is known and
    wider than the trained one, the square shrinks to the trained one.
    """
    if not isinstance(frame, np.ndarray):
        raise InputError(f"a frame is a NumPy array, not a {type(frame).__name__}")
    if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3:
        raise InputError(f"a frame is uint8 RGB, H x W x 3, not {frame.dtype} {frame.shape}")
    height, width, _ = frame.shape
    if not (0 < height <= MAX_SIDE and 0 < width <= MAX_SIDE):
        raise InputError(f"a frame has 1 to {MAX_SIDE} pixels a side, not {width} x {height}")
    side = min(height, width)
    if fov is not None:
        if not 1 < fov < 180:
            raise InputError(f"a field of view is between 1 and 180 degrees, not {fov}")
        zoom = math.tan(math.radians(trained_fov / 2)) / math.tan(math.radians(fov / 2))
        side = max(1, round(side * min(zoom, 1)))
    return Crop((height - side) // 2, (width - side) // 2, side)
