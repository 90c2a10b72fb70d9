"""The one schema of an episode, from a simulator or a robot to the losses.

An episode is a dict of columns, each with one row for each step. A row holds an observation
together with the action that led to it. The letters are those of `mvmwm_core.models`.

    pictures        (V, S, S, 3) uint8   Each camera's RGB image.
    action          (A,)                 The action that led here; zeros in the first row.
    terminal        bool                 The episode ended here, other than by running out of time.
    proprioception  (7,)                 The tool's pose, for a policy that takes it.

The `LABELS` may each be absent:

    reward          float                The reward that was received on arrival.
    expert          (A,)                 The action that the expert would take from here.
    state           (state_size,)        The simulator's state.
    keypoints       (V, K, 2)            Where the task's points are in each image, from -1 to 1.

Each label has a mask, such as `has_reward`, which says in which rows it is known, and the losses
leave the other rows out. An episode needs a mask only if it knows a label in just some of its rows.
A batch has every mask, and also `is_first`, which is set where the recurrent state starts afresh.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mvmwm_core.config import Spaces

Array = NDArray[Any]
Episode = dict[str, Array]

LABELS = ("reward", "expert", "state", "keypoints")
MASKS = {f"has_{label}": label for label in LABELS}


class Column(NamedTuple):
    row_shape: tuple[int, ...]
    dtype: type = np.float32


def batch_columns(
    spaces: Spaces, views: int, labels: Collection[str], keypoints: int = 0
) -> dict[str, Column]:
    """Describe a batch that has this many views and keypoints, and these labels."""
    columns = {
        "pictures": Column((views, spaces.image_size, spaces.image_size, 3), np.uint8),
        "action": Column((spaces.action_size,)),
        "terminal": Column((), bool),
        "is_first": Column((), bool),
        "proprioception": Column((spaces.proprioception_size,)),
        "reward": Column(()),
        "expert": Column((spaces.action_size,)),
        "state": Column((spaces.state_size,)),
        "keypoints": Column((views, keypoints, 2)),
    }
    unwanted = {*LABELS}.difference(labels)
    columns = {k: c for k, c in columns.items() if k not in unwanted and all(c.row_shape)}
    return columns | {mask: Column((), bool) for mask, label in MASKS.items() if label in columns}
