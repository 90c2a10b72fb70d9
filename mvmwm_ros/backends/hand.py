"""A gripper that has one goal at a time, each with a deadline."""

import time
from collections.abc import Callable

from mvmwm_ros.backends.goals import Goal
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Job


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
