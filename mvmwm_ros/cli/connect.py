"""How an operator's command joins the running graph."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import rclpy
from rclpy.node import Node

from mvmwm_ros.cli.options import TYPED_AT, GraphOptions
from mvmwm_ros.graph import SIM_ENVIRONMENT, SIM_NAMESPACE, absolute_namespace
from mvmwm_ros.joining import start_ros
from mvmwm_ros.remote import GraphError, Remote

_DISCOVERY = 5.0


@contextmanager
def ros_context(namespace: str) -> Iterator[None]:
    if namespace.startswith(SIM_NAMESPACE):
        os.environ.update(SIM_ENVIRONMENT)
    start_ros()
    # Each ends a command as Ctrl-C does, unless it is ignored, as under nohup.
    fatal = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        rclpy.shutdown()


@contextmanager
def join(options: GraphOptions) -> Iterator[Remote]:
    namespace = absolute_namespace(options.namespace)
    with ros_context(namespace):
        remote = Remote(Node(f"operator_{os.getpid()}", namespace=namespace, enable_rosout=False))
        remote.asked_at = TYPED_AT
        yield remote


@contextmanager
def connect(options: GraphOptions, required: bool = True) -> Iterator[Remote]:
    """Waits a few seconds for the arm and the policy node to be heard."""
    with join(options) as remote:
        if not remote.wait(lambda: remote.arm and remote.policy, _DISCOVERY) and required:
            absent, where = "policy" if remote.arm else "arm", remote.node.get_namespace()
            raise GraphError(f"no {absent} node runs in {where}; launch it, or see --namespace")
        yield remote
