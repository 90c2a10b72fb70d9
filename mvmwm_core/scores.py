"""A success rate with its uncertainty."""

import math

_Z = 1.959964


def wilson_interval(successes: int, episodes: int) -> tuple[float, float]:
    """The 95% interval of a rate; unlike the normal one, it holds near 0 and 1.

    SciPy has it too, but importing its statistics would add half a second to every command.
    """
    centre = successes + _Z**2 / 2
    spread = _Z * math.sqrt(successes * (episodes - successes) / episodes + _Z**2 / 4)
    total = episodes + _Z**2
    return max(0.0, (centre - spread) / total), min(1.0, (centre + spread) / total)


def score(successes: int, episodes: int) -> dict[str, object]:
    """The keys that every `--json` result starts with."""
    interval = [round(bound, 4) for bound in wilson_interval(successes, episodes)]
    return {"success_rate": successes / episodes, "episodes": episodes, "interval": interval}


def describe(successes: int, episodes: int) -> str:
    low, high = wilson_interval(successes, episodes)
    rate = successes / episodes
    return f"{successes} of {episodes} succeeded: {rate:.1%} (95% interval {low:.1%} to {high:.1%})"
