"""Runs one node: `python -m mvmwm_ros.nodes NAME --ros-args ...`, or `mvmwm_node NAME ...`.

With `--check` before the name, it only checks the parameter files, and prints what ROS would get.
"""

import json
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from mvmwm_core.cli import run
from mvmwm_core.errors import ConfigError
from mvmwm_ros.graph import LAUNCHED_VARIABLE, NODES, PARENT_VARIABLE
from mvmwm_ros.parameter_files import without_parameter_files


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until there is a node, there is nothing to save.
    try:
        status = run(_check if sys.argv[1:2] == ["--check"] else _spin, sys.argv[1:])
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    # Without destructors: MoveItPy's crashes, and the node has closed what matters.
    os._exit(status)


def _check(arguments: Sequence[str]) -> int:
    print(*_for_ros(arguments[1:]), sep="\n")
    return 0


def _for_ros(arguments: Sequence[str]) -> list[str]:
    if not arguments or arguments[0] not in NODES:
        raise ConfigError(f"name a node: {', '.join(NODES)}")
    return without_parameter_files(arguments, json.loads(os.environ.get(LAUNCHED_VARIABLE, "null")))


def _spin(arguments: Sequence[str]) -> int:
    from mvmwm_ros.joining import start_ros
    from mvmwm_ros.nodes.base import SIGNALS

    if parent := os.environ.get(PARENT_VARIABLE):
        threading.Thread(target=_end_with, args=[int(parent)], daemon=True).start()
    arguments = _for_ros(arguments)
    try:
        start_ros(arguments)
    except RuntimeError as error:
        raise ConfigError(f"ROS did not start: {error}") from error
    node = getattr(import_module(f"mvmwm_ros.nodes.{arguments[0]}"), NODES[arguments[0]].node)()
    try:
        for number in SIGNALS:
            signal.signal(number, signal.default_int_handler)
        node.run()
    finally:
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        node.close()
        # Tell the others that we are gone, which they would otherwise take many seconds to learn.
        node.destroy_node()
    return 0


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()
