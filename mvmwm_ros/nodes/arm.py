"""The arm node: the only one that commands the robot, and only through the guard."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from diagnostic_msgs.msg import DiagnosticStatus
from msgspec import Meta
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger

from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.bundle import Bundle
from mvmwm_core.policy.manifest import drivable
from mvmwm_ros import messages, names
from mvmwm_ros.backends.requirements import require_packages
from mvmwm_ros.backends.settings import BackendSettings
from mvmwm_ros.nodes.base import LATCHED, RELIABLE, BaseNode, PolicyName
from mvmwm_ros.safety.protocol import ArmStatus, Halt, PolicyStatus, Reason, Report
from mvmwm_ros.safety.site import SIMULATED, Site, read_site
from mvmwm_ros.safety.supervisor import Supervisor

if TYPE_CHECKING:
    from mvmwm_ros.backends.direct import DirectRobot
    from mvmwm_ros.backends.franka import FrankaRobot

_TICK = 0.01
_HEARTBEAT = 0.2


class ArmSettings(BackendSettings, frozen=True, kw_only=True):
    policy: PolicyName = "pick_cup"
    robot: Annotated[Literal["sim", "franka"], Meta(description="sim or franka")] = "sim"
    arm: Annotated[Literal["direct", "moveit"], Meta(description="direct or moveit")] = "direct"
    site: Annotated[str, Meta(description="The site file; a real robot needs one")] = ""


class ArmNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("arm")
        settings = self.settings(ArmSettings)
        if settings.robot == "sim":
            self.require_sim_namespace()
        elif settings.arm != "moveit" or not settings.site:
            raise ConfigError("a real robot needs arm:=moveit and site:=FILE")
        manifest = drivable(Bundle.load(settings.policy).manifest)
        site = read_site(Path(settings.site).expanduser()) if settings.site else SIMULATED
        spec = site.restrict(manifest)
        self._robot = self._connect(settings, site)

        self._statuses = self.create_publisher(DiagnosticStatus, names.STATUS, LATCHED)
        self._reports = self.create_publisher(JointState, names.REPORT, RELIABLE)
        self._supervisor = supervisor = Supervisor(
            self._robot, manifest, spec, settings, self._publish, settings.dry_run
        )
        self.create_subscription(JointState, names.STEP, self._on_step, RELIABLE)
        self.create_subscription(DiagnosticStatus, names.POLICY_STATUS, self._on_policy, RELIABLE)
        for name in ("start", "stop", "home", "release", "recover", "test_motion", "check_start"):
            self.create_service(
                Trigger, names.service(name), self._service(getattr(supervisor, name))
            )
        self.every(_TICK, self._tick)
        self.every(_HEARTBEAT, self._heartbeat)
        dry = ", in a dry run" if settings.dry_run else ""
        self.get_logger().info(
            f"waiting for {self.resolve_service_name(names.service('start'))}{dry}"
        )

    def close(self) -> None:
        self._supervisor.halt(Halt(Reason.STOPPED, "the arm node is shutting down"))
        self._robot.close()
        self._robot.state.close()

    def _connect(self, settings: ArmSettings, site: Site) -> "DirectRobot | FrankaRobot":
        if settings.arm == "direct":
            from mvmwm_ros.backends.direct import DirectRobot

            return DirectRobot(self, settings)
        require_packages()
        from mvmwm_ros.backends.franka import FrankaRobot

        return FrankaRobot(self, settings, site)

    def _tick(self) -> None:
        self._robot.state.poll()
        self._supervisor.tick()

    def _on_step(self, message: JointState) -> None:
        self._robot.state.poll()
        try:
            self._supervisor.receive(messages.to_step(message))
        except Halt as halt:
            self._supervisor.halt(halt)

    def _on_policy(self, message: DiagnosticStatus) -> None:
        self._supervisor.guard.hear(messages.to_status(message, PolicyStatus), time.monotonic())

    def _service(self, call: Callable[[], None]) -> Callable[..., Trigger.Response]:
        """A service answers at once, with the name of its job; `mvmwm/status` tells the rest."""

        def answer(request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            self._robot.state.poll()
            try:
                call()
            except Halt as refusal:
                return Trigger.Response(success=False, message=str(refusal))
            return Trigger.Response(success=True, message=self._supervisor.status.job)

        return answer

    def _publish(self, news: ArmStatus | Report) -> None:
        if isinstance(news, Report):
            self._reports.publish(messages.from_report(news))
            return
        self._statuses.publish(messages.from_status(news))
        if news.state == "halted":
            self.get_logger().warning(f"halted: {news.reason}: {news.detail}")
        elif news.state == "done":
            self.get_logger().info(news.detail)

    def _heartbeat(self) -> None:
        status = messages.from_status(self._supervisor.status)
        self._statuses.publish(status)
        self.report_health(status)
