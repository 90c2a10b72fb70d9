"""Ctrl-C and SIGTERM, put off until the work in hand can be saved."""

import logging
import signal
from types import FrameType
from typing import NoReturn

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_log = logging.getLogger(__name__)


class StopRequest:
    """While entered, the first signal is noted; a second Ctrl-C interrupts at once."""

    def __init__(self) -> None:
        self.requested = 0
        """This is the signal's number, or 0 while there has been none."""

    def __enter__(self) -> "StopRequest":
        self._previous = {number: signal.signal(number, self._note) for number in _SIGNALS}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def leave(self) -> NoReturn:
        """Call this after saving. The signal may have gone to another rank only."""
        _log.info("stopped and saved; the same command resumes")
        raise SystemExit(128 + (self.requested or signal.SIGTERM))

    def _note(self, number: int, frame: FrameType | None) -> None:
        # A scheduler and torchrun may each send a SIGTERM.
        if self.requested and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.requested = number
