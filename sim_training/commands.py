"""`mvmwm train`, `export` and `eval`. Each imports what it needs only when it runs."""

from collections.abc import Sequence


def train(arguments: Sequence[str]) -> int:
    """Train a policy in simulation; the same command again resumes."""
    from sim_training.cli.train import main

    return main(arguments)


def export(arguments: Sequence[str]) -> int:
    """Write a run's policy as a bundle, checked against PyTorch."""
    from sim_training.cli.export import main

    return main(arguments)


def evaluate(arguments: Sequence[str]) -> int:
    """Measure a policy's success rate in simulation."""
    from sim_training.cli.evaluate import main

    return main(arguments)
