"""Episode seeds, built so that evaluation never meets an episode of training."""

from enum import IntEnum
from typing import Annotated

from msgspec import Meta

Seed = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Split(IntEnum):
    DEMO = 0
    RANDOM = 1
    TRAIN = 2
    VALIDATION = 3
    """The evaluations during training play these."""
    TEST = 4
    """`mvmwm eval` and `mvmwm demo` play these."""
    STILL = 5


def episode_seed(split: Split, seed: int, index: int) -> int:
    """Return a different integer for each split, non-negative seed and index below 2**32."""
    return (seed << 32 | index) << 8 | split
