"""What every node has: declared and described parameters, and health on `diagnostics`."""

import re
import signal
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args

import msgspec
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from msgspec import Meta
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.timer import Timer

from mvmwm_core.errors import ConfigError, MvmwmError
from mvmwm_core.settings import overlay
from mvmwm_ros import messages, names
from mvmwm_ros.graph import SIM_NAMESPACE

S = TypeVar("S", bound=msgspec.Struct)

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
RELIABLE = QoSProfile(depth=20)
LATCHED = QoSProfile(depth=20, durability=DurabilityPolicy.TRANSIENT_LOCAL)
BEST_EFFORT = QoSProfile(depth=20, reliability=ReliabilityPolicy.BEST_EFFORT)
PolicyName = Annotated[str, Meta(description="A shipped policy's name, or a bundle's folder")]

_ROS_OWN = re.compile(r"use_sim_time|start_type_description_service|qos_overrides\..*")


class BaseNode(Node):  # type: ignore[misc]
    ending = False

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self._spinner = SingleThreadedExecutor()
        self._diagnostics = self.create_publisher(DiagnosticArray, names.DIAGNOSTICS, 1)

    def settings(self, kind: type[S], live: tuple[str, ...] = ()) -> S:
        """Declare `kind`'s fields as parameters. Only the `live` ones can be set later, and each
        change goes through `on_change`."""
        given = {
            name: parameter.value
            for name, parameter in self.get_parameters_by_prefix("").items()
            if not _ROS_OWN.fullmatch(name)
        }
        source = f"parameters of {self.get_name()}"
        settings = overlay(kind(), given, source)
        for field in msgspec.structs.fields(kind):
            if field.name in given:
                self.undeclare_parameter(field.name)
            described = (m.description for m in get_args(field.type) if isinstance(m, Meta))
            text = " ".join(filter(None, described))
            is_live = field.name in live  # Then we check its type, and take 50 for 50.0.
            descriptor = ParameterDescriptor(
                description=text, read_only=not is_live, dynamic_typing=is_live
            )
            value = getattr(settings, field.name)
            self.declare_parameter(field.name, value, descriptor, ignore_override=True)

        def change(parameters: list[Parameter]) -> SetParametersResult:
            try:
                for parameter in parameters:
                    checked = overlay(settings, {parameter.name: parameter.value}, source)
                    self.on_change(parameter.name, getattr(checked, parameter.name))
            except MvmwmError as error:
                return SetParametersResult(successful=False, reason=str(error))
            return SetParametersResult(successful=True)

        self.add_on_set_parameters_callback(change)
        return settings

    def every(self, seconds: float, callback: Callable[[], None]) -> Timer:
        """A timer on the monotonic clock."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def run(self) -> None:
        """Spin until a signal comes."""
        # Not earlier, as MoveIt installs handlers of its own.
        for number in SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "ending", True))
        self._spinner.add_node(self)
        while not self.ending:
            self._spinner.spin_once(timeout_sec=0.1)

    def on_change(self, name: str, value: Any) -> None:
        """Raise `MvmwmError` to refuse."""

    def require_sim_namespace(self) -> None:
        """For whatever would be a danger beside a real robot's topics."""
        if not self.get_namespace().startswith(SIM_NAMESPACE):
            raise ConfigError(
                f"a simulated run needs a namespace that starts with {SIM_NAMESPACE}, "
                f"not {self.get_namespace()}"
            )

    def report_health(self, status: DiagnosticStatus) -> None:
        self._diagnostics.publish(DiagnosticArray(header=messages.header(), status=[status]))

    def close(self) -> None:
        """Called once, before the process ends for any reason but kill -9."""
