"""What is asked of a driver, by an action or a service, in a form that can be polled."""

from typing import Any, Protocol

from action_msgs.msg import GoalStatus

from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Job


class Goal(Protocol):
    def done(self) -> bool: ...

    def error(self) -> str:
        """Once done: why it failed, or nothing."""

    def cancel(self) -> None: ...


class ActionGoal:
    def __init__(self, client: Any, goal: Any) -> None:
        self._handle: Any = None
        self._result: Any = None
        self._cancelled = False
        client.send_goal_async(goal).add_done_callback(self._on_answer)

    def done(self) -> bool:
        if self._handle is None:
            return False
        return not self._handle.accepted or bool(self._result.done())

    def error(self) -> str:
        if not self._handle.accepted:
            return "the goal was rejected"
        outcome = self._result.result()
        if outcome.status == GoalStatus.STATUS_SUCCEEDED:
            return ""
        return getattr(outcome.result, "error", "") or "the goal was aborted"

    def cancel(self) -> None:
        self._cancelled = True
        if self._handle is not None and self._handle.accepted:
            self._handle.cancel_goal_async()

    def _on_answer(self, future: Any) -> None:
        self._handle = future.result()
        if self._handle.accepted:
            self._result = self._handle.get_result_async()
        if self._cancelled:
            self.cancel()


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


def finish(goal: Goal, reason: Reason, cure: str) -> Job[None]:
    while not goal.done():
        yield
    if error := goal.error():
        raise Halt(reason, f"{error}; {cure}")
