"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator, Sized
from contextlib import contextmanager
from typing import NoReturn

from tqdm import tqdm


def progress_bar(
    label: str, total: int, unit: str, done: int = 0, shown: bool = True
) -> "tqdm[NoReturn]":
    """Make a bar that shows the time left. In a log file it writes a line every half minute."""
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        desc=label,
        total=total,
        initial=done,
        unit=f" {unit}",
        smoothing=0.02,
        mininterval=interval,
        maxinterval=2 * interval,
        dynamic_ncols=True,
        disable=done >= total or not shown,
    )


@contextmanager
def counting(label: str, episodes: int) -> Iterator[Callable[[Sized], object]]:
    """Show a bar, which is then called with the episodes that have just ended."""
    with progress_bar(label, episodes, "episodes") as bar:
        yield lambda finished: bar.update(len(finished))
