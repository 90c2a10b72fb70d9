"""`mvmwm bench`. Each package registers its own benchmarks, as it does its commands."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points

import tyro

from mvmwm_core.arguments import parse
from mvmwm_core.errors import ConfigError

Figures = Iterator[tuple[str, float]]

_ONLY_WHEN_NAMED = ("commands", "games", "gpu", "scale", "soak")


@dataclass(frozen=True)
class Bench:
    """Time the learner, the simulator, the policy and the ROS graph. Run nothing else meanwhile."""

    parts: tyro.conf.Positional[tuple[str, ...]] = ()
    """By default all that are installed, of decoding, learning, policy, ros, simulator and
    training. Only when named: commands, games; gpu, which checks and times the GPU path and
    includes gpu_learning and gpu_training; scale, which writes 28 GB; and soak, which takes
    30 minutes."""
    json: bool = False
    """Print one JSON object and nothing else."""


def timings(work: Callable[[], object], seconds: float, at_least: int = 3) -> list[float]:
    """Return how long each call took, after one to warm up."""
    work()
    taken: list[float] = []
    while len(taken) < at_least or sum(taken) < seconds:
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return taken


def median_ms(work: Callable[[], object], seconds: float = 1.0) -> float:
    return 1000 * statistics.median(timings(work, seconds))


def main(arguments: Sequence[str]) -> int:
    options = parse(Bench, "bench", arguments)
    known = {point.name: point for point in entry_points(group="mvmwm.benchmarks")}
    if unknown := set(options.parts) - known.keys():
        raise ConfigError(f"there is no benchmark {min(unknown)!r}; choose from {', '.join(known)}")
    figures = {}
    for part in options.parts or [name for name in known if not name.startswith(_ONLY_WHEN_NAMED)]:
        try:
            for name, value in known[part].load()():
                figures[name] = float(f"{value:.4g}")
                print(
                    f"{name:36}{figures[name]:g}", file=sys.stderr if options.json else sys.stdout
                )
        except ModuleNotFoundError as error:
            if options.parts:
                raise
            print(f"skipped {part}: {error.name} is not installed", file=sys.stderr)
    if options.json:
        print(json.dumps(figures))
    return 0
