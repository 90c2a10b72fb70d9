"""What the updates learn from."""

from torch import Tensor

Batch = dict[str, Tensor]
"""Sequences (B, T, ...). A row holds an observation, with the action that led to it.

pictures   (V, S, S, 3) uint8; or `tokens` (N, D), the frozen features of the control views
action     (A,) that led here; zeros in an episode's first row
reward     received on arrival
is_first   the recurrent state starts afresh here
terminal   the episode ended here, other than by running out of time
expert     (A,) the expert's action from here, to clone where `clone` is set
state      the simulator's state, and `keypoints` (V, K, 2), its points in each picture

A game has none of the last three. A policy that feels its arm also has `proprioception`.
"""

Metrics = dict[str, Tensor]


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean over the rows in `mask`; 0 if there are none."""
    assert values.shape == mask.shape, (values.shape, mask.shape)
    return (values * mask).sum() / mask.sum().clamp(min=1)
