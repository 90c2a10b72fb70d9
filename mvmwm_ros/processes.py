"""Runs the node list as child processes, where `ros2 launch` is not to be had."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from mvmwm_ros.graph import PARENT_VARIABLE, NodeSpec

_GRACE = 5.0


def spawn(spec: NodeSpec, module: str = "mvmwm_ros.nodes") -> "subprocess.Popen[bytes]":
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
