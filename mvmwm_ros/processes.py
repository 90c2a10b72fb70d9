"""What comes before a run's nodes, and those as child processes where there is no `ros2 launch`.

The launch file uses it too, so it imports only the standard library.
"""

import errno
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from mvmwm_core.errors import ConfigError
from mvmwm_ros.graph import PARENT_VARIABLE, NodeSpec

_GRACE = 5.0
_NODES = "mvmwm_ros.nodes"


def claim(namespace: str) -> None:
    """Until this process ends, no other on this machine can launch a graph in `namespace`."""
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    with socket.socket(socket.AF_UNIX) as lock:
        try:
            lock.bind(f"\0mvmwm/{domain}{namespace}")  # A name that the kernel keeps, and no file.
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            raise ConfigError(
                f"a graph already runs in {namespace}; end it, or give this one another namespace"
            ) from None
        lock.detach()


def check_parameters(spec: NodeSpec, program: Sequence[str] = ()) -> list[str]:
    """Refuse a bad parameter file before any node starts, or else return the node's arguments with
    the file's values in them. `program` is `mvmwm_node`."""
    command = [*(program or (sys.executable, "-m", _NODES)), "--check", *spec.arguments]
    check = subprocess.run(
        command, env=os.environ | spec.environment, capture_output=True, text=True
    )
    if check.returncode:
        raise ConfigError(check.stderr.strip().removeprefix("error: "))
    return check.stdout.splitlines()


def spawn(spec: NodeSpec, module: str = _NODES) -> "subprocess.Popen[bytes]":
    """What it prints goes to standard error. Ctrl-C reaches only us, and `end` passes it on."""
    environment = {"RCUTILS_CONSOLE_OUTPUT_FORMAT": "[{name}] {message}", **os.environ}
    environment |= spec.environment | {PARENT_VARIABLE: str(os.getpid())}
    command = [sys.executable, "-m", module, *spec.arguments]
    return subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=2, process_group=0
    )


def end(processes: Sequence["subprocess.Popen[bytes]"]) -> None:
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + _GRACE
    for process in processes:
        try:
            process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def running(specs: Iterable[NodeSpec]) -> Iterator[dict[str, "subprocess.Popen[bytes]"]]:
    processes = {}
    try:
        for spec in specs:
            processes[spec.name] = spawn(spec)
        yield processes
    finally:
        end(list(processes.values()))


def run_until_one_ends(specs: Sequence[NodeSpec]) -> tuple[str, int]:
    """The name and exit status of the first node to end. The others are then ended."""
    with running(specs) as processes:
        while True:
            for spec in specs:
                if not spec.optional and (status := processes[spec.name].poll()) is not None:
                    return spec.name, status
            time.sleep(0.05)
