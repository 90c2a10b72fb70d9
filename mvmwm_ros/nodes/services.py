"""The arm's services. Unlike an executor, this takes every waiting request before it answers any,
and keeps the time at which each was sent."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node
from rclpy.service import Service
from std_srvs.srv import Trigger

from mvmwm_ros import names
from mvmwm_ros.safety.dispatch import JOBS, Request


class _NotSpun(CallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False


class Services:
    def __init__(self, node: Node) -> None:
        plain = [(name, False) for name in (*JOBS, "stop", "check_start", "since_stop")]
        self._services = {
            (name, attended): node.create_service(
                Trigger, names.service(name, attended), None, callback_group=_NotSpun()
            )
            for name, attended in [*((name, True) for name in JOBS), *plain]
        }

    def take(self) -> Iterator[Request]:
        for (name, attended), service in self._services.items():
            while header := service.handle.service_take_request(Trigger.Request)[1]:
                answer = partial(_answer, service, header)
                yield Request(name, header.source_timestamp / 1e9, time.time(), answer, attended)


def _answer(service: Service, header: Any, success: bool, message: str) -> bool:
    """When DDS has not yet discovered the client, rclpy drops the answer with a warning."""
    with warnings.catch_warnings(record=True) as dropped:
        warnings.simplefilter("always")
        service.send_response(Trigger.Response(success=success, message=message), header)
    return not any("failed to send response" in str(warning.message) for warning in dropped)
