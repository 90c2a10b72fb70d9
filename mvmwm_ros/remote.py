"""The operator's side of a running graph: call a service, and wait for what comes of it."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.msg import SetParametersResult
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from std_msgs.msg import String
from std_srvs.srv import Trigger

from mvmwm_core.errors import MvmwmError
from mvmwm_ros import messages, names
from mvmwm_ros.nodes.base import BEST_EFFORT, LATCHED, RELIABLE
from mvmwm_ros.safety.dispatch import JOBS
from mvmwm_ros.safety.protocol import ArmStatus, PolicyStatus

_SILENCE, _AGAIN, _BEAT = 5.0, 0.25, 0.05
_TRIES = 3
_STOP, _SINCE_STOP = names.service("stop"), names.service("since_stop")
_JOBS = {names.service(job, attended) for job in JOBS for attended in (False, True)}
_SIMULATED = (names.SIM_RESET, names.SIM_OUTCOME)


class GraphError(MvmwmError):
    """The graph is not there, or refuses."""


class Silence(GraphError):
    """A node was asked, and may yet do it."""


class Overtaken(GraphError):
    """A `stop` came after the operator had asked for a job, and before that job moved."""


class Remote:
    """It spins `node` itself, and only while it waits."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.arm: ArmStatus | None = None
        self.policy: PolicyStatus | None = None
        self.asked_at: float | None = None
        """When the operator asked for the next job, on the monotonic clock, if that was before it
        is begun here. Any `stop` since then cancels it."""
        self._heard_at = 0.0
        self._clients: dict[str, Any] = {}
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(node)
        self._beats = node.create_publisher(String, names.OPERATOR, BEST_EFFORT)
        node.create_subscription(DiagnosticStatus, names.STATUS, self._on_arm, LATCHED)
        node.create_subscription(DiagnosticStatus, names.POLICY_STATUS, self._on_policy, RELIABLE)

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline:
                return False
            self._executor.spin_once(timeout_sec=0.02)
        return True

    def call(
        self, service: str, seconds: float = 10.0, asked_at: float | None = None
    ) -> Trigger.Response:
        """Until a node has discovered a client, DDS drops its requests, or only their answers.

        Clients are discovered in the order that they were made. So a younger one first asks a
        harmless question until it is answered. `stop` can't wait, but is itself harmless to repeat.
        """
        asked_at = asked_at or time.monotonic()
        if service not in self._clients:
            both = (service, names.SIM_OUTCOME if service in _SIMULATED else _SINCE_STOP)
            self._clients[service] = [self.node.create_client(Trigger, name) for name in both]
        client, scout = self._clients[service]
        self._await_server(client, seconds)
        if service == _STOP:
            return self._ask(client, Trigger.Request())
        if service in _JOBS:
            self._check_no_stop(scout, asked_at)
        else:
            self._ask(scout, Trigger.Request())
        return self._ask(client, Trigger.Request(), every=_SILENCE)

    def begin(self, service: str, patience: float = 0.0, attended: bool = False) -> str:
        """Call one of the arm's services, for `patience` seconds while it refuses; name its job.

        Unless it is `attended`, the job runs to its end whatever becomes of this process.
        """
        name, began = names.service(service, attended), time.monotonic()
        asked_at, self.asked_at = self.asked_at or began, None
        while not (response := self.call(name, max(patience, 10), asked_at)).success:
            if time.monotonic() > began + patience:
                raise GraphError(f"{service} was refused: {response.message}")
            self.wait(lambda: False, 0.1)
        if attended:  # It has not moved yet, and the request may have been slower than a `stop`.
            try:
                self._check_no_stop(self._clients[name][1], asked_at)
            except Overtaken:
                self.call(_STOP)
                raise
        return str(response.message)

    def outcome(self, job: str, attended: bool = False) -> ArmStatus:
        """Wait for a job to end; the arm node bounds how long that takes."""
        self._heard_at = time.monotonic()
        while time.monotonic() - self._heard_at <= _SILENCE:
            if attended:
                self._beats.publish(String(data=job))
            if self.wait(lambda: self.arm and self.arm.job == job and not self.arm.active, _BEAT):
                assert self.arm is not None
                return self.arm
        raise Silence("the arm node went silent")

    def run(self, service: str, patience: float = 0.0) -> ArmStatus:
        """A whole job. If this process is interrupted or loses track of it, it stops the arm. If
        it is killed or frozen, the arm node misses its heartbeat and halts."""
        try:
            return self.outcome(self.begin(service, patience, attended=True), attended=True)
        except KeyboardInterrupt:
            self.call(_STOP, 1.0)
            raise
        except Silence:
            with suppress(GraphError):  # A frozen arm node finds the request when it wakes.
                self.call(_STOP, 1.0)
            raise

    def set(
        self, node: str, name: str, value: object, seconds: float = 10.0
    ) -> SetParametersResult:
        """Change a parameter of a running node."""
        client = self.node.create_client(SetParameters, f"{node}/set_parameters")
        try:
            self._await_server(client, seconds)
            parameter = Parameter(name, value=value).to_parameter_msg()
            return self._ask(client, SetParameters.Request(parameters=[parameter])).results[0]
        finally:
            self.node.destroy_client(client)

    def _await_server(self, client: Any, seconds: float) -> None:
        if not self.wait(client.service_is_ready, seconds):
            raise GraphError(
                f"nothing offers {client.service_name}; is the graph running, in this namespace?"
            )

    def _check_no_stop(self, scout: Any, asked_at: float) -> None:
        """Two durations are compared, so the arm's machine may have any clock. A slow answer
        makes the last `stop` seem later than it was, and so the question is repeated."""
        for _ in range(_TRIES):
            if float(self._ask(scout, Trigger.Request()).message) > time.monotonic() - asked_at:
                return
        raise Overtaken("`stop` was called after this was asked for, so nothing has moved")

    def _ask(self, client: Any, request: Any, every: float = _AGAIN) -> Any:
        """Again `every` so many seconds, until it is answered."""
        for _ in range(round(_SILENCE / every)):
            future = client.call_async(request)
            if self.wait(future.done, every):
                return future.result()
        raise Silence(f"{client.service_name} did not answer")

    def _on_arm(self, message: DiagnosticStatus) -> None:
        self.arm = messages.to_status(message, ArmStatus)
        if self.arm.state != "idle":  # An idle one has been restarted, and has lost our job.
            self._heard_at = time.monotonic()

    def _on_policy(self, message: DiagnosticStatus) -> None:
        self.policy = messages.to_status(message, PolicyStatus)
