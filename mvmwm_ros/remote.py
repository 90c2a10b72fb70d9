"""The operator's side of a running graph: call a service, and wait for what comes of it."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from std_srvs.srv import Trigger

from mvmwm_core.errors import MvmwmError
from mvmwm_ros import messages, names
from mvmwm_ros.nodes.base import LATCHED, RELIABLE
from mvmwm_ros.safety.protocol import ArmStatus, PolicyStatus

_SILENCE, _AGAIN = 5.0, 0.25
_STOP, _SIMULATED = names.service("stop"), (names.SIM_RESET, names.SIM_OUTCOME)


class GraphError(MvmwmError):
    """The graph is not there, or refuses."""


class Silence(GraphError):
    """A node was asked, and may yet do it."""


class Remote:
    """It spins `node` itself, and only while it waits."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.arm: ArmStatus | None = None
        self.policy: PolicyStatus | None = None
        self._heard_at = 0.0
        self._clients: dict[str, Any] = {}
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        node.create_subscription(DiagnosticStatus, names.STATUS, self._on_arm, LATCHED)
        node.create_subscription(DiagnosticStatus, names.POLICY_STATUS, self._on_policy, RELIABLE)

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                return False
            self._executor.spin_once(timeout_sec=0.02)
        return True

    def call(self, service: str, seconds: float = 10.0) -> Trigger.Response:
        """Until a node has discovered a client, DDS drops its requests, or only their answers.

        Clients are discovered in the order that they were made. So a younger one first asks a
        harmless question until it is answered. `stop` can't wait, but is itself harmless to repeat.
        """
        if service not in self._clients:
            question = names.SIM_OUTCOME if service in _SIMULATED else names.service("check_start")
            both = (service, question)
            self._clients[service] = [self.node.create_client(Trigger, name) for name in both]
        (client, scout), name = self._clients[service], self.node.resolve_service_name(service)
        if not self.wait(client.service_is_ready, seconds):
            raise GraphError(f"nothing offers {name}; is the graph running, in this namespace?")
        request = Trigger.Request()
        if service == _STOP:
            response = self._ask(client, request)
        else:
            response = self._ask(scout, request) and self._ask(client, request, every=_SILENCE)
        if response is None:
            raise Silence(f"{name} did not answer")
        return response

    def begin(self, service: str, patience: float = 0.0) -> str:
        """Call one of the arm's services, for `patience` seconds while it refuses; name its job."""
        deadline = time.monotonic() + patience
        while not (response := self.call(names.service(service), max(patience, 10))).success:
            if time.monotonic() > deadline:
                raise GraphError(f"{service} was refused: {response.message}")
            self.wait(lambda: False, 0.1)
        return str(response.message)

    def outcome(self, job: str) -> ArmStatus:
        """Wait for a job to end; the arm node bounds how long that takes."""
        self._heard_at = time.monotonic()
        while not self.wait(lambda: self.arm and self.arm.job == job and not self.arm.active, 0.5):
            if time.monotonic() - self._heard_at > _SILENCE:
                raise Silence("the arm node went silent")
        assert self.arm is not None
        return self.arm

    def run(self, service: str, patience: float = 0.0) -> ArmStatus:
        """A whole job. If this process is interrupted or loses track of it, the arm is stopped."""
        try:
            return self.outcome(self.begin(service, patience))
        except KeyboardInterrupt:
            self.call(_STOP, 1.0)
            raise
        except Silence:
            with suppress(GraphError):  # A frozen arm node finds the request when it wakes.
                self.call(_STOP, 1.0)
            raise

    def _ask(self, client: Any, request: Any, every: float = _AGAIN) -> Any:
        """Again `every` so many seconds, until it is answered. None if it never is."""
        for _ in range(round(_SILENCE / every)):
            future = client.call_async(request)
            if self.wait(future.done, every):
                return future.result()
        return None

    def _on_arm(self, message: DiagnosticStatus) -> None:
        self.arm = messages.to_status(message, ArmStatus)
        if self.arm.state != "idle":  # An idle one has been restarted, and has lost our job.
            self._heard_at = time.monotonic()

    def _on_policy(self, message: DiagnosticStatus) -> None:
        self.policy = messages.to_status(message, PolicyStatus)
