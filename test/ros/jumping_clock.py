"""Runs a node whose wall clock jumps an hour back on SIGUSR1."""

import signal
import time

from mvmwm_ros.nodes.__main__ import main


def jump(*_):
    before = time.time
    time.time = lambda: before() - 3600


signal.signal(signal.SIGUSR1, jump)
main()
