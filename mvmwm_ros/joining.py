"""How each of our processes starts ROS."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import rclpy
from rclpy.signals import SignalHandlerOptions

_PORTS = "fast*_port*[0-9]"
_INITIALISED = 2
"""What Boost writes into a shared segment's first word, once the segment is whole."""
_MAKING_SECONDS = 1.0


def start_ros(arguments: Sequence[str] = ()) -> None:
    """ROS outlives a signal, or the arm could not be told to stop."""
    # A process that is killed while Fast DDS makes a port leaves it half made, and from then on
    # whoever opens that port hangs.
    if suspects := half_made_ports():
        time.sleep(_MAKING_SECONDS)
        for path, _ in suspects & half_made_ports():
            with suppress(OSError):
                path.unlink()
    rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)


def half_made_ports() -> set[tuple[Path, int]]:
    """Fast DDS's in shared memory, each with the time of its last change."""
    found = set()
    for path in Path("/dev/shm").glob(_PORTS):
        with suppress(OSError), path.open("rb") as file:
            if int.from_bytes(file.read(4), "little") < _INITIALISED:
                found.add((path, path.stat().st_ctime_ns))
    return found
