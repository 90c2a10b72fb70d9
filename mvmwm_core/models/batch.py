"""What the losses take and give."""

from torch import Tensor

Batch = dict[str, Tensor]
"""These are sequences (B, T, ...) of the columns that `mvmwm_core.episodes` describes. For control,
`tokens` (B, T, N, D) stand in for the images."""

Metrics = dict[str, Tensor]


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """Average `values` (B, T, ...) over the rows in `mask` (B, T). Without any, the result is 0."""
    assert values.shape[: mask.ndim] == mask.shape, (values.shape, mask.shape)
    per_row = values.numel() // mask.numel()
    weights = mask.reshape(*mask.shape, *[1] * (values.ndim - mask.ndim))
    return (values * weights).sum() / (per_row * mask.sum().clamp(min=1))
