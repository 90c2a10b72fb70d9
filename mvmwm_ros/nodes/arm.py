"""The arm node: the only one that commands the robot, and only through the guard."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from diagnostic_msgs.msg import DiagnosticStatus
from msgspec import Meta
from msgspec.structs import replace
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from mvmwm_core.errors import ConfigError
from mvmwm_core.policy.bundle import Bundle
from mvmwm_ros import messages, names
from mvmwm_ros.backends.requirements import require_packages
from mvmwm_ros.backends.settings import BackendSettings
from mvmwm_ros.nodes.base import BEST_EFFORT, LATCHED, RELIABLE, BaseNode, PolicyName
from mvmwm_ros.nodes.services import Services
from mvmwm_ros.safety.dispatch import Dispatcher
from mvmwm_ros.safety.protocol import ArmStatus, Halt, Pause, PolicyStatus, Reason, Report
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
        bundle = Bundle.load(settings.policy)
        site = read_site(Path(settings.site).expanduser()) if settings.site else SIMULATED
        manifest, self._fingerprint = site.admit(bundle), bundle.fingerprint
        spec = site.restrict(manifest)
        if cuts := site.cuts(manifest):
            self.get_logger().warning(
                f"the site's safe_box keeps the tool from {', '.join(cuts)}, "
                "so an episode that needs to go there will fail"
            )
        self._robot = self._connect(settings, site)

        self._statuses = self.create_publisher(DiagnosticStatus, names.STATUS, LATCHED)
        self._reports = self.create_publisher(JointState, names.REPORT, RELIABLE)
        self._pauses = self.create_publisher(JointState, names.PAUSE, RELIABLE)
        self._supervisor = supervisor = Supervisor(
            self._robot, manifest, spec, settings, self._publish, settings.dry_run
        )
        supervisor.guard.contact.limit = site.force_limit
        self.create_subscription(JointState, names.STEP, self._on_step, RELIABLE)
        self.create_subscription(DiagnosticStatus, names.POLICY_STATUS, self._on_policy, RELIABLE)
        self._dispatcher = dispatcher = Dispatcher(supervisor)
        self.create_subscription(
            String, names.OPERATOR, lambda beat: dispatcher.beat(beat.data), BEST_EFFORT
        )
        self.create_subscription(
            String, names.VETO, lambda cause: dispatcher.veto(cause.data), BEST_EFFORT
        )
        self._requests = Services(self)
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

    def _listen(self) -> None:
        """Before anything that may move the arm, so that a waiting `stop` comes first."""
        self._robot.state.poll()
        for request in self._requests.take():
            self._dispatcher.hear(request)

    def _tick(self) -> None:
        self._listen()
        self._dispatcher.tick()

    def _on_step(self, message: JointState) -> None:
        self._listen()
        try:
            self._supervisor.receive(messages.to_step(message))
        except Halt as halt:
            self._supervisor.halt(halt)

    def _on_policy(self, message: DiagnosticStatus) -> None:
        status = messages.to_status(message, PolicyStatus)
        if status.fingerprint not in ("", self._fingerprint):
            detail = (
                f"the policy node runs {status.policy} with the checksum {status.fingerprint}, and "
                f"the arm node has the limits of {self._fingerprint}; launch both with one policy"
            )
            status = replace(status, reason=Reason.NOT_READY, detail=detail)
        self._supervisor.guard.hear(status, time.monotonic())

    def _publish(self, news: ArmStatus | Report | Pause) -> None:
        if isinstance(news, Pause):
            self._pauses.publish(messages.from_pause(news))
            return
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
