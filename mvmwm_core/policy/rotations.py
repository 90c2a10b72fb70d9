"""Rotation vectors: radians, about the axes of the robot's base frame.

An *orientation* is the rotation that takes the tool from pointing down, with its fingers opening
along y, to where it is.
"""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

_DOWN = np.diag([1.0, -1.0, -1.0])


def rotated(orientation: ArrayLike, rotation: ArrayLike) -> NDArray[np.float64]:
    return _vector(_matrix(rotation) @ _matrix(orientation))


def rotation_between(start: ArrayLike, end: ArrayLike) -> NDArray[np.float64]:
    return _vector(_matrix(end) @ _matrix(start).T)


def angle_between(start: ArrayLike, end: ArrayLike) -> float:
    return float(np.linalg.norm(rotation_between(start, end)))


def rotation_towards(start: ArrayLike, end: ArrayLike, most: float) -> NDArray[np.float64]:
    rotation = rotation_between(start, end)
    return rotation / max(1.0, float(np.linalg.norm(rotation)) / most)


def tool_axes(orientation: ArrayLike) -> NDArray[np.float64]:
    """Return the matrix of Franka's tool frame, whose z points out between the fingers."""
    return _matrix(orientation) @ _DOWN


def orientation_of(axes: ArrayLike) -> NDArray[np.float64]:
    """This is the inverse of `tool_axes`."""
    return _vector(np.reshape(axes, (3, 3)) @ _DOWN)


# OpenCV's conversions take microseconds, and spare a policy the import of SciPy.
def _matrix(vector: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(cv2.Rodrigues(np.asarray(vector, np.float64))[0], np.float64)


def _vector(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(cv2.Rodrigues(matrix)[0], np.float64).ravel()
