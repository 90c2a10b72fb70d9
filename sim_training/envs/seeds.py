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
    """The evaluations during training."""
    TEST = 4
    """`mvmwm eval` and `mvmwm demo`."""
    STILL = 5


def episode_seed(split: Split, seed: int, index: int) -> int:
    """A different integer for each split, non-negative user's seed and index below 2**32."""
    return (seed << 32 | index) << 8 | split
