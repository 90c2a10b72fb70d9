"""Which of ros2_control's controllers are active, and bringing them back."""

import time
from collections.abc import Sequence
from typing import Any

from controller_manager_msgs.srv import ListControllers, SetHardwareComponentState, SwitchController
from lifecycle_msgs.msg import State

from mvmwm_ros import names
from mvmwm_ros.backends.goals import ServiceCall, finish
from mvmwm_ros.nodes.base import BaseNode
from mvmwm_ros.safety.protocol import Halt, Reason
from mvmwm_ros.safety.robot import Job

_HARDWARE = "FrankaHardwareInterface"
_ASK_EVERY, _STALE = 0.25, 2.0
_CURE = "release the stop button, check in Desk that FCI is active, and call `recover`"


class Controllers:
    """Only the controller manager knows: an inactive controller offers its action all the same."""

    def __init__(self, node: BaseNode, needed: Sequence[str]) -> None:
        self._needed = list(needed)
        self._hardware = node.create_client(SetHardwareComponentState, names.SET_HARDWARE_STATE)
        self._switch = node.create_client(SwitchController, names.SWITCH_CONTROLLER)
        self._list = node.create_client(ListControllers, names.LIST_CONTROLLERS)
        self._states: dict[str, str] = {}
        self._question: Any = None
        self._asked_at = self._true_at = -_STALE
        node.every(_ASK_EVERY, self._ask)

    def check_active(self, reason: Reason) -> None:
        if time.monotonic() - self._true_at > _STALE:
            raise Halt(reason, f"{self._list.srv_name} does not answer; is the driver running?")
        for name in self._needed:
            if name not in self._states:
                raise Halt(reason, f"{name} is not loaded; see its spawner's log and launch again")
            if self._states[name] != "active":
                raise Halt(reason, f"{name} is {self._states[name]}; {_CURE}")

    def activate(self) -> Job[None]:
        active = State(id=State.PRIMARY_STATE_ACTIVE, label="active")
        hardware = SetHardwareComponentState.Request(name=_HARDWARE, target_state=active)
        yield from finish(
            ServiceCall(self._hardware, hardware, "ok"), Reason.RECOVERY_FAILED, _CURE
        )
        # STRICT refuses if one is active already. BEST_EFFORT says ok even if one stays inactive.
        request = SwitchController.Request(
            activate_controllers=self._needed, strictness=SwitchController.Request.BEST_EFFORT
        )
        switch = ServiceCall(self._switch, request, "ok")
        while not switch.done():
            yield
        switched_at = time.monotonic()
        while self._true_at < switched_at:
            yield
        self.check_active(Reason.RECOVERY_FAILED)

    def _ask(self) -> None:
        if self._question is not None and not self._question.done():
            if time.monotonic() - self._asked_at < _STALE / 2:
                return
            self._list.remove_pending_request(self._question)  # DDS may have lost it.
        self._asked_at = asked_at = time.monotonic()

        def hear(answer: Any) -> None:
            self._states = {each.name: each.state for each in answer.result().controller}
            self._true_at = asked_at

        self._question = self._list.call_async(ListControllers.Request())
        self._question.add_done_callback(hear)
