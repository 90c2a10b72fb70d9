"""Questions whose answers move a robot. Keys typed before a question are never its answer."""

import os
import select
import termios
from collections import deque

_QUIET = 0.25
"""Seconds without a line before a question appears, so that a held or doubled Enter counts once."""


class Questions:
    """A file or a pipe that holds answers before the first question is a script's, and they are
    taken in order. Whatever comes later may be a person's, as through `ssh` or `docker exec -i`."""

    def __init__(self, descriptor: int = 0) -> None:
        self._input, self._terminal = descriptor, os.isatty(descriptor)
        self._script = deque(() if self._terminal else self._waiting().splitlines())

    def ask(self, question: str) -> str:
        """Raises `EOFError` when the input has ended."""
        if not self._script:
            self._discard()
        print(question, end="", flush=True)
        line = self._script.popleft() if self._script else self._line()
        return line.decode("utf-8-sig", errors="replace").strip()

    def _discard(self) -> None:
        if not self._terminal:
            self._waiting()
            return
        while self._ready(_QUIET) and self._waiting():
            pass
        termios.tcflush(self._input, termios.TCIFLUSH)  # A line that has no Enter yet.

    def _ready(self, seconds: float) -> bool:
        return bool(select.select([self._input], [], [], seconds)[0])

    def _waiting(self) -> bytes:
        return os.read(self._input, 2**16) if self._ready(0) else b""

    def _line(self) -> bytes:
        line = b""
        while (byte := os.read(self._input, 1)) not in (b"\n", b""):
            line += byte
        if not (line or byte):
            raise EOFError
        return line
