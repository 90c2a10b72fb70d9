"""Textures made from a random generator, so that no two episodes share one."""

from collections.abc import Callable
from typing import Any, Literal

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Pattern = Literal["plain", "clouds", "stripes", "checks", "patches", "wood", "dots", "cells"]
_Field = NDArray[Any]

SIZE = 64
_Y, _X = np.mgrid[0 : 1 : SIZE * 1j, 0 : 1 : SIZE * 1j]


def texture(pattern: Pattern, colour: _Field, contrast: float, rng: Generator) -> NDArray[np.uint8]:
    """Blend `colour`, in 0...1, towards another by the pattern, as (SIZE, SIZE, 3)."""
    blend = contrast * _PATTERNS[pattern](rng)[..., None]
    other = (rng.random() + rng.normal(0, 0.15, 3)).clip(0, 1)
    return np.asarray(255 * (colour + blend * (other - colour)), np.uint8)


def _clouds(rng: Generator) -> _Field:
    coarse, fine = (rng.random((side, side)) for side in (rng.integers(3, 9), rng.integers(9, 48)))
    return np.asarray(0.6 * cv2.resize(coarse, (SIZE, SIZE)) + 0.4 * cv2.resize(fine, (SIZE, SIZE)))


def _across(rng: Generator) -> _Field:
    angle = rng.uniform(0, np.pi)
    return np.asarray(rng.uniform(2, 10) * (np.cos(angle) * _X + np.sin(angle) * _Y))


def _patches(rng: Generator) -> _Field:
    field = np.zeros((SIZE, SIZE))
    for top, left, height, width in rng.integers((0, 0, 2, 2), (SIZE, SIZE, 28, 28), (12, 4)):
        field[top : top + height, left : left + width] = rng.random()
    return field


def _nearest(rng: Generator) -> tuple[_Field, _Field]:
    """Return each pixel's distance to the nearest of some random points, and that one's value."""
    x, y, value = rng.random((3, 20))
    distances = np.hypot(_X[..., None] - x, _Y[..., None] - y)
    return distances.min(-1), value[distances.argmin(-1)]


_PATTERNS: dict[Pattern, Callable[[Generator], _Field]] = {
    "plain": lambda rng: np.zeros((SIZE, SIZE)),
    "clouds": _clouds,
    "stripes": lambda rng: _across(rng) % 1 < rng.uniform(0.1, 0.6),
    "checks": lambda rng: (
        (np.floor(_X * rng.integers(2, 9)) + np.floor(_Y * rng.integers(2, 9))) % 2
    ),
    "patches": _patches,
    "wood": lambda rng: (_across(rng) + 1.5 * _clouds(rng)) % 1,
    "dots": lambda rng: _nearest(rng)[0] < rng.uniform(0.02, 0.07),
    "cells": lambda rng: _nearest(rng)[1],
}
