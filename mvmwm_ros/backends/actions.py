"""One goal of a ROS action, to be polled."""

from typing import Any

from action_msgs.msg import GoalStatus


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
