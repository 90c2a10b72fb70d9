"""A chart of success against where the camera was."""

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy.stats import binned_statistic_2d

_BINS = (6, 3)


def draw_view_map(angles: ArrayLike, successes: ArrayLike, title: str) -> Figure:
    """`angles` (N, 2) are each episode's azimuth and elevation, in degrees."""
    (azimuth, elevation), won = np.transpose(angles), np.asarray(successes, bool)
    rates, columns, rows, _ = binned_statistic_2d(azimuth, elevation, 100.0 * won, bins=_BINS)
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    cells = axes.pcolormesh(columns, rows, rates.T, cmap="Blues", vmin=0, vmax=100, alpha=0.6)
    axes.plot(azimuth[won], elevation[won], "k.", label="succeeded")
    axes.plot(azimuth[~won], elevation[~won], "rx", label="failed")
    axes.set(xlabel="azimuth (degrees)", ylabel="elevation (degrees)")
    axes.set_title(title, parse_math=False)
    figure.colorbar(cells, label="success (%)")
    figure.legend(loc="outside lower center", ncols=2)
    return figure
