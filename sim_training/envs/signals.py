"""Signals, for a process that holds a simulator."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker


def leave_stopping_to_parent() -> None:
    """A terminal or a job scheduler signals every process, but the parent decides when to stop."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


@contextmanager
def deaf_children() -> Iterator[None]:
    """Processes started in here, and those that they fork, never hear Ctrl-C."""
    resource_tracker.ensure_running()  # First, as starting it unblocks signals.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def first_interrupt_put_off() -> Iterator[None]:
    """Hold back one Ctrl-C. A process whose parent leaves while it starts prints a traceback."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        yield
    finally:
        if signal.signal(signal.SIGINT, usual) is usual:
            signal.raise_signal(signal.SIGINT)
