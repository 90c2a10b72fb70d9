"""Signals, for a process that holds a simulator."""

import signal


def leave_stopping_to_parent() -> None:
    """A terminal or a job scheduler signals every process, but the parent decides when to stop."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
