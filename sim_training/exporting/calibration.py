"""Finds how much surprise means that a policy can't see."""

from collections.abc import Sequence

import numpy as np

_SEEING, _BLIND = 0.995, 0.03
"""These are quantiles of the episodes' greatest surprise."""
_LEAST_MARGIN = 1.25


def surprise_limit(seeing: Sequence[float], blind: Sequence[float]) -> float:
    """Put it midway between the two kinds of episode on a log scale, but above those that see."""
    low = np.quantile(seeing, _SEEING)
    high = np.quantile(blind, _BLIND) if len(blind) else low
    return float(max(_LEAST_MARGIN * low, np.sqrt(low * high)))
