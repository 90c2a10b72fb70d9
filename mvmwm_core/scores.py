"""A success rate with its uncertainty."""


def wilson_interval(successes: int, episodes: int) -> tuple[float, float]:
    """Return the 95% interval of a rate. Unlike the normal one, it holds near 0 and 1."""
    from scipy.stats import binomtest  # This takes a while, and `--help` need not wait for it.

    low, high = binomtest(successes, episodes).proportion_ci(method="wilson")
    return float(low), float(high)


def score(successes: int, episodes: int) -> dict[str, object]:
    """Return the keys that every `--json` result starts with."""
    interval = [round(bound, 4) for bound in wilson_interval(successes, episodes)]
    return {"success_rate": successes / episodes, "episodes": episodes, "interval": interval}


def describe(successes: int, episodes: int) -> str:
    low, high = wilson_interval(successes, episodes)
    rate = successes / episodes
    return f"{successes} of {episodes} succeeded: {rate:.1%} (95% interval {low:.1%} to {high:.1%})"
