"""A gripper that has one goal at a time, each with a deadline."""

import time
from collections.abc import Callable
from typing import Any, Protocol

from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Job


class Goal(Protocol):
    """Something asked of a driver."""

    def done(self) -> bool: ...

    def error(self) -> str:
        """Once done: why it failed, or nothing."""

    def cancel(self) -> None: ...


class Hand:
    """A halt leaves a goal running: cancelling a grasp would drop what it holds."""

    def __init__(self, send: Callable[[bool], Goal], timeout: float) -> None:
        self._send, self._timeout = send, timeout
        self._goal: Goal | None = None

    def check_ready(self) -> None:
        if self._goal is not None and not self._goal.done():
            advice = "wait, or restart its driver and call `recover`"
            raise Halt(Reason.NOT_READY, f"the gripper has not finished its last goal; {advice}")

    def forget(self) -> None:
        """A driver that was restarted never answers for its old goal."""
        self._goal = None

    def grip(self, gripper_open: bool) -> Job[None]:
        self.check_ready()
        self._goal = goal = self._send(gripper_open)
        deadline, verb = time.monotonic() + self._timeout, "open" if gripper_open else "close"
        while not goal.done():
            if time.monotonic() > deadline:
                goal.cancel()
                raise Halt(Reason.GRIPPER_FAILED, f"it did not {verb} in {self._timeout} s")
            yield
        if error := goal.error():
            raise Halt(Reason.GRIPPER_FAILED, f"it could not {verb}: {error}")


class ServiceCall:
    def __init__(self, client: Any, request: Any, ok: str = "success") -> None:
        """`ok` names the response's field that says whether it worked."""
        self._name, self._ok = client.srv_name, ok
        self._future = client.call_async(request)

    def done(self) -> bool:
        return bool(self._future.done())

    def error(self) -> str:
        return "" if getattr(self._future.result(), self._ok) else f"{self._name} refused"

    def cancel(self) -> None:
        """A service can't be cancelled."""


def finish(goal: Goal, reason: Reason) -> Job[None]:
    while not goal.done():
        yield
    if error := goal.error():
        raise Halt(reason, error)
